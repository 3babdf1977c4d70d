package http

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

func catalog(content string) string {
	return `<?xml version="1.0" encoding="UTF-8"?>
<catalog xmlns="http://www.unidata.ucar.edu/namespaces/thredds/InvCatalog/v1.0" xmlns:xlink="http://www.w3.org/1999/xlink">
  <service name="all" serviceType="Compound" base="">
    <service name="odap" serviceType="OPENDAP" base="/thredds/dodsC/"/>
    <service name="http" serviceType="HTTPServer" base="/thredds/fileServer/"/>
  </service>
  <service name="latest" serviceType="Resolver" base=""/>
  <dataset name="Sea"><metadata inherited="true"><serviceName>all</serviceName></metadata>` + content + `</dataset>
</catalog>`
}

func TestAThreddsCatalogueIsADirectory(t *testing.T) {
	root := site{
		"/thredds/catalog/sea/catalog.xml": catalog(`
			<dataset name="Latest" urlPath="latest.xml"><serviceName>latest</serviceName></dataset>
			<dataset name="All years" urlPath="sea/all" serviceName="odap"/>
			<dataset name="January" urlPath="ocean/jan #1.nc">
			  <dataSize units="Kbytes">2.048</dataSize><date type="modified">2025-01-06T10:00:00Z</date>
			</dataset>
			<dataset name="Notes"><access serviceName="http" urlPath="ocean/notes.txt"/><dataSize units="bytes">12.0</dataSize></dataset>
			<catalogRef xlink:href="older/catalog.xml" xlink:title="Older years"/>
			<catalogRef xlink:href="/thredds/models.xml"/>`),
		"/thredds/catalog/sea/older/catalog.xml":  catalog(`<dataset name="x" urlPath="ocean/older/x.nc"/>`),
		"/thredds/models.xml":                     catalog(""),
		"/thredds/fileServer/ocean/jan%20%231.nc": "data",
		"/tds/sea/":                         ">/thredds/catalog/sea/catalog.html",
		"/thredds/catalog/sea/catalog.html": "<html>",
	}.serve(t)
	const want = "jan #1.nc notes.txt older/ models/"
	c := newClient(t, remote.Options{})
	for _, name := range []string{"sea", "sea/", "sea/catalog.html", "sea/catalog.xml"} {
		location := root + "/thredds/catalog/" + name
		if entry, err := c.dial(location).Stat(t.Context(), parse(t, location)); err != nil || !entry.Dir {
			t.Errorf("%s is %+v, %v", name, entry, err)
		}
		c.lists(strings.TrimSuffix(location, "/")+"/", want)
	}
	entries := c.lists(root+"/tds/sea/", want)
	if t.Failed() {
		return
	}
	if entries[0].Size != model.UnknownSize || entries[0].ModTime.Year() != 2025 || entries[1].Size != 12 {
		t.Errorf("the files are %+v", entries[:2])
	}
	c.gets(string(entries[0].URL), "data")
	c.lists(string(entries[2].URL), "x.nc")
	c.lists(string(entries[3].URL), "")
}

func TestAThreddsCatalogueThatCannotBeFetchedWholeFails(t *testing.T) {
	const file = `<dataset name="a" urlPath="a.nc"/>`
	for name, text := range map[string]string{
		"a file with no download": catalog(file + `<dataset urlPath="b.nc" serviceName="odap"><dataSize units="bytes">1</dataSize></dataset>`),
		"no downloads at all":     catalog(`<dataset urlPath="b.nc" serviceName="odap"/>`),
		"another server":          catalog(file + `<catalogRef xlink:href="http://elsewhere.invalid/thredds/catalog.xml"/>`),
		"one name twice":          catalog(file + `<dataset urlPath="other/a.nc"/>`),
		"cut off":                 strings.TrimSuffix(catalog(file), "</catalog>"),
		"a page":                  "<html><body>Later</body></html>",
	} {
		root := site{"/thredds/catalog/sea/catalog.xml": text}.serve(t)
		if _, names, err := newClient(t, remote.Options{}).list(root + "/thredds/catalog/sea/"); err == nil {
			t.Errorf("with %s, it lists %q", name, names)
		}
	}
}

package http

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// Each page is served at http://host/data/, and lists "name size time".
var indexPages = map[string][]string{
	"<pre><a href=\"../\">../</a>\n<a href=\"sub/\">sub/</a>   02-Jan-2020 03:04   -\r\n" +
		"<a href=\"a%20b\">a b</a>   02-Jan-2020 03:05   1234\r\n</pre>": {
		"sub/ -1 03:04", "a b 1234 03:05",
	},
	"<tr><th><a href=\"?C=N;O=D\">Name</a></th></tr><tr><td><a href=\"/\">Parent</a></td></tr>\n" +
		"<tr><td><a href=\"./1:2\"><img></a></td><td><a href=\"./1:2\">1:2</a></td>\n" +
		"<td>2020-01-02 03:04 </td><td>12 </td><td>&nbsp;</td></tr>" +
		"<tr><td><a href=big>big</a></td><td>2020-01-02 03:04</td><td>1.2M</td></tr>" +
		"<tr><td><a href=unit>unit</a></td><td>2020-01-02 03:04</td><td>12 kB</td></tr>": {
		"1:2 12 03:04", "big -1 03:04", "unit -1 03:04",
	},
	`<UL><LI><A HREF='/data/absolute'>x</A><li><a href="https://host/data/full">x</a>` +
		`<li><a href="100%">x</a><li><a href="a&amp;b">x</a><li><a href=2>2</a><li><a href=next>next</a></ul>`: {
		"absolute -1 00:00", "full -1 00:00", "100% -1 00:00", "a&b -1 00:00", "2 -1 00:00", "next -1 00:00",
	},
	`<tr><td>d--rwx<td>51<td>4096<td>Thu, 02 Jan 2020 03:04:05 GMT<td><a href="/data//sub">sub</a>` +
		`<tr><td>---rw-<td>48<td>7<td>Thu, 02 Jan 2020 03:04:05 GMT<td><a href="/data//a">a</a>` +
		`<tr><td><img alt="[DIR]"><td><a href=icon>icon</a><tr><td><a href=text>text/</a>`: {
		"sub/ -1 03:04", "a 7 03:04", "icon/ -1 00:00", "text/ -1 00:00",
	},
	`<a href="http://other/data/x"></a><a href="../x"></a><a href="sub/x"></a><a href="%2e%2e"></a><a href="..%2fx"></a>` +
		`<a href="#top"></a><a href="mailto:x@host"></a><a></a><!-- <a href="x"> --><script>"<a href=x>"</script>`: nil,
}

func parseIndex(t testing.TB, page io.Reader, each func(indexEntry) error) error {
	dir := parse(t, "http://host/data/")
	return newIndexPage(dir, dir, nil).parse(page, each)
}

func TestIndexRows(t *testing.T) {
	for page, want := range indexPages {
		var got []string
		must(t, parseIndex(t, iotest.OneByteReader(strings.NewReader(page)), func(e indexEntry) error {
			got = append(got, fmt.Sprintf("%s %d %s", listedName(e.Entry), e.Size, e.ModTime.Format("15:04")))
			return nil
		}))
		if !slices.Equal(got, want) {
			t.Errorf("%q lists %q, want %q", page, got, want)
		}
	}
}

func FuzzIndex(f *testing.F) {
	for page := range indexPages {
		f.Add(page)
	}
	f.Fuzz(func(t *testing.T, page string) {
		_ = parseIndex(t, strings.NewReader(page), func(e indexEntry) error {
			if path.Dir(path.Join("/data", e.Name)) != "/data" || e.Size < model.UnknownSize {
				t.Errorf("listed %+v", e)
			}
			return nil
		})
	})
}

func listedName(e remote.Entry) string {
	if e.Dir {
		return e.Name + "/"
	}
	return e.Name
}

// A site gives fixed answers by request URI. One that begins with ">" is a
// redirect, and one that begins with "<" is labelled as HTML.
type site map[string]string

func (s site) serve(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		answer, found := s[r.RequestURI]
		switch {
		case !found:
			w.WriteHeader(http.StatusNotFound)
		case strings.HasPrefix(answer, ">"):
			http.Redirect(w, r, answer[1:], http.StatusFound)
		case r.Method == "PROPFIND":
			w.WriteHeader(http.StatusMultiStatus)
		case strings.HasPrefix(answer, "<"):
			w.Header().Set("Content-Type", "text/html")
		}
		_, _ = io.WriteString(w, answer)
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func (c client) list(location string) (entries []remote.Entry, names string, err error) {
	err = c.dial(location).List(c.Context(), parse(c, location), func(e remote.Entry) error {
		entries = append(entries, e)
		names += " " + listedName(e)
		return nil
	})
	return entries, strings.TrimSpace(names), err
}

func (c client) lists(location, want string) []remote.Entry {
	c.Helper()
	entries, got, err := c.list(location)
	if got != want || err != nil {
		c.Errorf("%s lists %q, %v; want %q", location, got, err, want)
	}
	return entries
}

func anchor(name string) string { return fmt.Sprintf("<a href=%q>%s</a>\n", name, name) }

func index(dir string, rows ...string) string {
	return "<html><head><title>Index of " + dir + "</title></head><body><pre>" + strings.Join(rows, "") + "</pre></body></html>"
}

func TestEveryPageOfAnIndexIsRead(t *testing.T) {
	a, b, c := anchor("a.nc"), anchor("b.nc"), anchor("c.nc")
	for name, pages := range map[string]site{
		"rel": {
			"/d/":     index("/d/", a, `<a rel=next href="?x=k">weiter</a>`),
			"/d/?x=k": index("/d/", b, `<link rel=next href="?x=l">`), "/d/?x=l": index("/d/", c),
		},
		"numbers": {
			"/d/":     index("/d/", a, `<a href="?s=1">1</a><a href="?s=2">2</a><a href="?C=N;O=D">Name</a>`),
			"/d/?s=1": index("/d/", a), "/d/?s=2": index("/d/", b, `<a href="?s=3">3</a>`), "/d/?s=3": index("/d/", c),
		},
		"a query in another language": {
			"/d/": index("/d/", a, b, `<a href="?offset=2">suivant</a>`), "/d/?offset=2": index("/d/", c),
		},
		"paths": {
			"/d/":            index("/d/", a, `<a href="index2.html">Next &raquo;</a>`),
			"/d/index2.html": index("/d/", b, `<a href="page/3/">Next page</a>`), "/d/page/3/": index("/d/", anchor("/d/c.nc")),
		},
		"an empty page on the way": {
			"/d/":     index("/d/", a, `<a href="?p=2">next</a>`),
			"/d/?p=2": index("/d/", `<a href="?p=3">next</a>`), "/d/?p=3": index("/d/", b, c),
		},
	} {
		t.Run(name, func(t *testing.T) { newClient(t, remote.Options{}).lists(pages.serve(t)+"/d/", "a.nc b.nc c.nc") })
	}
}

func TestASubfoldersPageThatIsNoWholeIndexFails(t *testing.T) {
	for name, page := range map[string]string{
		"maintenance":            "<html><title>Scheduled maintenance</title><a href=status.html>Status</a><a href=../>Up</a></html>",
		"in another language":    "<html><title>Wartung</title><body>Bitte warten. <a href=status.html>Status</a></body></html>",
		"a login":                index("/d/sub/", "<input type=password>"),
		"not HTML":               "Try later",
		"sent to the top":        ">/d/",
		"sent to a notice":       ">/notice.html",
		"a missing next page":    index("/d/sub/", `<a rel=next href="?page=2">more</a>`),
		"next on another server": index("/d/sub/", `<a rel=next href="http://elsewhere.invalid/d/sub/">more</a>`),
		"a count with no link":   index("/d/sub/", "Showing 1 to 100 of 2,500 entries"),
		"links through a script": index("/d/sub/", `<a href="get.php?f=a.nc">a.nc</a><a href="get.php?f=b.nc">b.nc</a>`),
	} {
		t.Run(name, func(t *testing.T) {
			root := site{"/d/": index("/d/", anchor("sub/")), "/d/sub/": page, "/notice.html": "<html>" + anchor("about.html")}.serve(t)
			c := newClient(t, remote.Options{})
			c.lists(root+"/d/", "sub/")
			if _, names, err := c.list(root + "/d/sub/"); !remote.IsError(err) || remote.Is(err, remote.Missing) || names != "" {
				t.Errorf("listed %q, %v", names, err)
			}
		})
	}
}

func TestAnIndexThatIsCutOffAnywhereIsWholeOrFails(t *testing.T) {
	const row = "<a href=%[1]s>%[1]s</a>  02-Jan-2020 03:04  1234\n"
	whole := index("/d/sub/", fmt.Sprintf(row, "a.nc"), fmt.Sprintf(row, "b.nc"))
	pages := site{"/d/": index("/d/", anchor("sub/"))}
	for cut := range len(whole) {
		pages[fmt.Sprint("/d/sub/?", cut)] = whole[:cut]
	}
	root, c := pages.serve(t), newClient(t, remote.Options{})
	c.lists(root+"/d/", "sub/")
	for cut := range len(whole) {
		entries, names, err := c.list(fmt.Sprint(root, "/d/sub/?", cut))
		if err == nil && names != "a.nc b.nc" || slices.ContainsFunc(entries, func(e remote.Entry) bool { return e.Size != 1234 }) {
			t.Errorf("%q lists %+v, %v", whole[:cut], entries, err)
		}
	}
}

func TestFoldersThatAreLinkedWithoutASlash(t *testing.T) {
	folder := "<html><h1>Ordner</h1>" + anchor("x.root") + "</html>"
	root := site{
		"/d/":         "<html>" + anchor("README") + anchor("era1") + anchor("v1.2") + anchor("set.zarr") + anchor("top.root") + "</html>",
		"/d/README":   "text",
		"/d/era1":     folder,
		"/d/v1.2":     ">/d/v1.2/",
		"/d/v1.2/":    folder,
		"/d/set.zarr": index("/d/set.zarr"),
		"/d/top.root": "root",
	}.serve(t)
	newClient(t, remote.Options{}).lists(root+"/d/", "README era1/ v1.2/ set.zarr/ top.root")
}

func TestAFolderMayBeEmptyOrSoundLikeAnError(t *testing.T) {
	root := site{
		"/":       "<html><title>Files in /</title>" + anchor("error/") + anchor("empty/") + "</html>",
		"/error/": "<html><title>Files in /error/</title>" + anchor("a.log") + "</html>",
		"/empty/": "<html><title>Files in /empty/</title>No files.</html>",
	}.serve(t)
	c := newClient(t, remote.Options{})
	c.lists(root+"/", "error/ empty/")
	c.lists(root+"/error/", "a.log")
	c.lists(root+"/empty/", "")
}

func TestAWebDAVListingWithAnErrorFails(t *testing.T) {
	const self = `<response><href>/d/</href><propstat><prop><resourcetype><collection/></resourcetype></prop>` +
		`<status>HTTP/1.1 200 OK</status></propstat><propstat><prop/><status>HTTP/1.1 404 Not Found</status></propstat></response>`
	list := func(body string) (string, error) {
		_, names, err := newClient(t, remote.Options{}).list(strings.Replace(site{"/d/": body}.serve(t), "http", "dav", 1) + "/d/")
		return names, err
	}
	with := func(response string) string {
		return `<multistatus xmlns="DAV:">` + self + "<response>" + response + "</response></multistatus>"
	}
	for _, body := range []string{
		with(`<href>/d/a</href><status>HTTP/1.1 500 Oops</status>`),
		with(`<href>/d/sub/</href><propstat><prop/><status>HTTP/1.1 403 Forbidden</status></propstat>`),
		with(`<href>/d/</href><status>HTTP/1.1 507 Insufficient Storage</status>`),
		`<multistatus xmlns="DAV:">` + self,
		"",
	} {
		if names, err := list(body); err == nil {
			t.Errorf("%s lists %q", body, names)
		}
	}
	if names, err := list(with(`<href>/d/broken</href><status>HTTP/1.1 404 Not Found</status>`)); names != "broken" || err != nil {
		t.Errorf("a broken link is listed as %q, %v", names, err)
	}
}

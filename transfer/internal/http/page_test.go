package http

import (
	"cmp"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

type pageCase struct {
	asked, content string
	// These are optional: where a redirect led, the name in the list, and the answer's headers.
	final, name, kind, disposition string
	stored                         bool
}

// refused also checks that looking at the body has consumed none of it.
func (c pageCase) refused(t *testing.T) bool {
	header := http.Header{"Content-Type": {cmp.Or(c.kind, "text/html")}, "Content-Disposition": {c.disposition}}
	if c.stored {
		header.Set("Last-Modified", serverNow)
	}
	response := &http.Response{Header: header, Request: &http.Request{URL: parse(t, "http://host/"+cmp.Or(c.final, c.asked))}}
	body := &remote.Body{ReadCloser: io.NopCloser(strings.NewReader(c.content)), Size: model.Bytes(len(c.content))}
	err := refusePage(remote.Request{URL: parse(t, "http://host/"+c.asked), Name: c.name}, response, body)
	if kept, _ := io.ReadAll(body); string(kept) != c.content {
		t.Errorf("%+v left %q", c, kept)
	}
	return err != nil
}

const (
	loginForm   = `<html><input name=p type='password'>`
	article     = "<!DOCTYPE html>\n<p>Text"
	maintenance = "<html><head><title>Down for maintenance</title></head>"
	binary      = "application/octet-stream"
)

func TestPagesInPlaceOfDataAreRefused(t *testing.T) {
	for _, c := range []pageCase{
		{asked: "a.nc", content: article},
		{asked: "a.nc", content: "\ufeff\n<!-- note -->" + article},
		{asked: "a.nc", content: strings.Repeat("\n", 2*firstLook) + article, kind: binary},
		{asked: "a.nc", content: article, final: "welcome"},
		{asked: "a.nc", content: article, kind: binary, stored: true},
		{asked: "a.csv", content: "<html><body>Wartungsarbeiten", kind: "text/plain"},
		{asked: "a.csv", content: "<br />\n<b>Warning</b>: mysqli_connect()", kind: "text/csv"},
		{asked: "a.nc", content: "Database connection failed"},
		{asked: "a.nc", content: "Error: no such granule\n", kind: binary, stored: true},
		{asked: "a.nc", content: `{"error": {"code": 500}}`, kind: "application/json", stored: true},
		{asked: "a.json", content: `{"status": "error", "message": "later"}`, kind: "application/json"},
		{asked: "a.tif", content: `<?xml version="1.0"?><ows:ExceptionReport xmlns:ows="x">`, kind: "text/xml"},
		{asked: "uc?id=1", content: article, name: "a.nc"},
		{asked: "get.php", content: article, disposition: "attachment; filename=a.nc"},
		{asked: "uc?id=1", content: "<html><title>Google Drive - Virus scan warning</title>"},
		{asked: "record", content: maintenance, stored: true},
		{asked: "record", content: loginForm},
		{asked: "record", content: article, final: "sso"},
		{asked: "a.html", content: maintenance},
		{asked: "a.html", content: loginForm, final: "login"},
		{asked: "d", content: "<html><title>Index of /d</title>"},
		{asked: "store/d", content: "<html><title>/store/d</title>", kind: binary},
		{asked: "d", content: article, final: "d/"},
	} {
		if !c.refused(t) {
			t.Errorf("%+v passed for data", c)
		}
	}
}

func TestDataThatLooksLikeAPagePasses(t *testing.T) {
	for _, c := range []pageCase{
		{asked: "a.nc", content: "CDF\x01 mislabelled"},
		{asked: "a.nc", content: ""},
		{asked: "a.xml", content: "<?xml version='1.0'?><rows><p>mislabelled</p></rows>"},
		{asked: "a.html", content: loginForm},
		{asked: "a.html", content: article, final: "b.html"},
		{asked: "503.html", content: maintenance, stored: true},
		{asked: "get?id=1", content: article, name: "a.html"},
		{asked: "get.php", content: article, final: "blob", disposition: "attachment; filename=a.html"},
		{asked: "record", content: article},
		{asked: "record", content: "<html><title>Error bars in astronomy</title>"},
		{asked: "record", content: "<html><title>Rate limiting</title>" + strings.Repeat("text ", pageSample)},
		{asked: "2101.00001", content: article},
		{asked: "README.md", content: "<p align=center>", kind: "text/plain"},
		{asked: "sheet.xls", content: "<html><table>", kind: "application/vnd.ms-excel"},
		{asked: "job.log", content: "Error: it failed\n", kind: "text/plain", stored: true},
		{asked: "fit.json", content: `{"value": 3, "error": 0.2}`, kind: "application/json"},
		{asked: "fit.json", content: `{"error": "it diverged"}`, kind: "application/json", stored: true},
		{asked: "fit.csv", content: "value,error\n3,0.2\n", kind: "text/csv"},
	} {
		if c.refused(t) {
			t.Errorf("%+v was refused", c)
		}
	}
}

func TestRandomBytesAreNeverTakenForAPage(t *testing.T) {
	source := rand.NewChaCha8([32]byte{})
	for size := range 500 {
		content := make([]byte, size*7)
		_, _ = source.Read(content)
		if (pageCase{asked: "a.nc", content: string(content)}).refused(t) {
			t.Fatalf("%q was refused", content)
		}
	}
}

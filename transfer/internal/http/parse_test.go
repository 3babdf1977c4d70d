package http

import (
	"fmt"
	"io"
	"net/http"
	"path"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// Each page is served at http://host/data/, and lists "name size time".
var indexPages = map[string][]string{
	"<pre><a href=\"../\">../</a>\n<a href=\"sub/\">sub/</a>   02-Jan-2020 03:04   -\r\n<a href=\"a%20b\">a b</a>   02-Jan-2020 03:05   1234\r\n</pre>": {
		"sub/ -1 03:04", "a b 1234 03:05",
	},
	"<tr><th><a href=\"?C=N;O=D\">Name</a></th></tr><tr><td><a href=\"/\">Parent</a></td></tr>\n" +
		"<tr><td><a href=\"./1:2\"><img></a></td><td><a href=\"./1:2\">1:2</a></td>\n<td>2020-01-02 03:04 </td><td>12 </td><td>&nbsp;</td></tr>" +
		"<tr><td><a href=big>big</a></td><td>2020-01-02 03:04</td><td>1.2M</td></tr>" +
		"<tr><td><a href=unit>unit</a></td><td>2020-01-02 03:04</td><td>12 kB</td></tr>": {
		"1:2 12 03:04", "big -1 03:04", "unit -1 03:04",
	},
	`<UL><LI><A HREF='/data/absolute'>x</A><li><a href="https://host/data/full">x</a><li><a href="100%">x</a><li><a href="a&amp;b">x</a>`: {
		"absolute -1 00:00", "full -1 00:00", "100% -1 00:00", "a&b -1 00:00",
	},
	`<a href="http://other/data/x"></a><a href="../x"></a><a href="sub/x"></a><a href="%2e%2e"></a><a href="..%2fx"></a><a href="#top"></a>` +
		`<a href="mailto:x@host"></a><a></a><!-- <a href="x"> --><script>"<a href=x>"</script>`: nil,
}

func TestReadIndex(t *testing.T) {
	for page, want := range indexPages {
		var got []string
		must(t, readIndex(iotest.OneByteReader(strings.NewReader(page)), parse(t, "http://host/data/"), func(e remote.Entry) error {
			if e.Dir {
				e.Name += "/"
			}
			got = append(got, fmt.Sprintf("%s %d %s", e.Name, e.Size, e.ModTime.Format("15:04")))
			return nil
		}))
		if !slices.Equal(got, want) {
			t.Errorf("%q lists %q, want %q", page, got, want)
		}
	}
}

func TestAnIndexThatIsCutOffOrALoginPageIsAnError(t *testing.T) {
	for _, page := range []io.Reader{
		io.MultiReader(strings.NewReader(`<a href="one">one</a>`), iotest.ErrReader(io.ErrUnexpectedEOF)),
		strings.NewReader(`<a href="help">Help</a><form><input type=password></form>`),
	} {
		if readIndex(page, parse(t, "http://host/"), func(remote.Entry) error { return nil }) == nil {
			t.Error("it passed for a whole listing")
		}
	}
}

func FuzzIndex(f *testing.F) {
	for page := range indexPages {
		f.Add(page)
	}
	base := parse(f, "http://host/data/")
	f.Fuzz(func(t *testing.T, page string) {
		_ = readIndex(strings.NewReader(page), base, func(e remote.Entry) error {
			if path.Dir(path.Join("/data", e.Name)) != "/data" || e.Size < model.UnknownSize {
				t.Errorf("listed %+v", e)
			}
			return nil
		})
	})
}

func FuzzMultistatus(f *testing.F) {
	f.Add(`<multistatus xmlns="DAV:"><response><href>/a</href><propstat><prop><getcontentlength>-5</getcontentlength></prop></propstat></response></multistatus>`)
	f.Fuzz(func(t *testing.T, body string) {
		_ = readMultistatus(strings.NewReader(body), func(r resource) error {
			if e := r.entry("a"); e.Size < model.UnknownSize {
				t.Errorf("listed %+v", e)
			}
			return nil
		})
	})
}

func FuzzContentRange(f *testing.F) {
	for _, seed := range []string{"bytes 0-9/10", "bytes 5-9/*", "bytes */10", "bytes 9-0/10", "bytes 0-10/10", "bytes 0-9223372036854775807/*"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		span, size, ok := parseContentRange(text)
		if ok && (span.Start < 0 || span.End <= span.Start || size != model.UnknownSize && size < span.End) {
			t.Errorf("%q was read as %v of %d", text, span, size)
		}
	})
}

const emptyMD5 = "md5:d41d8cd98f00b204e9800998ecf8427e"

var digestCases = []struct {
	header, value string
	entire        bool
	want          model.Digest
}{
	{"Digest", "MD5=1B2M2Y8AsgTpgAmY7PhCfg==", false, emptyMD5},
	{"Digest", "crc32c=AAAAAA==, md5=d41d8cd98f00b204e9800998ecf8427e", false, emptyMD5},
	{"Digest", "adler32=3DA0195", false, "adler32:03da0195"},
	{"Digest", "adler32=", false, ""},
	{"Digest", "md5=1B2M", true, ""},
	{"Repr-Digest", "adler=:A9oBlQ==:", false, "adler32:03da0195"},
	{"Content-Md5", "1B2M2Y8AsgTpgAmY7PhCfg==", true, emptyMD5},
	{"Content-Md5", "1B2M2Y8AsgTpgAmY7PhCfg==", false, ""},
	{"X-Amz-Checksum-Sha256", "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=-3", true, ""}, // of the parts' sums
}

func TestDigestOf(t *testing.T) {
	for _, c := range digestCases {
		if got := digestOf(http.Header{c.header: {c.value}}, c.entire); got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func FuzzDigest(f *testing.F) {
	for _, c := range digestCases {
		f.Add(c.value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		digest := digestOf(http.Header{"Digest": {value}}, true)
		_, sum, _ := strings.Cut(string(digest), ":")
		if again, _ := model.ParseDigest(digest.Algorithm(), sum); again != digest {
			t.Errorf("%q gave the malformed %q", value, digest)
		}
	})
}

func TestVersion(t *testing.T) {
	for tag, want := range map[string]string{`"x"`: `"x"`, `W/"1f-5e0"`: `"1f-5e0"`, `W/"x"`: "the time", "": "the time"} {
		if got := version(http.Header{"Etag": {tag}, "Last-Modified": {"the time"}}); got != want {
			t.Errorf("the tag %s gave the version %s", tag, got)
		}
	}
}

func TestRetryAfterUsesTheServersClock(t *testing.T) {
	header := http.Header{"Date": {"Mon, 01 Jan 2001 00:00:00 GMT"}}
	for value, want := range map[string]time.Duration{"7": 7 * time.Second, "Mon, 01 Jan 2001 00:01:00 GMT": time.Minute, "-1": 0, "soon": 0} {
		if header.Set("Retry-After", value); retryAfter(header) != want {
			t.Errorf("%q gave %v", value, retryAfter(header))
		}
	}
}

func TestPagesAreToldFromData(t *testing.T) {
	const login, article, index = `<html><input name=p type='password'>`, "<!DOCTYPE html>\n<p>Text", "<html><title>Index of /d</title>"
	for _, c := range []struct {
		asked, final, content string
		refused               bool
	}{
		{"a.nc", "a.nc", article, true},
		{"a.nc", "a.nc", "\ufeff\n<!-- note -->" + article, true},
		{"a.nc", "welcome", article, true},
		{"a.nc", "a.nc", "CDF\x01 mislabelled", false},
		{"a.xml", "a.xml", "<?xml version='1.0'?><rows><p>mislabelled</p></rows>", false},
		{"a.html", "a.html", login, false},
		{"a.html", "b.html", article, false},
		{"a.html", "login", login, true},
		{"record", "record", article, false},
		{"2101.00001", "2101.00001", article, false},
		{"record", "record", login, true},
		{"record", "sso", article, true},
		{"d", "d", index, true},
		{"d", "d/", article, true},
	} {
		response := &http.Response{Header: http.Header{"Content-Type": {"text/html"}}, Request: &http.Request{URL: parse(t, "http://host/"+c.final)}}
		body := &remote.Body{ReadCloser: io.NopCloser(strings.NewReader(c.content))}
		err := refusePage(parse(t, "http://host/"+c.asked), response, body)
		if kept, _ := io.ReadAll(body); (err != nil) != c.refused || string(kept) != c.content {
			t.Errorf("%+v gave %v, and left %q", c, err, kept)
		}
	}
}

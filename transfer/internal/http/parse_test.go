package http

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
)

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
	{"X-Goog-Hash", "crc32c=4waSgw==, md5=1B2M2Y8AsgTpgAmY7PhCfg==", false, "crc32c:e3069283"},
	{"X-Amz-Checksum-Crc64nvme", "rosUhgp5mIg=", true, "crc64nvme:ae8b14860a799888"},
	{"X-Amz-Checksum-Crc32", "y/Q5Jg==", false, ""},
	{"X-Amz-Checksum-Sha256", "47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU=-3", true, ""}, // of the parts' sums
}

func TestDigestOf(t *testing.T) {
	for _, c := range digestCases {
		if got := DigestOf(http.Header{c.header: {c.value}}, c.entire); got != c.want {
			t.Errorf("%+v gave %q", c, got)
		}
	}
}

func FuzzDigest(f *testing.F) {
	for _, c := range digestCases {
		f.Add(c.value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		digest := DigestOf(http.Header{"Digest": {value}}, true)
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

func TestOnlyAPlainObjectsETagIsItsMD5(t *testing.T) {
	const tag = `"d41d8cd98f00b204e9800998ecf8427e"`
	for _, c := range []struct {
		header http.Header
		want   model.Digest
	}{
		{http.Header{"Etag": {tag}}, emptyMD5},
		{http.Header{"Etag": {tag}, "X-Amz-Server-Side-Encryption": {"AES256"}}, emptyMD5},
		{http.Header{"Etag": {tag}, "X-Amz-Server-Side-Encryption": {"aws:kms"}}, ""},
		{http.Header{"Etag": {"W/" + tag}}, ""},
		{http.Header{"Etag": {`"d41d8cd98f00b204e9800998ecf8427e-2"`}}, ""},
	} {
		if got := ETagDigest(c.header); got != c.want {
			t.Errorf("%v gave %q", c.header, got)
		}
	}
}

func TestFilename(t *testing.T) {
	for disposition, want := range map[string]string{
		`attachment; filename="a b.nc"`:                           "a b.nc",
		`attachment; filename=a b (1).nc`:                         "a b (1).nc",
		`attachment; filename="e.nc"; filename*=UTF-8''%C3%A9.nc`: "é.nc",
		`attachment; filename="../../etc/passwd"`:                 "passwd",
		`attachment; filename=".."`:                               "",
		`inline`:                                                  "",
	} {
		if got := filename(http.Header{"Content-Disposition": {disposition}}); got != want {
			t.Errorf("%s gave %q", disposition, got)
		}
	}
}

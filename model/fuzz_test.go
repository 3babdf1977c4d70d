package model

import (
	"net/url"
	"strconv"
	"strings"
	"testing"
)

func FuzzParseBytes(f *testing.F) {
	for _, seed := range []string{"0.1GB", "1.5T", "10 gib", "0", "10X", ".5k", "99999999999999999999EB"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		size, err := ParseBytes(text)
		if err != nil {
			return
		}
		if again, err := ParseBytes(strconv.FormatInt(int64(size), 10)); size < 0 || again != size || err != nil {
			t.Errorf("%q is %d bytes, which reads back as %d (%v)", text, size, again, err)
		}
	})
}

func FuzzDuration(f *testing.F) {
	for _, seed := range []string{"90", "1.5h", "30d", "-1s", "1e400", "NaNd"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		var d, again Duration
		if d.UnmarshalText([]byte(text)) != nil {
			return
		}
		if err := again.UnmarshalText([]byte(d.String())); d < 0 || again != d || err != nil {
			t.Errorf("%q is %v, which reads back as %v (%v)", text, d, again, err)
		}
	})
}

func FuzzRedact(f *testing.F) {
	f.Add("ann", "p@ss:/?#", "/a@b/c")
	f.Fuzz(func(t *testing.T, user, password, path string) {
		const mark = "Q7hush"
		if strings.Contains(user+path, mark) {
			return
		}
		u := url.URL{Scheme: "https", User: url.UserPassword(user, mark+password), Host: "example.org", Path: path, RawQuery: "a=1&sig=" + mark}
		if shown := URL(u.String()).String(); strings.Contains(shown, mark) {
			t.Errorf("%s is shown as %s", &u, shown)
		}
	})
}

package remote

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const netrc = "\ufeff# machine commented login no password no\r\n" +
	"machine plain login alice password one\r\n" +
	"macdef init\nmachine macro login no password no\n\n" +
	"machine Odd\n\tpassword #two # a comment\n\taccount login\n\tlogin bob\n" +
	"machine plain login carol password \"th ree\\\"\"\n" +
	"default login anyone password everywhere\n"

func TestCredential(t *testing.T) {
	path := filepath.Join(t.TempDir(), "netrc")
	if err := os.WriteFile(path, []byte(netrc), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("NETRC", path)
	t.Setenv(TrustVariable, "plain,HTTP://Plain:8080")
	site := []Credential{{Origin: "https://Bound", User: "site", Password: "four"}}
	for _, c := range []struct {
		url       string
		noAmbient bool
		want      string
	}{
		{"ftp://plain/", false, "alice:one"},
		{"ftp://odd:2121/", false, "bob:#two"},
		{"https://plain:8443/", false, "alice:one"},
		{"sftp://plain:2222/", false, "alice:one"},
		{"ftp://plain:2121/", false, ":"},
		{"http://plain/", false, ":"},
		{"dav://odd/", false, ":"},
		{"dav://plain:8080/", false, "alice:one"},
		{"ftp://carol@plain/", false, `carol:th ree"`},
		{"ftp://dave@plain/", false, "dave:"},
		{"ftp://alice:given@plain/", false, "alice:given"},
		{"ftp://commented/", false, ":"},
		{"ftp://macro/", false, ":"},
		{"ftp://unlisted/", false, ":"},
		{"s3://plain/", false, ":"},
		{"ftp://plain/", true, ":"},
		{"https://bound:443/", true, "site:four"},
		{"davs://site@bound/", true, "site:four"},
		{"https://other@bound/", true, "other:"},
		{"http://bound/", true, ":"},
		{"https://bound:8443/", true, ":"},
	} {
		u, _ := url.Parse(c.url)
		got, err := NewAccess(Options{NoAmbient: c.noAmbient, Credentials: site, Named: []string{"ftp://odd:2121/set", "https://odd/"}}).Credential(u)
		if err != nil || got.User+":"+got.Password != c.want {
			t.Errorf("%+v gave %s:%s, %v", c, got.User, got.Password, err)
		}
	}
	if printed := fmt.Sprintf("%v %+v", site, site[0]); strings.Contains(printed, "four") {
		t.Errorf("the password is printed: %s", printed)
	}
}

func TestANetrcReadsTheSameHoweverItIsSaved(t *testing.T) {
	const text = "# mine\nmacdef init\ncd pub\n\nmachine host login ann password hush\n"
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)
	path := filepath.Join(t.TempDir(), "netrc")
	for _, saved := range []string{utf16, "\ufeff" + text, strings.ReplaceAll(text, "\n", "\r"), strings.ReplaceAll(text, "\n", "\r\n")} {
		if err := os.WriteFile(path, []byte(saved), 0o600); err != nil {
			t.Fatal(err)
		}
		if got, err := netrcLogin(path, "host", ""); got != (login{"host", "ann", "hush"}) {
			t.Errorf("%q gave %+v, %v", saved, got, err)
		}
	}
}

func FuzzNetrc(f *testing.F) {
	f.Add(netrc, `any "pass" \word#`)
	f.Fuzz(func(t *testing.T, noise, password string) {
		if strings.Contains(password, "\n") {
			t.Skip()
		}
		quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(password)
		logins := parseNetrc(`machine host password "` + quoted + "\"\nmachine next\n" + noise)
		if logins[0].password != password {
			t.Errorf("%q was read as %q", password, logins[0].password)
		}
	})
}

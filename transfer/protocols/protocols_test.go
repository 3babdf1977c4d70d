package protocols

import (
	"errors"
	"net/netip"
	"net/url"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/transfer/remote"
)

func TestEverySchemeObeysAnAccountsRules(t *testing.T) {
	const nowhere = "127.0.0.1:1"
	barred, proxy := errors.New("barred"), testbed.NewCA(t).Issue(t, "alice")
	dialer := New(remote.Options{
		NoLocal: true, NoAmbient: true, Guard: func(string, netip.AddrPort) error { return barred },
		Credentials: []remote.Credential{
			{Origin: "s3://bucket", Endpoint: "http://" + nowhere},
			{Origin: "gsiftp://" + nowhere, CertFile: proxy.CertFile, KeyFile: proxy.KeyFile},
		},
	})
	for _, scheme := range append(Schemes(), "gopher") {
		u := &url.URL{Scheme: scheme, Host: nowhere, Path: "/"}
		if scheme == "s3" {
			u.Host = "bucket"
		}
		_, err := dialer.Dial(t.Context(), u)
		connects := Known(scheme) && scheme != "file"
		if !remote.Is(err, remote.Unusable) || errors.Is(err, barred) != connects {
			t.Errorf("%s gave %v", scheme, err)
		}
	}
}

func TestADialIsAnonymousOnlyIfNoPasswordGoesWithIt(t *testing.T) {
	t.Setenv("NETRC", testbed.WriteFile(t, t.TempDir()+"/netrc", []byte("machine known.test login ann password secret\n"), 0o600))
	t.Setenv("https_proxy", "http://ann:secret@proxy.test")
	for _, name := range []string{"http_proxy", "ftp_proxy", "all_proxy", "no_proxy"} {
		t.Setenv(name, "")
		t.Setenv(strings.ToUpper(name), "")
	}
	dialer := New(remote.Options{Named: []string{"ftp://known.test/"}})
	for location, want := range map[string]bool{
		"ftp://server.test/": true, "http://ann:secret@server.test/": true,
		"ftp://ann:secret@server.test/": false, "ftp://known.test/": false, "https://server.test/": false,
		"sftp://server.test/": false, "gsiftp://server.test/": false, "gopher://server.test/": false,
	} {
		if u, _ := url.Parse(location); remote.IsAnonymous(dialer, u) != want {
			t.Errorf("%s is anonymous: %v", location, !want)
		}
	}
}

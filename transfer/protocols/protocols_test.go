package protocols

import (
	"errors"
	"net/netip"
	"net/url"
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

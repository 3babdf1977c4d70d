package xrootd

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/conformance"
	"github.com/sluice/sluice/internal/testbed/scitokens"
	"github.com/sluice/sluice/transfer/remote"
)

func tokenFile(t *testing.T, token string) string {
	t.Helper()
	return testbed.WriteFile(t, filepath.Join(t.TempDir(), "token"), []byte(token), 0o600)
}

func TestTLSAndTokens(t *testing.T) {
	if !testbed.Isolate(t) {
		return
	}
	ca := testbed.NewCA(t)
	issuer := scitokens.NewIssuer(t)
	s := testbed.XRootD(t, issuer.XRootDDirectives(t, ca))
	s.Write(t, "file", []byte("content"))
	withToken := func(scheme, token string) conformance.Door {
		return door(scheme, s.URL, remote.Credential{CA: ca.CertFile, TokenFile: tokenFile(t, token)})
	}
	good := issuer.Token(t, time.Hour)
	conformance.Run(t, conformance.Subject{
		Door: withToken("roots", good), Refused: withToken("roots", "wrong"), Dir: s.Dir, Writable: true, Unnameable: []string{"what?"},
	})

	t.Run("root:// turns to TLS for a token", func(t *testing.T) {
		d := withToken("root", good)
		if got, err := read(t, dial(t, d), d.Root+"file"); got != "content" || err != nil {
			t.Errorf("got %q, %v", got, err)
		}
	})

	t.Setenv("BEARER_TOKEN", good)
	t.Setenv("X509_CERT_DIR", ca.CertFile)
	root := withToken("roots", "").Root
	ambient := func(named ...string) conformance.Door {
		return conformance.Door{Dialer: New(remote.NewAccess(remote.Options{Named: named})), Root: root}
	}
	dial(t, ambient(root))
	expired := issuer.Token(t, -time.Hour)
	for name, tc := range map[string]struct {
		door conformance.Door
		want remote.Kind
	}{
		"an expired token may be renewed":         {withToken("roots", expired), remote.Expired},
		"a server that was not named gets none":   {ambient(), remote.Unauthorized},
		"a server that is not verified gets none": {door("roots", s.URL, remote.Credential{CA: testbed.NewCA(t).CertFile, TokenFile: tokenFile(t, good)}), remote.Unauthorized},
	} {
		_, err := tc.door.Dialer.Dial(t.Context(), parse(t, root))
		if !remote.Is(err, tc.want) || strings.Contains(err.Error(), good) || strings.Contains(err.Error(), expired) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

package sftp

import (
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/conformance"
	"github.com/sluice/sluice/transfer/remote"
)

func door(s testbed.Server, keyFile, knownHosts string) conformance.Door {
	credential := remote.Credential{Origin: s.URL, KeyFile: keyFile, KnownHosts: knownHosts}
	return conformance.Door{Dialer: New(remote.NewAccess(remote.Options{NoAmbient: true, Credentials: []remote.Credential{credential}})), Root: s.URL}
}

func TestConformance(t *testing.T) {
	s, stranger := testbed.SSHD(t), filepath.Join(t.TempDir(), "key")
	testbed.NewSSHKey(t, stranger)
	conformance.Run(t, conformance.Subject{
		Door: door(s.Server, s.KeyFile, s.KnownHosts), Dir: s.Dir, Refused: door(s.Server, stranger, s.KnownHosts), Writable: true, KeepsTimes: true, Splits: true,
		Over: func(t *testing.T, l *link.Link) conformance.Door {
			return door(s.Over(t, l).Server, s.KeyFile, s.KnownHosts)
		},
	})
}

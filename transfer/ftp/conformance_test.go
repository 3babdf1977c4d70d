package ftp_test

import (
	"os"
	"testing"

	"github.com/sluice/sluice/internal/testbed/ftpd"
	"github.com/sluice/sluice/internal/testbed/link"
	"github.com/sluice/sluice/transfer/conformance"
	"github.com/sluice/sluice/transfer/ftp"
	"github.com/sluice/sluice/transfer/remote"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func door(root string, credentials ...remote.Credential) conformance.Door {
	return conformance.Door{Dialer: ftp.New(remote.NewAccess(remote.Options{NoAmbient: true, Credentials: credentials})), Root: root}
}

func TestEmbeddedServer(t *testing.T) {
	dir := t.TempDir()
	server, err := ftpd.Start(os.DirFS(dir), ftpd.Options{})
	must(t, err)
	t.Cleanup(server.Close)
	conformance.Run(t, conformance.Subject{
		Door: door("ftp://" + server.Address), Dir: dir,
		Over: func(t *testing.T, l *link.Link) conformance.Door {
			address, err := l.ForwardFTP(server.Address)
			must(t, err)
			return door("ftp://" + address)
		},
	})
}

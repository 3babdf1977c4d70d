package ftp_test

import (
	"os"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/conformance"
	"github.com/sluice/sluice/transfer/internal/ftp"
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

// conform runs the suite against a real server, with a login if one is given.
func conform(t *testing.T, server *testbed.FTPServer, login, refused remote.Credential, unnameable ...string) {
	t.Parallel()
	as := func(root string, c remote.Credential) conformance.Door {
		if c.Origin = root; server.CA.Cert != nil {
			c.CA = server.CA.CertFile
		}
		return door(root, c)
	}
	subject := conformance.Subject{
		Door: as(server.URL, login), Dir: server.Dir, Writable: true, Splits: server.Grid, Unnameable: unnameable,
		Over: func(_ *testing.T, l *link.Link) conformance.Door { return as(server.Over(l), login) },
	}
	if refused != login {
		subject.Refused = as(server.URL, refused)
	}
	conformance.Run(t, subject)
}

func TestVsftpd(t *testing.T) {
	for name, o := range map[string]testbed.VsftpdOptions{
		"plain":        {},
		"no EPSV":      {Settings: []string{"cmds_denied=EPSV", "ftpd_banner=Welcome"}},
		"explicit TLS": {TLS: testbed.ExplicitTLS},
		"implicit TLS": {TLS: testbed.ImplicitTLS},
	} {
		t.Run(name, func(t *testing.T) {
			o.Password, o.Writable = "s3cret", true
			conform(t, testbed.Vsftpd(t, o), remote.Credential{User: "ftp", Password: o.Password}, remote.Credential{User: "ftp", Password: "wr0ng"})
		})
	}
}

func TestPyftpdlib(t *testing.T) {
	conform(t, testbed.Pyftpdlib(t), remote.Credential{}, remote.Credential{})
}

func TestAnonymousGridFTP(t *testing.T) {
	conform(t, testbed.AnonymousGridFTP(t), remote.Credential{}, remote.Credential{User: "stranger", Password: "wr0ng"}, "données-数据")
}

func TestGridFTP(t *testing.T) {
	server := testbed.GridFTP(t)
	conform(t, server, proxy(t, server.CA, testbed.GridUser), proxy(t, server.CA, "stranger"))
}

func proxy(t testing.TB, ca testbed.Identity, user string) remote.Credential {
	return remote.Credential{CertFile: ca.GridProxy(t, user, time.Now().Add(time.Hour))}
}

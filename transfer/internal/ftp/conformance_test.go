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

// subject reaches a real server with a login, if one is given.
func subject(server *testbed.FTPServer, login, refused remote.Credential) conformance.Subject {
	as := func(root string, c remote.Credential) conformance.Door {
		c.Origin = root
		c.CA = server.CA.CertFile
		return door(root, c)
	}
	s := conformance.Subject{
		Door: as(server.URL, login), Dir: server.Dir, Writable: true, KeepsTimes: true, Splits: server.Grid,
		Over: func(_ *testing.T, l *link.Link) conformance.Door { return as(server.Over(l), login) },
	}
	if refused != login {
		s.Refused = as(server.URL, refused)
	}
	return s
}

// sequential makes a door give the sessions that the library conducts.
func sequential(t testing.TB, d conformance.Door) conformance.Door {
	ftp.MarkSequential(d.Dialer, at(t, d, ""))
	return d
}

func sequentially(t *testing.T, s conformance.Subject) conformance.Subject {
	over := s.Over
	s.Over = func(t *testing.T, l *link.Link) conformance.Door { return sequential(t, over(t, l)) }
	sequential(t, s.Door)
	if s.Refused.Dialer != nil {
		sequential(t, s.Refused)
	}
	return s
}

func vsftpdSubject(t *testing.T, o testbed.VsftpdOptions) conformance.Subject {
	t.Parallel()
	o.Password, o.Writable = "s3cret", true
	return subject(testbed.Vsftpd(t, o), remote.Credential{User: "ftp", Password: o.Password}, remote.Credential{User: "ftp", Password: "wr0ng"})
}

func TestVsftpd(t *testing.T) {
	for name, o := range map[string]testbed.VsftpdOptions{
		"plain":        {},
		"no EPSV":      {Settings: []string{"cmds_denied=EPSV", "ftpd_banner=Welcome"}},
		"explicit TLS": {TLS: testbed.ExplicitTLS},
		"implicit TLS": {TLS: testbed.ImplicitTLS},
	} {
		t.Run(name, func(t *testing.T) { conformance.Run(t, vsftpdSubject(t, o)) })
		if name != "no EPSV" {
			t.Run(name+", sequential", func(t *testing.T) { conformance.Run(t, sequentially(t, vsftpdSubject(t, o))) })
		}
	}
}

func TestPyftpdlib(t *testing.T) {
	t.Parallel()
	conformance.Run(t, subject(testbed.Pyftpdlib(t), remote.Credential{}, remote.Credential{}))
}

var account = remote.Credential{User: testbed.FTPUser, Password: testbed.FTPPassword}

// Pure-FTPd sleeps for seconds before it refuses a password, so that is not tried.
func TestPureFTPd(t *testing.T) {
	t.Parallel()
	s := subject(testbed.PureFTPd(t), account, account)
	s.Unnameable = []string{`back\slash`}
	s.Unwritable = []string{"trailing "}
	conformance.Run(t, s)
}

func TestProFTPD(t *testing.T) {
	wrong := remote.Credential{User: testbed.FTPUser, Password: "wr0ng"}
	t.Run("pipelined", func(t *testing.T) {
		t.Parallel()
		conformance.Run(t, subject(testbed.ProFTPD(t), account, wrong))
	})
	t.Run("sequential", func(t *testing.T) {
		t.Parallel()
		conformance.Run(t, sequentially(t, subject(testbed.ProFTPD(t), account, wrong)))
	})
}

func TestAnonymousGridFTP(t *testing.T) {
	t.Parallel()
	s := subject(testbed.AnonymousGridFTP(t), remote.Credential{}, remote.Credential{User: "stranger", Password: "wr0ng"})
	s.Unnameable = []string{"données-数据"}
	conformance.Run(t, s)
}

func TestGridFTP(t *testing.T) {
	t.Parallel()
	server := testbed.GridFTP(t)
	conformance.Run(t, subject(server, proxy(t, server.CA, testbed.GridUser), proxy(t, server.CA, "stranger")))
}

func proxy(t testing.TB, ca testbed.Identity, user string) remote.Credential {
	return remote.Credential{CertFile: ca.GridProxy(t, user, time.Now().Add(time.Hour))}
}

package ftp_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/conformance"
	"github.com/sluice/sluice/transfer/internal/ftp"
	"github.com/sluice/sluice/transfer/remote"
)

func TestRefusedLoginsSayWhatToDo(t *testing.T) {
	t.Parallel()
	plain := testbed.Vsftpd(t, testbed.VsftpdOptions{Password: "s3cret"})
	secure, grid := testbed.Vsftpd(t, testbed.VsftpdOptions{TLS: testbed.ExplicitTLS}), testbed.GridFTP(t)
	trusting := func(server *testbed.FTPServer, c remote.Credential) conformance.Door {
		c.Origin, c.CA = server.URL, server.CA.CertFile
		return door(server.URL, c)
	}
	untrusting := proxy(t, grid.CA, testbed.GridUser)
	untrusting.Origin = grid.URL
	expired := grid.CA.GridProxy(t, testbed.GridUser, time.Now().Add(-time.Minute))
	for name, tc := range map[string]struct {
		door    conformance.Door
		verdict remote.Kind
		phrase  string
	}{
		"no password":       {door(plain.URL), remote.Unauthorized, "~/.netrc"},
		"no TLS there":      {door("ftps://" + plain.Address), remote.Unusable, "offers no TLS"},
		"no GSI there":      {trusting(&testbed.FTPServer{Server: testbed.Server{URL: "gsiftp://" + plain.Address}}, untrusting), remote.Unusable, "offers no GSI"},
		"TLS required":      {door("ftp://" + secure.Address), remote.Unauthorized, "ftpes://"},
		"unknown authority": {door(secure.URL), remote.Unauthorized, "X509_CERT_DIR"},
		"unknown grid host": {door(grid.URL, untrusting), remote.Unauthorized, "X509_CERT_DIR"},
		"no proxy":          {trusting(grid, remote.Credential{}), remote.Unauthorized, "X509_USER_PROXY"},
		"expired proxy":     {trusting(grid, remote.Credential{CertFile: expired}), remote.Expired, "expired"},
		"foreign proxy":     {trusting(grid, proxy(t, testbed.NewCA(t), testbed.GridUser)), remote.Unauthorized, "certificate"},
		"unmapped proxy":    {trusting(grid, proxy(t, grid.CA, "stranger")), remote.Unauthorized, "no account"},
		"530 for a crowd":   {scripted(t, map[string]string{"USER": "530 Sorry, the maximum number of clients are connected"}), remote.Busy, "busy"},
		"530 with advice":   {scripted(t, map[string]string{"USER": "530 Too many failed logins for this user, try again"}), remote.Unauthorized, "~/.netrc"},
		"a break in a name": {door("ftp://a%0D%0ADELE%20x@" + plain.Address), remote.Unauthorized, "line break"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := tc.door.Dialer.Dial(t.Context(), at(t, tc.door, ""))
			expectRefusal(t, err, tc.verdict, tc.phrase)
		})
	}
}

func TestNoLoginGoesRoundTheGate(t *testing.T) {
	errClosed := errors.New("the gate is closed")
	ctx := remote.WithHooks(t.Context(), &remote.Hooks{Login: func(context.Context, string, func() error) error { return errClosed }})
	noLogins := func(_ *ftpd.Session, verb, _ string) bool {
		if verb == "USER" {
			t.Error("a login was tried")
		}
		return false
	}
	for _, d := range []conformance.Door{intercepted(t, noLogins), sequential(t, intercepted(t, noLogins))} {
		if _, err := d.Dialer.Dial(ctx, at(t, d, "")); !errors.Is(err, errClosed) {
			t.Errorf("got %v", err)
		}
	}
}

func TestAPasswordWaitsToBeAskedFor(t *testing.T) {
	var sent atomic.Bool
	quit := make(chan struct{})
	d := intercepted(t, func(s *ftpd.Session, verb, _ string) bool {
		switch verb {
		case "PASS":
			sent.Store(true)
		case "QUIT":
			close(quit)
		}
		s.Reply("530 Encryption is required.")
		return true
	})
	u := at(t, d, "")
	u.User = url.UserPassword("user", "s3cret")
	_, err := d.Dialer.Dial(t.Context(), u)
	expectRefusal(t, err, remote.Unauthorized, "ftpes://")
	if <-quit; sent.Load() {
		t.Error("the password went in the clear to a server that had refused to take it")
	}
}

func TestTheGuardSeesDataConnections(t *testing.T) {
	d, forbidden := scripted(t, nil), errors.New("only the control port")
	control := netip.MustParseAddrPort(at(t, d, "").Host)
	d.Dialer = ftp.New(remote.NewAccess(remote.Options{Guard: func(_ string, to netip.AddrPort) error {
		if to != control {
			return forbidden
		}
		return nil
	}}))
	if _, _, err := fetch(t, dial(t, d), remote.Request{URL: at(t, d, "file")}); !errors.Is(err, forbidden) {
		t.Errorf("got %v", err)
	}
}

// behindProxy returns a door to server as data.test, which only a proxy knows. It stands at that port of data.test.
func behindProxy(t *testing.T, server *testbed.FTPServer, root, port string) conformance.Door {
	server.Write(t, "file", []byte(content))
	tunnels := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		target := strings.Replace(r.Host, "data.test", "127.0.0.1", 1)
		if r.Host == "data.test:"+port {
			target = server.Address
		} else if len(r.Host) < len("data.test:1024") {
			target = "no such port"
		}
		far, err := net.Dial("tcp", target)
		if err != nil {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		near, _, _ := http.NewResponseController(w).Hijack()
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(far, near); _ = far.Close() }()
		_, _ = io.Copy(near, far)
	}))
	t.Cleanup(tunnels.Close)
	t.Setenv("ftp_proxy", tunnels.URL)
	t.Setenv("no_proxy", "other.test")
	t.Setenv("X509_CERT_DIR", server.CA.CertFile)
	return conformance.Door{Dialer: ftp.New(remote.NewAccess(remote.Options{})), Root: root}
}

func TestUsualPortsThroughAProxy(t *testing.T) {
	for _, tc := range []struct {
		scheme, port string
		mode         testbed.TLSMode
	}{
		{"ftp", "21", testbed.NoTLS},
		{"ftpes", "21", testbed.ExplicitTLS},
		{"ftps", "21", testbed.ExplicitTLS},
		{"ftps", "990", testbed.ImplicitTLS},
	} {
		t.Run(tc.scheme+tc.port, func(t *testing.T) {
			d := behindProxy(t, testbed.Vsftpd(t, testbed.VsftpdOptions{TLS: tc.mode}), tc.scheme+"://data.test/", tc.port)
			expectContent(t, d, "file")
			expectContent(t, d, "file") // with what the first login has learnt
		})
	}
}

func TestAnExpiredCertificateMattersOnlyWhereOneIsRequired(t *testing.T) {
	for _, required := range []string{"NO", "YES"} {
		server := testbed.Vsftpd(t, testbed.VsftpdOptions{TLS: testbed.ExplicitTLS, Settings: []string{"require_cert=" + required}})
		server.Write(t, "file", []byte(content))
		expired := server.CA.GridProxy(t, testbed.GridUser, time.Now().Add(-time.Minute))
		d := door(server.URL, remote.Credential{Origin: server.URL, CA: server.CA.CertFile, CertFile: expired})
		if required == "NO" {
			expectContent(t, d, "file")
			continue
		}
		_, err := d.Dialer.Dial(t.Context(), at(t, d, ""))
		expectRefusal(t, err, remote.Expired, "renew")
	}
}

func TestAServerThatLosesCommandsSentAhead(t *testing.T) {
	t.Parallel()
	d := scripted(t, nil)
	copyAll := func(to io.Writer, from io.Reader) { _, _ = io.Copy(to, from) }
	d.Root = "ftp://" + relay(t, at(t, d, "").Host, passFirstLines, copyAll) + "/"
	conn := dial(t, d)
	for range 2 {
		if _, got, err := fetch(t, conn, remote.Request{URL: at(t, d, "file"), Offset: 3}); err != nil || got != content[3:] {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

// passFirstLines is a firewall that takes one command from each packet.
func passFirstLines(server io.Writer, client io.Reader) {
	packet := make([]byte, 4096)
	for n, err := client.Read(packet); err == nil; n, err = client.Read(packet) {
		_, _ = server.Write(packet[:bytes.IndexByte(packet[:n], '\n')+1])
	}
}

package ftp_test

import (
	"bytes"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/ftpd"
	"github.com/sluice/sluice/internal/testbed/link"
	"github.com/sluice/sluice/transfer/conformance"
	"github.com/sluice/sluice/transfer/ftp"
	"github.com/sluice/sluice/transfer/remote"
)

const content = "0123456789"

func at(t testing.TB, d conformance.Door, name string) *url.URL {
	t.Helper()
	u, err := url.Parse(d.Root + name)
	must(t, err)
	return u
}

func dial(t testing.TB, d conformance.Door) remote.Conn {
	t.Helper()
	conn, err := d.Dialer.Dial(t.Context(), at(t, d, ""))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func fetch(t testing.TB, conn remote.Conn, r remote.Request) (*remote.Body, string, error) {
	body, err := conn.Open(t.Context(), r)
	if err != nil {
		return nil, "", err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return body, string(data), err
}

func expectRefusal(t *testing.T, err error, verdict remote.Verdict, phrase string) {
	t.Helper()
	if !remote.Is(err, verdict) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %#v (%v), want verdict %d and %q", err, err, verdict, phrase)
	}
}

// scripted serves content as "file", but gives fixed replies to some commands.
func scripted(t *testing.T, replies map[string]string) conformance.Door {
	return intercepted(t, func(s *ftpd.Session, verb, _ string) bool {
		reply, fixed := replies[verb]
		if fixed {
			s.Reply(reply)
		}
		return fixed
	})
}

func intercepted(t *testing.T, intercept func(s *ftpd.Session, verb, argument string) bool) conformance.Door {
	server, err := ftpd.Start(fstest.MapFS{"file": {Data: []byte(content)}}, ftpd.Options{Intercept: intercept})
	must(t, err)
	t.Cleanup(server.Close)
	return door("ftp://" + server.Address + "/")
}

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
		verdict remote.Verdict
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
		"a break in a name": {door("ftp://a%0D%0ADELE%20x@" + plain.Address), remote.Unauthorized, "line break"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := tc.door.Dialer.Dial(t.Context(), at(t, tc.door, ""))
			expectRefusal(t, err, tc.verdict, tc.phrase)
		})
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

func TestControlAndDataGoThroughAProxy(t *testing.T) {
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{})
	server.Write(t, "file", []byte(content))
	// Only this proxy knows where data.test is.
	tunnels := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		far, err := net.Dial("tcp", "127.0.0.1:"+strings.TrimPrefix(r.Host, "data.test:"))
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
	defer tunnels.Close()
	t.Setenv("ftp_proxy", tunnels.URL)
	t.Setenv("no_proxy", "other.test")
	d := conformance.Door{Dialer: ftp.New(remote.NewAccess(remote.Options{})), Root: strings.Replace(server.URL, "127.0.0.1", "data.test", 1)}
	if _, got, err := fetch(t, dial(t, d), remote.Request{URL: at(t, d, "file")}); err != nil || got != content {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAServerThatLosesCommandsSentAhead(t *testing.T) {
	t.Parallel()
	d := scripted(t, nil)
	target := at(t, d, "").Host
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	defer listener.Close()
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go passFirstLines(client, target)
		}
	}()
	d.Root = "ftp://" + listener.Addr().String() + "/"
	conn := dial(t, d)
	for range 2 {
		if _, got, err := fetch(t, conn, remote.Request{URL: at(t, d, "file"), Offset: 3}); err != nil || got != content[3:] {
			t.Errorf("got %q, %v", got, err)
		}
	}
}

// passFirstLines is a firewall that takes one command from each packet.
func passFirstLines(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	go func() { _, _ = io.Copy(client, server) }()
	packet := make([]byte, 4096)
	for n, err := client.Read(packet); err == nil; n, err = client.Read(packet) {
		_, _ = server.Write(packet[:bytes.IndexByte(packet[:n], '\n')+1])
	}
}

func TestAServerWithoutRestartSendsTheWholeFile(t *testing.T) {
	d := scripted(t, map[string]string{"REST": "502 No."})
	body, got, err := fetch(t, dial(t, d), remote.Request{URL: at(t, d, "file"), Offset: 3, Length: 2})
	if err != nil || got != content || body.Offset != 0 || body.Ranges {
		t.Errorf("got %+v, %q, %v", body, got, err)
	}
}

func TestAShortageOfPortsPasses(t *testing.T) {
	var short atomic.Bool
	d := intercepted(t, func(s *ftpd.Session, verb, _ string) bool {
		refuse := verb == "EPSV" && short.Load()
		if refuse {
			s.Reply("500 Command failed.")
		}
		return refuse
	})
	conn, file := dial(t, d), remote.Request{URL: at(t, d, "file")}
	short.Store(true)
	_, _, err := fetch(t, conn, file) // it has a port already
	must(t, err)
	_, _, err = fetch(t, conn, file)
	expectRefusal(t, err, remote.Busy, "no port")
	short.Store(false)
	if _, got, err := fetch(t, conn, file); err != nil || got != content {
		t.Errorf("got %q, %v", got, err)
	}

	d = scripted(t, map[string]string{"EPSV": "502 No."})
	_, _, err = fetch(t, dial(t, d), remote.Request{URL: at(t, d, "file")})
	expectRefusal(t, err, remote.Unusable, "passive mode")
}

func TestSmallFilesDoNotUseUpGridFTPsPorts(t *testing.T) {
	const ports = 40
	server := testbed.GridFTPWithPorts(t, ports)
	server.Write(t, "file", []byte(content))
	login := proxy(t, server.CA, testbed.GridUser)
	login.Origin, login.CA = server.URL, server.CA.CertFile
	d := door(server.URL, login)
	conn := dial(t, d)
	for range 2 * ports {
		_, _, err := fetch(t, conn, remote.Request{URL: at(t, d, "file")})
		must(t, err)
	}
}

func TestWithoutASizeOnlyTheLastReplyEndsAFile(t *testing.T) {
	for last, want := range map[string]error{"226 Done.": nil, "426 Broken.": io.ErrUnexpectedEOF} {
		d := intercepted(t, func(s *ftpd.Session, verb, _ string) bool {
			switch verb {
			case "SIZE", "MDTM":
				s.Reply("502 No.")
			case "RETR":
				_ = s.Send(strings.NewReader(content))
				s.Reply(last)
			default:
				return false
			}
			return true
		})
		body, got, err := fetch(t, dial(t, d), remote.Request{URL: at(t, d, "file")})
		if !errors.Is(err, want) || got != content || body.Size >= 0 || body.Version != "" {
			t.Errorf("after %q: got %+v, %q, %v", last, body, got, err)
		}
	}
}

func TestAFileRewrittenInPlaceIsNeverWhole(t *testing.T) {
	const size = 32 << 20 // more than sockets hold
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{})
	server.Write(t, "file", make([]byte, size))
	d := door(server.URL)
	body, err := dial(t, d).Open(t.Context(), remote.Request{URL: at(t, d, "file")})
	must(t, err)
	defer body.Close()
	must(t, os.Chtimes(filepath.Join(server.Dir, "file"), time.Time{}, time.Now().Add(time.Hour)))
	if n, err := io.Copy(io.Discard, body); err == nil || n == size {
		t.Errorf("got %d bytes, %v", n, err)
	}
}

func TestWhatMayNotBeReadIsNotCalledMissingOrEmpty(t *testing.T) {
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{})
	testbed.WriteFile(t, filepath.Join(server.Dir, "file"), []byte(content), 0)
	must(t, os.Mkdir(filepath.Join(server.Dir, "dir"), 0o111))
	d := door(server.URL)
	conn := dial(t, d)
	_, _, err := fetch(t, conn, remote.Request{URL: at(t, d, "file")})
	expectRefusal(t, err, remote.Unusable, "may not be read")
	expectRefusal(t, conn.List(t.Context(), at(t, d, "dir/"), func(remote.Entry) error { return nil }), remote.Unusable, "may not be read")
	err = conn.(remote.Uploader).Put(t.Context(), at(t, d, "new"), io.NewSectionReader(strings.NewReader(content), 0, 1), true)
	expectRefusal(t, err, remote.Unusable, "denied")
}

func TestTwoSlashesStartAPathAtTheRoot(t *testing.T) {
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{})
	server.Write(t, "file", []byte(content))
	d := door(server.URL)
	if _, got, err := fetch(t, dial(t, d), remote.Request{URL: at(t, d, server.Dir+"/file")}); err != nil || got != content {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestGridFTPSendsNothingPastARange(t *testing.T) {
	server, l := testbed.AnonymousGridFTP(t), link.New(link.Shape{RTT: 10 * time.Millisecond})
	defer l.Close()
	server.Write(t, "file", bytes.Repeat([]byte(content), 1<<20))
	d := door(server.Over(l))
	conn := dial(t, d)
	before := l.Counts().Down
	_, got, err := fetch(t, conn, remote.Request{URL: at(t, d, "file"), Offset: 1003, Length: 4})
	if carried := l.Counts().Down - before; err != nil || got != "3456" || carried > 1000 {
		t.Errorf("got %q, %v, for %d bytes on the link", got, err, carried)
	}
	if conn.(remote.Checksummer).Algorithm() == "" {
		t.Error("its checksum is not used")
	}
}

// BenchmarkRoundTrips reports what a login and a small file cost on a long link.
func BenchmarkRoundTrips(b *testing.B) {
	const rtt = 100 * time.Millisecond
	for _, tc := range []struct {
		name  string
		start func(testing.TB) *testbed.FTPServer
	}{
		{"vsftpd", func(t testing.TB) *testbed.FTPServer { return testbed.Vsftpd(t, testbed.VsftpdOptions{}) }},
		{"ftps", func(t testing.TB) *testbed.FTPServer {
			return testbed.Vsftpd(t, testbed.VsftpdOptions{TLS: testbed.ExplicitTLS})
		}},
		{"pyftpdlib", testbed.Pyftpdlib},
		{"gsiftp", testbed.GridFTP},
	} {
		b.Run(tc.name, func(b *testing.B) {
			server, l := tc.start(b), link.New(link.Shape{RTT: rtt})
			defer l.Close()
			server.Write(b, "file", []byte(content))
			root, login := server.Over(l), remote.Credential{}
			if server.CA.Cert != nil {
				login = proxy(b, server.CA, testbed.GridUser)
				login.Origin, login.CA = root, server.CA.CertFile
			}
			d := door(root, login)
			dial(b, d) // the first contact may cost more
			began := time.Now()
			conn := dial(b, d)
			loggedIn := time.Since(began)
			for b.Loop() {
				_, _, err := fetch(b, conn, remote.Request{URL: at(b, d, "file")})
				must(b, err)
			}
			b.ReportMetric(float64(loggedIn)/float64(rtt), "rtt/login")
			b.ReportMetric(float64(b.Elapsed())/float64(rtt)/float64(b.N), "rtt/file")
		})
	}
}

package http

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/transfer/remote"
)

func (c client) dial(location string) remote.Conn {
	c.Helper()
	conn, err := c.dialer.Dial(c.Context(), parse(c, location))
	must(c, err)
	c.Cleanup(func() { conn.Close() })
	return conn
}

func (c client) reads(conn remote.Conn, location, want string) {
	c.Helper()
	body, err := conn.Open(c.Context(), remote.Request{URL: parse(c, location)})
	must(c, err)
	defer body.Close()
	if got, err := io.ReadAll(body); string(got) != want || err != nil {
		c.Errorf("%s gave %q, %v; want %q", location, got, err, want)
	}
}

func TestOneConnectionIsMadeAtOnceAndKept(t *testing.T) {
	l := link.New(link.Shape{})
	t.Cleanup(l.Close)
	s, c := testbed.Nginx(t).Over(t, l), newClient(t, remote.Options{})
	s.Write(t, "file", []byte("data"))
	conn := c.dial(s.URL)
	testbed.Await(t, "it has connected", func() bool { return l.Counts().Connections == 1 })
	for range 5 {
		c.reads(conn, s.URL+"file", "data")
		_, err := conn.Stat(t.Context(), parse(t, s.URL+"file"))
		must(t, err)
	}
	if n := l.Counts().Connections; n != 1 {
		t.Errorf("it made %d connections", n)
	}
	l.Reset() // as a server does to an idle connection
	c.reads(conn, s.URL+"file", "data")
}

// rawServer gives every request the same answer, byte for byte.
func rawServer(t *testing.T, answer string) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			if _, err := http.ReadRequest(bufio.NewReader(conn)); err == nil {
				_, _ = io.WriteString(conn, answer)
			}
			conn.Close()
		}
	}()
	return "http://" + listener.Addr().String() + "/file"
}

func TestOddAnswers(t *testing.T) {
	const ok, partial = "HTTP/1.1 200 OK\r\n", "HTTP/1.1 206 Partial\r\n"
	for answer, want := range map[string]string{
		"HTTP/1.0 200 OK\r\n\r\ndata": "data",
		"HTTP/1.1 103 Early Hints\r\n\r\n" + ok + "Content-Length: 4\r\n\r\ndata":   "data",
		ok + "Content-Length: 4\r\n\r\ndata" + ok + "Content-Length: 4\r\n\r\nevil": "data",
		ok + "Transfer-Encoding: chunked\r\n\r\n4\r\ndata\r\n0\r\n\r\n":             "data",
		ok + "Transfer-Encoding: chunked\r\n\r\n4\r\ndata\r\n":                      "",
		ok + "Content-Length: 5\r\n\r\ndata":                                        "",
		ok + "Long: " + strings.Repeat("x", 2*maxHeaders) + "\r\n\r\ndata":          "",
		"HTTP/1.1 202 Accepted\r\n\r\nstaging from tape":                            "",
		"HTTP/1.1 302 Found\r\nLocation: file:///etc/passwd\r\n\r\n":                "",
		partial + "\r\ndata": "",
		partial + "Content-Range: bytes 0-2/3\r\n\r\ndata": "",
		partial + "Content-Range: bytes 0-4/5\r\n\r\ndata": "",
		partial + "Content-Range: bytes 0-3/*\r\n\r\ndata": "",
		"SSH-2.0-OpenSSH\r\n":                              "",
	} {
		location, c := rawServer(t, answer), newClient(t, remote.Options{})
		if want != "" {
			conn := c.dial(location)
			c.reads(conn, location, want)
			c.reads(conn, location, want)
		} else if got, err := c.get(location); err == nil {
			t.Errorf("%.80q was read as %q", answer, got)
		}
	}
}

// The name is never resolved: only the proxy, which ignores it, is connected to.
func TestProxy(t *testing.T) {
	ca := trustedCA(t)
	host := ca.Sign(t, &x509.Certificate{DNSNames: []string{"data.invalid"}})
	pair, err := tls.LoadX509KeyPair(host.CertFile, host.KeyFile)
	must(t, err)
	origin := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, "tunnelled", r.Header["Proxy-Authorization"])
	}))
	origin.TLS = &tls.Config{Certificates: []tls.Certificate{pair}}
	origin.StartTLS()
	t.Cleanup(origin.Close)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case r.Header.Get("Proxy-Authorization") != remote.Basic("alice", "hush"):
			w.WriteHeader(http.StatusProxyAuthRequired)
		case r.Method != http.MethodConnect:
			fmt.Fprint(w, "proxied ", r.RequestURI)
		default:
			far, _ := net.Dial("tcp", origin.Listener.Addr().String())
			defer far.Close()
			near, _, _ := w.(http.Hijacker).Hijack()
			defer near.Close()
			fmt.Fprint(near, "HTTP/1.1 200 OK\r\n\r\n")
			go func() { _, _ = io.Copy(near, far) }()
			_, _ = io.Copy(far, near)
		}
	}))
	t.Cleanup(proxy.Close)
	through := func(login string) client {
		for _, name := range []string{"http_proxy", "https_proxy"} {
			t.Setenv(name, "http://"+login+"@"+proxy.Listener.Addr().String())
		}
		t.Setenv("no_proxy", "elsewhere.invalid")
		return newClient(t, remote.Options{})
	}
	through("alice:hush").gets("http://bob:secret@data.invalid/f", "proxied http://data.invalid/f")
	through("alice:hush").gets("https://data.invalid/f", "tunnelled[]")
	through("mallory:hush").isRefused("http://data.invalid/f", remote.Unauthorized, "407")
	through("mallory:hush").isRefused("https://data.invalid/f", remote.Unauthorized, "407")
}

// Grid storage redirects each upload to one of its disk servers.
func TestLargeUploadIsSentOnlyWhereItIsWanted(t *testing.T) {
	disks := testbed.Nginx(t, "dav_methods PUT;")
	door := httptest.NewServer(http.RedirectHandler(disks.URL+"stored", http.StatusTemporaryRedirect))
	t.Cleanup(door.Close)
	c, content := newClient(t, remote.Options{}), bytes.Repeat([]byte("data"), largeContent)
	counted := &countingReader{ReaderAt: bytes.NewReader(content)}
	uploader := c.dial(door.URL).(remote.Uploader)
	must(t, uploader.Put(t.Context(), parse(t, door.URL+"/file"), io.NewSectionReader(counted, 0, int64(len(content))), remote.WriteOptions{Replace: true}))
	if got, err := c.get(disks.URL + "stored"); got != string(content) || counted.n.Load() > int64(len(content))*3/2 {
		t.Errorf("%d bytes were sent and %d stored (%v), of %d", counted.n.Load(), len(got), err, len(content))
	}
}

type countingReader struct {
	io.ReaderAt
	n atomic.Int64
}

func (c *countingReader) ReadAt(p []byte, offset int64) (int, error) {
	c.n.Add(int64(len(p)))
	return c.ReaderAt.ReadAt(p, offset)
}

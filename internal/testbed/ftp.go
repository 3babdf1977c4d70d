package testbed

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/demo/link"
)

// passivePorts is how many a server usually has, if a link is to mirror them.
const passivePorts = 600

// An FTPServer is a real server of the FTP family.
type FTPServer struct {
	Server
	// CA has signed its certificate, if it has one.
	CA Identity
	// Cert is that certificate.
	Cert *x509.Certificate
	// Grid says that it is a GridFTP server.
	Grid bool

	t         testing.TB
	configure func(port int) *exec.Cmd
	running   *exec.Cmd
	// firstPassive is set if replies are encrypted: a link cannot rewrite those, so it mirrors the ports on IPv6.
	firstPassive, lastPassive int
}

func newFTPServer(t testing.TB) *FTPServer {
	return &FTPServer{Server: Server{Dir: PublicDir(t)}, t: t}
}

// serve starts a server that Stop and Start can act on.
func (s *FTPServer) serve(configure func(port int) *exec.Cmd) {
	s.t.Helper()
	s.configure = func(port int) *exec.Cmd {
		s.running = unprivileged(configure(port))
		return s.running
	}
	s.Address = Serve(s.t, s.configure)
}

// private writes a file that only the server can read, and returns its path.
func (s *FTPServer) private(name string, content []byte) string {
	s.t.Helper()
	path := WriteFile(s.t, filepath.Join(PublicDir(s.t), "private", name), content, 0o600)
	if os.Getuid() == 0 {
		must(s.t, os.Chown(path, nobody, nobody))
	}
	return path
}

// certify gives the server an authority, a certificate and a range of passive ports.
func (s *FTPServer) certify(ports int) (certFile, keyFile string) {
	s.t.Helper()
	s.CA = NewCA(s.t)
	s.firstPassive = reservePorts(s.t, ports)
	s.lastPassive = s.firstPassive + ports - 1
	host := s.CA.Sign(s.t, &x509.Certificate{
		Subject:  pkix.Name{Organization: []string{"Test"}, CommonName: "localhost"},
		DNSNames: []string{"localhost", "data.test", ProxiedHost}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1), net.IPv6loopback},
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
	})
	s.Cert = host.Cert
	return s.private("cert.pem", readFile(s.t, host.CertFile)), s.private("key.pem", readFile(s.t, host.KeyFile))
}

// reservePorts claims a range from other tests, by binding a port that stands for each of its blocks.
func reservePorts(t testing.TB, count int) (first int) {
	t.Helper()
	const lowest, block, blocks = 10000, 100, 220 // below the ports that the system hands out
	var claims []int
	release := func() {
		for _, socket := range claims {
			_ = syscall.Close(socket)
		}
		claims = nil
	}
	t.Cleanup(release)
	needed := (count + block - 1) / block
	Await(t, "a range of ports is free", func() bool {
		release()
		from := rand.IntN(blocks - needed + 1)
		for b := from; b < from+needed; b++ {
			socket, _, err := bind(lowest - blocks + b)
			if err != nil {
				return false
			}
			claims = append(claims, socket)
		}
		first = lowest + from*block
		return lingering(first, count) <= count/4
	})
	return first
}

// lingering counts the ports of a range that recent connections keep from a server such as Globus.
func lingering(first, count int) (taken int) {
	for port := first; port < first+count; port++ {
		if socket, _, err := bind(port); err != nil {
			taken++
		} else {
			_ = syscall.Close(socket)
		}
	}
	return taken
}

// Stop kills the server and its sessions.
func (s *FTPServer) Stop() {
	s.t.Helper()
	pid := s.running.Process.Pid
	must(s.t, syscall.Kill(-pid, syscall.SIGKILL))
	Await(s.t, "the server has ended", func() bool { return syscall.Kill(pid, 0) != nil })
}

// Start runs the server again after Stop, at the same address.
func (s *FTPServer) Start() {
	s.t.Helper()
	server := s.configure(int(netip.MustParseAddrPort(s.Address).Port()))
	if !listens(s.t, s.Address, start(s.t, server, filepath.Join(s.t.TempDir(), "server.log"))) {
		s.t.Fatal("the server did not start again")
	}
}

// Over returns a URL that leads to Dir across a link, if there is one.
func (s *FTPServer) Over(l *link.Link) string {
	s.t.Helper()
	if l == nil {
		return s.URL
	}
	u, err := url.Parse(s.URL)
	must(s.t, err)
	if s.firstPassive == 0 {
		u.Host, err = l.ForwardFTP(s.Address)
	} else {
		u.Host, err = l.Mirror("::1", s.Address, s.firstPassive, s.lastPassive)
	}
	if err != nil {
		Unavailable(s.t, fmt.Sprintf("IPv6 on loopback (%v)", err))
	}
	return u.String()
}

func readFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

package remote

import (
	"context"
	"net"
	"net/netip"
	"net/url"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sluice/sluice/model"
)

// Options say what an account may reach, and as whom. The zero Options are the
// user's own world: any address, local paths, ~/.netrc and the environment.
type Options struct {
	// Guard, if set, may refuse each address just before it is connected to, so
	// that neither a redirect nor DNS gets round it. Host is the name that led
	// there. A proxy would hide the address, so none is used.
	Guard func(host string, address netip.AddrPort) error
	// NoLocal refuses local paths.
	NoLocal bool
	// NoAmbient ignores the credentials and proxies that the environment and the home directory hold.
	NoAmbient bool
	// Credentials come before ambient ones, and after a login in the URL.
	Credentials []Credential
	// Named are the URLs that the user typed as places of their own data. Their
	// servers are trusted much as those in TrustVariable are.
	Named []string
	// RequesterPays is consent to being charged by any S3 bucket that charges its readers.
	RequesterPays bool
	// Restore is consent to restoring archived objects of any S3 bucket, at that tier.
	Restore model.RestoreTier
}

// Access is how protocols reach servers under one set of Options. It is safe for concurrent use.
type Access struct {
	Options
	authorities sync.Map // path → *authoritiesCache
}

// NewAccess reads no files until they are needed.
func NewAccess(o Options) *Access { return &Access{Options: o} }

// Getenv is os.Getenv for an account that may use ambient credentials, and empty for any other.
func (a *Access) Getenv(name string) string {
	if a.NoAmbient {
		return ""
	}
	return os.Getenv(name)
}

// Dial opens a TCP connection to a "host:port" that the guard allows.
func (a *Access) Dial(ctx context.Context, address string) (net.Conn, error) {
	var dialer net.Dialer
	if a.Guard != nil {
		host, _, _ := net.SplitHostPort(address)
		dialer.Control = func(_, resolved string, _ syscall.RawConn) error {
			target, err := netip.ParseAddrPort(resolved)
			if err == nil {
				err = a.Guard(host, netip.AddrPortFrom(target.Addr().Unmap().WithZone(""), target.Port()))
			}
			if err != nil {
				return &Error{Kind: Unusable, Err: err}
			}
			return nil
		}
	}
	began := time.Now()
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err == nil {
		ReportConnected(ctx, time.Since(began))
	}
	return conn, err
}

// Abort closes a connection with a reset. After an outage, an ordinary close does
// not wake a server that is blocked in a write, and it would go on counting our login.
func Abort(conn net.Conn) {
	if socket, ok := conn.(*net.TCPConn); ok {
		_ = socket.SetLinger(0)
	}
	_ = conn.Close()
}

// Address is the "host:port" of u, with its scheme's port if it names none.
func Address(u *url.URL) string {
	port := u.Port()
	if port == "" {
		port = model.DefaultPort(u.Scheme)
	}
	return net.JoinHostPort(strings.ToLower(u.Hostname()), port)
}

// Origin is model.URL.Origin for a parsed URL.
func Origin(u *url.URL) string { return model.URL(u.Scheme + "://" + u.Host).Origin() }

func wireScheme(u *url.URL) string { return model.WireScheme(u.Scheme) }

package remote

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"
)

// Proxy returns the proxy that the environment names for u, or nil. It looks at
// https_proxy, http_proxy or ftp_proxy, then all_proxy, less no_proxy and loopback.
func (a *Access) Proxy(u *url.URL) (*url.URL, error) {
	if a.NoAmbient || a.Guard != nil {
		return nil, nil
	}
	env := func(name string) string { return cmp.Or(os.Getenv(name), os.Getenv(strings.ToUpper(name))) }
	family := u.Scheme
	if family == "ftps" || family == "ftpes" || family == "gsiftp" {
		family = "ftp"
	}
	config := httpproxy.Config{HTTPSProxy: cmp.Or(env(family+"_proxy"), env("all_proxy")), NoProxy: env("no_proxy")}
	via, err := config.ProxyFunc()(&url.URL{Scheme: "https", Host: Address(u)})
	if err != nil {
		return nil, &Error{Kind: Unusable, Err: err}
	}
	return via, nil
}

// IsWebProxy tells a proxy that speaks HTTP from one that speaks SOCKS.
func IsWebProxy(via *url.URL) bool { return via.Scheme == "http" || via.Scheme == "https" }

// Basic is the value of an Authorization header for a login.
func Basic(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}

// ProxyLogin holds the headers that a web proxy needs.
func ProxyLogin(via *url.URL) http.Header {
	if via.User == nil {
		return http.Header{}
	}
	password, _ := via.User.Password()
	return http.Header{"Proxy-Authorization": {Basic(via.User.Username(), password)}}
}

// DialProxy connects to a web proxy itself.
func (a *Access) DialProxy(ctx context.Context, via *url.URL) (net.Conn, error) {
	conn, err := a.Dial(ctx, Address(via))
	if err != nil {
		return nil, fmt.Errorf("reach the proxy: %w", err)
	}
	if via.Scheme == "https" {
		conn = tls.Client(conn, &tls.Config{ServerName: via.Hostname(), MinVersion: tls.VersionTLS12})
	}
	return conn, nil
}

// Tunnel connects to a "host:port" through a proxy, or directly if via is nil.
func (a *Access) Tunnel(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	if via == nil {
		return a.Dial(ctx, address)
	}
	if via.User == nil {
		return a.tunnel(ctx, via, address)
	}
	var conn net.Conn
	err := Login(ctx, via, func() (err error) {
		conn, err = a.tunnel(ctx, via, address)
		return err
	})
	return conn, err
}

func (a *Access) tunnel(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	if !IsWebProxy(via) {
		return socks(ctx, via, address)
	}
	conn, err := a.DialProxy(ctx, via)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	if err := connect(conn, via, address); err != nil {
		conn.Close()
		return nil, fmt.Errorf("through the proxy %s: %w", via.Host, err)
	}
	return conn, nil
}

func socks(ctx context.Context, via *url.URL, address string) (net.Conn, error) {
	dialer, err := proxy.FromURL(via, new(net.Dialer))
	if err != nil {
		return nil, Errorf(Unusable, "a %s:// proxy cannot be used: name an http://, https:// or socks5:// one", via.Scheme)
	}
	conn, err := dialer.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
	if err != nil && strings.Contains(err.Error(), "authentication") { // the library has no type for these
		return nil, Errorf(Unauthorized, "%w: check the proxy's login", err)
	}
	return conn, err
}

func connect(conn net.Conn, via *url.URL, address string) error {
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: ProxyLogin(via),
	}
	if err := request.Write(conn); err != nil {
		return err
	}
	answer := bufio.NewReader(io.LimitReader(oneByteReader{conn}, 64<<10))
	response, err := http.ReadResponse(answer, request) //nolint:bodyclose // The body is the tunnel.
	switch {
	case err != nil:
		return ClassifyTLSError(err)
	case response.StatusCode == http.StatusOK:
		return nil
	case response.StatusCode >= http.StatusInternalServerError:
		return fmt.Errorf("HTTP %d", response.StatusCode)
	}
	return Errorf(Unauthorized, "HTTP %d: check the proxy's login and rules, or add the host to no_proxy", response.StatusCode)
}

// A oneByteReader keeps a buffer from taking the greeting of a server that speaks first.
type oneByteReader struct{ io.Reader }

func (b oneByteReader) Read(p []byte) (int, error) { return b.Reader.Read(p[:min(1, len(p))]) }

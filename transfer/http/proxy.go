package http

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpproxy"
	"golang.org/x/net/proxy"

	"github.com/sluice/sluice/transfer/remote"
)

// proxyFor returns the proxy that the environment names for u, or nil.
func (t *Transport) proxyFor(u *url.URL) (*url.URL, error) {
	if t.access.NoAmbient || t.access.Guard != nil {
		return nil, nil
	}
	config, all := httpproxy.FromEnvironment(), cmp.Or(t.access.Getenv("ALL_PROXY"), t.access.Getenv("all_proxy"))
	config.HTTPProxy, config.HTTPSProxy = cmp.Or(config.HTTPProxy, all), cmp.Or(config.HTTPSProxy, all)
	return config.ProxyFunc()(u)
}

// reach opens a socket on which u's server can be spoken to.
func (t *Transport) reach(ctx context.Context, u *url.URL) (*socket, error) {
	via, err := t.proxyFor(u)
	if err != nil {
		return nil, &remote.Refusal{Verdict: remote.Unusable, Err: err}
	}
	if via == nil {
		tcp, err := t.access.Dial(ctx, remote.Address(u))
		if err != nil {
			return nil, err
		}
		return newSocket(remote.Origin(u), tcp), nil
	}
	reach := t.reachBySOCKS
	if via.Scheme == "http" || via.Scheme == "https" {
		reach = t.reachByProxy
	}
	s, err := reach(ctx, via, u)
	if err != nil {
		return nil, fmt.Errorf("through the proxy %s: %w", via.Host, err)
	}
	return s, nil
}

func (t *Transport) reachBySOCKS(ctx context.Context, via, u *url.URL) (*socket, error) {
	socks, err := proxy.FromURL(via, &net.Dialer{})
	if err != nil {
		return nil, &remote.Refusal{Verdict: remote.Unusable, Err: err}
	}
	tcp, err := socks.(proxy.ContextDialer).DialContext(ctx, "tcp", remote.Address(u))
	if err != nil {
		return nil, err
	}
	return newSocket(remote.Origin(u), tcp), nil
}

func (t *Transport) reachByProxy(ctx context.Context, via, u *url.URL) (*socket, error) {
	tcp, err := t.access.Dial(ctx, remote.Address(via))
	if err != nil {
		return nil, err
	}
	s, header := newSocket(remote.Origin(u), tcp), http.Header{}
	if via.User != nil {
		password, _ := via.User.Password()
		header.Set("Proxy-Authorization", basic(via.User.Username(), password))
	}
	if err = t.secure(ctx, s, via); err == nil && u.Scheme == "https" {
		err = s.tunnel(ctx, remote.Address(u), header)
	} else {
		s.proxied = header
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

func (s *socket) tunnel(ctx context.Context, address string, header http.Header) error {
	defer s.watch(ctx)()
	connect := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address, Header: header}
	response, err := s.exchange(connect) //nolint:bodyclose // what follows the headers is the tunnel
	if err != nil {
		return err
	}
	if refusal := Refusal(response); refusal != nil {
		return refusal
	}
	return nil
}

package daemon

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/internal/vault"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/web"
)

const (
	// maxHeaderBytes comes to 32 KiB with the 4 KiB that net/http adds to it.
	maxHeaderBytes = 28 << 10
	idleTimeout    = 2 * time.Minute
	// shutdownTimeout is how long the replies under way have to finish.
	shutdownTimeout = time.Second
)

// An Endpoint is an open site with its API and dashboard at one address.
type Endpoint struct {
	site *sluice.Site
	feed *web.Feed
	keys *auth.Keyring

	url         string
	listener    net.Listener
	certificate atomic.Pointer[tls.Certificate] // nil without TLS
	server      *http.Server
	serving     sync.WaitGroup
	failed      chan error // gets the cause if the server stops by itself

	// tokenFileMu makes writers of token files take turns.
	tokenFileMu sync.Mutex
	// linkKeys has the IDs of the keys that NewSignInLink has made.
	linkKeys []int64
}

type endpointOptions struct {
	address configs.Address
	// certificate may be nil. Any address but loopback then gets one that the site signs itself.
	certificate *tls.Certificate
	rules       *access.RuleStore
	singleRun   bool
	// These two are as in web.Options.
	vault              *vault.Vault
	credentialsChanged func(account string)
}

// OpenForRun opens a site for one run, and takes an address at which people can watch
// it and its pilots can lease tasks. It accepts no other work. The caller must Close it.
func OpenForRun(ctx context.Context, site sluice.Options, address configs.Address) (*Endpoint, error) {
	return openEndpoint(ctx, site, endpointOptions{address: address, rules: &access.RuleStore{}, singleRun: true})
}

func openEndpoint(ctx context.Context, site sluice.Options, o endpointOptions) (*Endpoint, error) {
	e := &Endpoint{feed: web.NewFeed(), failed: make(chan error, 1)}
	site.Log = cmp.Or(site.Log, slog.New(slog.DiscardHandler))
	site.Server.WorkerAccess = e.workerAccess
	callersObserver := site.Server.Observe
	site.Server.Observe = func(event scheduler.Event) {
		e.feed.Observe(event)
		if callersObserver != nil {
			callersObserver(event)
		}
	}
	var err error
	if e.site, err = sluice.Open(ctx, site); err != nil {
		return nil, err
	}
	if err := e.openKeyring(ctx); err != nil {
		return nil, errors.Join(err, e.site.Close())
	}
	if err := e.listen(o.address, o.certificate); err != nil {
		return nil, errors.Join(err, e.site.Close())
	}
	e.server = newHTTPServer(site.Log, web.NewHandler(web.Options{
		Engine:    e.site.Engine(),
		Feed:      e.feed,
		Keys:      e.keys,
		Rules:     o.rules,
		Log:       site.Log,
		Preview:   e.site.Preview,
		SingleRun: o.singleRun,

		Vault:              o.vault,
		CredentialsChanged: o.credentialsChanged,
	}))
	return e, nil
}

func newHTTPServer(log *slog.Logger, handler http.Handler) *http.Server {
	// Streams and long polls end with this context. They would otherwise hold up Shutdown.
	requests, endRequests := context.WithCancel(context.Background())
	server := &http.Server{
		Handler:        handler,
		BaseContext:    func(net.Listener) context.Context { return requests },
		ReadTimeout:    web.ReadTimeout,
		WriteTimeout:   web.WriteTimeout,
		IdleTimeout:    idleTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(log.Handler(), slog.LevelDebug),
	}
	server.RegisterOnShutdown(endRequests)
	return server
}

// listen takes the address, and writes it down for local clients.
func (e *Endpoint) listen(address configs.Address, certificate *tls.Certificate) error {
	host, err := advertisedHost(address)
	if err != nil {
		return err
	}
	if certificate == nil && !address.Loopback() {
		if certificate, err = loadOrCreateSelfSigned(e.path(selfSignedFile), host); err != nil {
			return err
		}
	}
	if err := e.setCertificate(certificate); err != nil {
		return err
	}
	e.listener, err = listenOnLastPort(address, readFirstLine(e.path(portFile)))
	if err != nil {
		return model.FieldErrorf("listen", "%w; choose another address with `listen`", err)
	}
	_, port, _ := net.SplitHostPort(e.listener.Addr().String())
	e.url = "http://" + net.JoinHostPort(host, port)
	if certificate != nil {
		e.url = "https://" + net.JoinHostPort(certifiedName(certificate, host), port)
	}
	err = errors.Join(writeFile(e.path(portFile), port+"\n", publicMode), writeFile(e.path(urlFile), e.url+"\n", publicMode))
	if err != nil {
		return errors.Join(err, e.listener.Close())
	}
	return nil
}

// advertisedHost returns the name by which clients reach an address.
func advertisedHost(address configs.Address) (string, error) {
	host, _, _ := net.SplitHostPort(string(address))
	if host == "" || net.ParseIP(host).IsUnspecified() {
		return os.Hostname()
	}
	return host, nil
}

// listenOnLastPort takes port 0 to mean lastPort if that is free, so that workers find a site again after a restart.
func listenOnLastPort(address configs.Address, lastPort string) (net.Listener, error) {
	host, port, _ := net.SplitHostPort(string(address))
	if port == "0" && lastPort != "" {
		if l, err := net.Listen("tcp", net.JoinHostPort(host, lastPort)); err == nil {
			return l, nil
		}
	}
	return net.Listen("tcp", string(address))
}

// Site returns the open site.
func (e *Endpoint) Site() *sluice.Site { return e.site }

// Serve begins to answer requests, and returns at once. Call it when the site
// has its work, or workers would be told that their jobs do not exist.
func (e *Endpoint) Serve() {
	listener := e.listener
	if e.certificate.Load() != nil {
		listener = tls.NewListener(listener, &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return e.certificate.Load(), nil },
			NextProtos:     []string{"h2", "http/1.1"},
		})
	}
	e.serving.Go(func() { e.failed <- e.server.Serve(listener) })
}

// Close stops answering, revokes the sign-in links, and closes the site.
func (e *Endpoint) Close() error {
	RemoveURL(e.site.Dir())
	ctx, cancel := context.WithTimeout(context.Background(), shutdownTimeout)
	defer cancel()
	if e.server.Shutdown(ctx) != nil {
		_ = e.server.Close()
	}
	_ = e.listener.Close() // The server has closed it, unless Serve was never called.
	e.serving.Wait()

	var revokeErr error
	for _, id := range e.linkKeys {
		if err := e.keys.Revoke(context.Background(), id); err != nil {
			revokeErr = fmt.Errorf("revoke the dashboard's link: %w", err)
		}
	}
	return cmp.Or(e.site.Close(), revokeErr)
}

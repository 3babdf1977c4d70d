package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/pem"
	"errors"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// The files by which a client on the same filesystem finds a site's API.
const (
	urlFile         = "sluice.url"
	portFile        = "sluice.port" // outlasts the URL
	tokenFile       = "sluice.token"
	certificateFile = "sluice.crt"
)

// An endpoint is an engine's API and dashboard at one address.
type endpoint struct {
	*web.Server
	url         string
	listener    net.Listener
	certificate atomic.Pointer[tls.Certificate]
	failed      chan error // gets the reason if it stops serving by itself
	serving     sync.WaitGroup
	keeping     sync.Mutex
}

// bind gives an open site its endpoint, which answers once serve is called. Without
// a certificate, any address but loopback gets one that the site signs itself.
func (s *hostedSite) bind(ctx context.Context, o web.Options, address configs.Address, certificate *tls.Certificate) (err error) {
	e := &endpoint{failed: make(chan error, 1)}
	o.Engine, o.Feed, o.Log = s.site.Engine(), s.feed, s.options.Log
	if e.Server, err = web.New(ctx, o); err != nil {
		return err
	}
	if err := e.keepSiteToken(ctx); err != nil {
		return err
	}
	host, _, _ := net.SplitHostPort(string(address))
	if host == "" || net.ParseIP(host).IsUnspecified() {
		if host, err = os.Hostname(); err != nil {
			return err
		}
	}
	if certificate == nil && !address.Loopback() {
		if certificate, err = selfSigned(e.path("sluice.pem"), host); err != nil {
			return err
		}
	}
	if e.listener, err = listenAt(address, firstLine(e.path(portFile))); err != nil {
		return model.Invalidf("%w; choose another address with --listen", err)
	}
	scheme := "http"
	if certificate != nil {
		scheme, host = "https", certifiedName(certificate, host)
	}
	_, port, _ := net.SplitHostPort(e.listener.Addr().String())
	e.url = scheme + "://" + net.JoinHostPort(host, port)
	if err := errors.Join(e.present(certificate), replaceFile(e.path(portFile), port+"\n", 0o644),
		replaceFile(e.path(urlFile), e.url+"\n", 0o644)); err != nil {
		return errors.Join(err, e.listener.Close())
	}
	s.endpoint = e
	return nil
}

func (e *endpoint) path(name string) string { return filepath.Join(e.Engine.Dir(), name) }

// listenAt takes port 0 to mean last time's port if that is free, so that workers find a site again after a restart.
func listenAt(address configs.Address, lastPort string) (net.Listener, error) {
	if host, port, _ := net.SplitHostPort(string(address)); port == "0" && lastPort != "" {
		if l, err := net.Listen("tcp", net.JoinHostPort(host, lastPort)); err == nil {
			return l, nil
		}
	}
	return net.Listen("tcp", string(address))
}

// certifiedName returns host if the certificate is good for it, and otherwise a name that it is good for.
func certifiedName(certificate *tls.Certificate, host string) string {
	names := append([]string{host}, certificate.Leaf.DNSNames...)
	for _, address := range certificate.Leaf.IPAddresses {
		names = append(names, address.String())
	}
	good := func(name string) bool {
		return !strings.Contains(name, "*") && certificate.Leaf.VerifyHostname(name) == nil
	}
	return names[max(0, slices.IndexFunc(names, good))]
}

// present shows a certificate to the connections that are to come.
func (e *endpoint) present(certificate *tls.Certificate) error {
	if certificate == nil {
		return nil
	}
	e.certificate.Store(certificate)
	return replaceFile(e.path(certificateFile), e.certificatePEM(), 0o644)
}

func (e *endpoint) certificatePEM() string {
	certificate := e.certificate.Load()
	if certificate == nil {
		return ""
	}
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Leaf.Raw}))
}

// serve begins to answer. Call it once the engine has its work, or workers would be told that their jobs do not exist.
func (e *endpoint) serve() {
	var certificate func() *tls.Certificate
	if e.certificate.Load() != nil {
		certificate = e.certificate.Load
	}
	e.serving.Go(func() { e.failed <- e.Serve(e.listener, certificate) })
}

func (e *endpoint) close() {
	_ = os.Remove(e.path(urlFile))
	e.Close()
	_ = e.listener.Close() // in case it never served
	e.serving.Wait()
}

// keepToken returns the secret in a file, after putting a fresh key's there unless it holds one for the same grant.
func (e *endpoint) keepToken(ctx context.Context, path string, fresh access.Key) (string, error) {
	e.keeping.Lock()
	defer e.keeping.Unlock()
	secret := firstLine(path)
	if old, inForce := e.Keys().Find(secret); inForce && old.Grant == fresh.Grant && old.JobID == fresh.JobID {
		return secret, nil
	}
	if _, err := e.Keys().Add(ctx, fresh); err != nil {
		return "", err
	}
	return fresh.Secret, replaceFile(path, fresh.Secret+"\n", 0o600)
}

// keepSiteToken sees that the token file holds an admin's token, and that any which it held before is revoked.
func (e *endpoint) keepSiteToken(ctx context.Context) error {
	site := api.Grant{Role: api.Admin} // the API makes no token without an account
	secret, err := e.keepToken(ctx, e.path(tokenFile), access.NewKey(api.TokenRequest{Grant: site}))
	current, _ := e.Keys().Find(secret)
	for _, key := range e.Keys().Keys() {
		if err == nil && key.Grant == site && !key.Session && key.ID != current.ID {
			err = e.Keys().Revoke(ctx, key.ID)
		}
	}
	return err
}

// workerAccess is what a job's pilots need. It is the same after a restart.
func (e *endpoint) workerAccess(ctx context.Context, job model.Job, site executor.Site) (client.Options, error) {
	key := access.NewKey(api.TokenRequest{Grant: api.Grant{Role: api.Worker, Account: job.Owner, Job: job.Name}})
	key.JobID = job.ID
	if err := os.MkdirAll(site.Dir, 0o700); err != nil {
		return client.Options{}, err
	}
	secret, err := e.keepToken(ctx, filepath.Join(site.Dir, "worker.token"), key)
	return client.Options{URL: e.url, Token: secret, CertificatePEM: e.certificatePEM()}, err
}

func signInLink(server, secret string) string {
	return strings.TrimSuffix(server, "/") + "/#token=" + secret
}

// firstLine is empty for a file that cannot be read.
func firstLine(path string) string {
	text, _ := os.ReadFile(path)
	line, _, _ := strings.Cut(string(text), "\n")
	return strings.TrimSpace(line)
}

// replaceFile never lets a reader see part of the text.
func replaceFile(path, text string, mode fs.FileMode) error {
	draft, err := os.CreateTemp(filepath.Dir(path), filepath.Base(path)+".*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.WriteString(text)
	if err := cmp.Or(err, draft.Chmod(mode), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}

// Package client is the Go client of Sluice's REST API. It builds without cgo.
//
// A refusal is an [*api.Problem], which errors.Is matches with the kinds in
// packages model and api.
package client

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// Options say where a daemon is, and who is calling.
type Options struct {
	URL   string `json:"url"` // such as "http://127.0.0.1:7450"
	Token string `json:"token"`
	// CertificatePEM, if set, takes the place of the system's authorities.
	CertificatePEM string `json:"certificate,omitempty"`
}

// A Client is safe for concurrent use.
type Client struct {
	base  string // the daemon's URL, followed by api.Prefix
	token string
	http  *http.Client
}

// ErrUnreachable matches any failure to get an answer from the daemon.
var ErrUnreachable = errors.New("the daemon does not answer")

// New checks the options, and connects to nothing yet.
func New(o Options) (*Client, error) {
	server, err := url.Parse(o.URL)
	if err != nil || server.Host == "" || server.Scheme != "http" && server.Scheme != "https" {
		return nil, model.Invalidf("%q is not a daemon's address: write it like https://host:7450", model.Redact(o.URL))
	}
	if server.Scheme == "http" && !Loopback(server.Hostname()) {
		return nil, model.Invalidf("the token would cross the network in the clear: use https://%s", server.Host)
	}
	dialer := net.Dialer{Timeout: 10 * time.Second}
	transport := &http.Transport{
		DialContext:           dialer.DialContext,
		TLSHandshakeTimeout:   10 * time.Second,
		MaxIdleConnsPerHost:   256,
		IdleConnTimeout:       time.Minute,
		ResponseHeaderTimeout: 6 * time.Minute, // A request for a lease may wait for five.
	}
	if o.CertificatePEM != "" {
		transport.TLSClientConfig = &tls.Config{RootCAs: x509.NewCertPool()}
		if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM([]byte(o.CertificatePEM)) {
			return nil, model.Invalidf("the certificate to trust is not in PEM form")
		}
	}
	base := strings.TrimSuffix(o.URL, "/") + api.Prefix
	return &Client{base: base, token: o.Token, http: &http.Client{Transport: transport}}, nil
}

// Loopback says whether traffic to a host name or address stays on this machine.
func Loopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// URL returns the address of the daemon, which is also that of its dashboard.
func (c *Client) URL() string { return strings.TrimSuffix(c.base, api.Prefix) }

// Close releases idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// send makes a request with body as JSON, unless it is nil or a reader of raw bytes. The caller closes the reply.
func (c *Client) send(ctx context.Context, method, path string, body any) (*http.Response, error) {
	content, isRaw := body.(io.Reader)
	contentType := "application/octet-stream"
	if body != nil && !isRaw {
		encoded, err := json.Marshal(body)
		if err != nil {
			return nil, err
		}
		content, contentType = bytes.NewReader(encoded), "application/json"
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, content)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", contentType)
	return c.roundTrip(request)
}

// roundTrip adds the token to a request, and turns a refusal into an error. The caller closes the reply.
func (c *Client) roundTrip(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	request.Header.Set("Authorization", "Bearer "+c.token)
	reply, err := c.http.Do(request)
	if err != nil {
		return nil, c.unreachable(ctx, errors.Unwrap(err))
	}
	if reply.StatusCode < http.StatusMultipleChoices {
		return reply, nil
	}
	defer reply.Body.Close()
	problem := &api.Problem{
		Status: reply.StatusCode,
		Detail: fmt.Sprintf("%s answered %s: is it a Sluice daemon?", request.URL.Host, reply.Status),
	}
	// A body that is not a problem leaves the detail above in place.
	_ = json.NewDecoder(io.LimitReader(reply.Body, 1<<20)).Decode(problem)
	if reply.StatusCode >= http.StatusBadGateway {
		return nil, model.Mark(ErrUnreachable, problem)
	}
	return nil, problem
}

// unreachable explains a failure to get a reply. Only those that waiting may mend match ErrUnreachable.
func (c *Client) unreachable(ctx context.Context, cause error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	err := fmt.Errorf("reach the daemon at %s: %w", c.URL(), cause)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](cause); untrusted {
		return err
	}
	return model.Mark(ErrUnreachable, err)
}

// noReply is the reply type of an operation that returns nothing.
type noReply struct{}

func call[Reply any](ctx context.Context, c *Client, method, path string, body any) (result Reply, err error) {
	reply, err := c.send(ctx, method, path, body)
	if err != nil {
		return result, err
	}
	defer reply.Body.Close()
	content, err := io.ReadAll(reply.Body)
	if err != nil {
		return result, c.unreachable(ctx, err)
	}
	if reply.StatusCode == http.StatusNoContent {
		return result, nil
	}
	if err := json.Unmarshal(content, &result); err != nil {
		return result, fmt.Errorf("%s is not a Sluice daemon: %w", reply.Request.URL.Host, err)
	}
	return result, nil
}

func get[Reply any](ctx context.Context, c *Client, path string) (Reply, error) {
	return call[Reply](ctx, c, http.MethodGet, path, nil)
}

func (c *Client) do(ctx context.Context, method, path string, body any) error {
	_, err := call[noReply](ctx, c, method, path, body)
	return err
}

// Package dialers makes each account's connections, with the credentials and
// within the limits that the site's rules give it.
package dialers

import (
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/transfer/protocols"
	"github.com/sluice/sluice/transfer/remote"
)

// A Cache keeps one dialer for each account, because a dialer holds the
// account's cookies and TLS sessions. It is safe for concurrent use.
type Cache struct {
	rules *access.RuleStore

	mu        sync.Mutex
	byAccount map[string]*accountDialer
}

// NewCache returns a cache that follows rules as they change.
func NewCache(rules *access.RuleStore) *Cache {
	return &Cache{rules: rules, byAccount: map[string]*accountDialer{}}
}

// For returns an account's dialer under the current rules. Call it for each dial.
func (c *Cache) For(account string) remote.Dialer {
	c.mu.Lock()
	defer c.mu.Unlock()
	rules := c.rules.Get()
	dialer := c.byAccount[account]
	if dialer == nil || dialer.rules != rules {
		dialer = &accountDialer{
			protocols: protocols.New(dialOptions(rules, account, rules.CredentialsFor(account))),
			uploads:   protocols.New(dialOptions(rules, account, rules.CredentialsForUploads(account))),
			rules:     rules,
			account:   account,
		}
		c.byAccount[account] = dialer
	}
	return dialer
}

// Forget has an account's next dial read its stored credentials again, and drops its cookies and TLS sessions.
func (c *Cache) Forget(account string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.byAccount, account)
}

// Transport returns the way for one HTTP request of an account's, under the current rules. It sends no credentials.
func (c *Cache) Transport(account string) http.RoundTripper {
	guarded := remote.NewAccess(dialOptions(c.rules.Get(), account, nil))
	transport := &http.Transport{
		DialContext:       func(ctx context.Context, _, address string) (net.Conn, error) { return guarded.Dial(ctx, address) },
		DisableKeepAlives: true,
	}
	if account == "" { // A proxy would hide an author's destination from the guard.
		transport.Proxy = http.ProxyFromEnvironment
	}
	return transport
}

func dialOptions(rules *access.Rules, account string, credentials []remote.Credential) remote.Options {
	options := remote.Options{Credentials: credentials}
	if account != "" {
		allowance := rules.For(account)
		options.Guard = (&guard{allowance: allowance}).check
		options.NoLocal = len(allowance.Paths) == 0
		options.NoAmbient = true
	}
	return options
}

// An accountDialer makes one account's connections under one version of the rules.
type accountDialer struct {
	protocols remote.Dialer
	uploads   remote.Dialer // has only the credentials that the account may write with
	rules     *access.Rules
	account   string
}

func (d *accountDialer) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	dialer := d.protocols
	if remote.Writes(ctx) {
		dialer = d.uploads
	}
	conn, err := dialer.Dial(ctx, u)
	if err == nil && u.Scheme == "file" && d.account != "" {
		conn = localConn{Conn: conn, allowance: d.rules.For(d.account)}
	}
	return conn, err
}

// A guard judges each network connection that is made for one account.
type guard struct {
	allowance access.Allowance
	// resolved holds the addresses that listed hosts have had, because FTP opens its data connections by address.
	resolved sync.Map
}

func (g *guard) check(host string, to netip.AddrPort) error {
	if err := g.allowance.CheckAddress(host, to.Addr()); err != nil {
		return err
	}
	if len(g.allowance.Hosts) == 0 {
		return nil
	}
	if _, known := g.resolved.Load(host); known {
		return nil
	}
	if err := g.allowance.CheckHost(host); err != nil {
		return err
	}
	g.resolved.Store(to.Addr().String(), true)
	return nil
}

// A localConn keeps a connection to the local disk inside an account's folders.
type localConn struct {
	remote.Conn
	allowance access.Allowance
}

func (c localConn) check(u *url.URL) error {
	if err := c.allowance.CheckPath(u.Path); err != nil {
		return &remote.Error{Kind: remote.Unusable, Err: err}
	}
	return nil
}

func (c localConn) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	if err := c.check(u); err != nil {
		return remote.Entry{}, err
	}
	return c.Conn.Stat(ctx, u)
}

func (c localConn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	if err := c.check(dir); err != nil {
		return err
	}
	return c.Conn.List(ctx, dir, each)
}

func (c localConn) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	if err := c.check(r.URL); err != nil {
		return nil, err
	}
	return c.Conn.Open(ctx, r)
}

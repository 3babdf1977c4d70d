package transfer

import (
	"context"
	"fmt"
	"maps"
	"net/url"
	"sync"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

// A Client is one dataset's or one job's use of the pool. It has that work's own
// passwords, and its demand. It is safe for concurrent use.
type Client struct {
	pool     *Pool
	account  string
	consumer hostpool.Consumer
	flow     flow
	demand   clientDemand
	sizes    sizeChecker
	// These two serve the orders for members of archives.
	spool     spool
	extractor extractor

	mu        sync.Mutex
	passwords map[login]string
	headers   map[string][]string // by origin
}

// A login is a user of a server.
type login struct{ user, origin string }

func loginOf(u *url.URL) login { return login{u.User.Username(), remote.Origin(u)} }

// Client returns a new client that acts as an account.
func (p *Pool) Client(account string) *Client {
	c := &Client{pool: p, account: account, passwords: map[login]string{}, headers: map[string][]string{}}
	c.flow.consumer = &c.consumer
	c.extractor.client = c
	c.sizes.turn = make(chan struct{}, 1)
	return c
}

// KeepPassword notes the password in a URL, if it has one, and supplies it
// whenever this client logs in to the same server as the same user.
func (c *Client) KeepPassword(location model.URL) {
	u, err := location.Parse()
	if err != nil {
		return // Whatever uses the location will say what is wrong with it.
	}
	if password, has := u.User.Password(); has {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.passwords[loginOf(u)] = password
	}
}

// KeepHeaders has some headers, each written "Name: value", sent with this client's requests to a location's server.
func (c *Client) KeepHeaders(location model.URL, headers []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.headers[location.Origin()] = headers
}

// CopySecrets gives the client the passwords and headers that another has now.
func (c *Client) CopySecrets(from *Client) {
	from.mu.Lock()
	passwords, headers := maps.Clone(from.passwords), maps.Clone(from.headers)
	from.mu.Unlock()
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(c.passwords, passwords)
	maps.Copy(c.headers, headers)
}

// SetDemand says what the client's jobs need, which sets the number of streams.
func (c *Client) SetDemand(d streams.Demand) {
	c.changeDemand(func(all *clientDemand) { all.jobs = d })
}

// Close forgets the client's secrets, and closes the connections that only it could use.
func (c *Client) Close() {
	c.ReleaseArchives(false)
	c.mu.Lock()
	clear(c.passwords)
	clear(c.headers)
	c.mu.Unlock()
	c.pool.hosts.Forget(&c.consumer)
}

// request describes work on a location, with the client's secrets for it.
func (c *Client) request(location model.URL) (hostpool.Request, error) {
	u, err := location.Parse()
	if err != nil {
		return hostpool.Request{}, &remote.Error{Kind: remote.Unusable, Err: err}
	}
	who := loginOf(u)
	c.mu.Lock()
	defer c.mu.Unlock()
	_, hasPassword := u.User.Password()
	if password, kept := c.passwords[who]; kept && !hasPassword {
		u.User = url.UserPassword(who.user, password)
	}
	target := hostpool.Target{Account: c.account, URL: u, Headers: c.headers[who.origin]}
	return hostpool.Request{Target: target, Consumer: &c.consumer}, nil
}

// Stat describes a file or directory.
func (c *Client) Stat(ctx context.Context, location model.URL) (remote.Entry, error) {
	r, err := c.request(location)
	if err != nil {
		return remote.Entry{}, err
	}
	var entry remote.Entry
	err = c.pool.hosts.Do(ctx, r, func(lease *hostpool.Lease) (err error) {
		entry, err = lease.Conn.Stat(lease.Context(), r.URL)
		if err == nil {
			lease.Answered()
		}
		return err
	})
	return entry, withLocation(location, err)
}

// List calls each for the children of a directory. After a retry, some may be repeated.
func (c *Client) List(ctx context.Context, dir model.URL, each func(remote.Entry) error) error {
	r, err := c.request(dir)
	if err != nil {
		return err
	}
	r.WarmUp = true // for the files that it will name
	err = c.pool.hosts.Do(ctx, r, func(lease *hostpool.Lease) error {
		return lease.Conn.List(lease.Context(), r.URL, func(entry remote.Entry) error {
			return hostpool.Local(lease.Pause(func() error { return each(entry) }))
		})
	})
	return withLocation(dir, err)
}

// Reach connects and logs in to a location's server.
func (c *Client) Reach(ctx context.Context, location model.URL) error {
	r, err := c.request(location)
	if err != nil {
		return err
	}
	return c.pool.hosts.Do(ctx, r, func(*hostpool.Lease) error { return nil })
}

// withLocation names the location that a server has refused, which its own words seldom do.
func withLocation(location model.URL, err error) error {
	if remote.IsError(err) {
		return fmt.Errorf("%s: %w", location, err)
	}
	return err
}

// Package transfer fetches files over a pool of connections to each host. It
// splits them into ranges, retries, resumes and verifies; the protocols in its
// sub-packages only move bytes.
package transfer

import (
	"cmp"
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// Defaults for a Config.
const (
	DefaultMaxStreams = 64
	DefaultStall      = 30 * time.Second
)

// A Config says how a Pool reaches servers. Only Dialer is required.
type Config struct {
	// Dialer returns the protocols, with the credentials and rules of an account.
	Dialer func(account string) remote.Dialer
	// MaxStreams caps the connections to each host.
	MaxStreams int
	// Stall is how long a wait on the network may go without progress.
	Stall time.Duration
	// Worked lists origins that are awaited, like any that has worked, even if the first try fails.
	// The pool adds those of the hosts that it forgets.
	Worked []string
	// Reachable is called, and must not block, when it is worth ordering again
	// the files that ended with ErrHostDown. It is given the origin of their first URL.
	Reachable func(origin string)
}

// A Pool runs transfers. It is safe for concurrent use.
type Pool struct {
	Config
	ctx      context.Context
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	limiter  *rate.Limiter
	conduits conduits

	// mu guards the pool, its hosts and their fetches, and is never held during I/O.
	mu        sync.Mutex
	closed    bool
	hosts     map[hostKey]*host
	passwords map[hostKey]string
	datasets  map[model.DatasetID]*flow
}

// Accounts never share a connection, since they may not share credentials.
type hostKey struct{ account, user, origin, scheme string }

func keyOf(account string, u *url.URL) hostKey {
	return hostKey{account, u.User.Username(), remote.Origin(u), u.Scheme}
}

// NewPool returns a pool with no connections yet.
func NewPool(c Config) *Pool {
	c.MaxStreams, c.Stall = cmp.Or(c.MaxStreams, DefaultMaxStreams), cmp.Or(c.Stall, DefaultStall)
	p := &Pool{
		Config: c, limiter: rate.NewLimiter(rate.Inf, bufferSize), conduits: newConduits(),
		hosts: map[hostKey]*host{}, passwords: map[hostKey]string{}, datasets: map[model.DatasetID]*flow{},
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// SetMaxRate caps the rate of all fetches together. Zero lifts the cap.
func (p *Pool) SetMaxRate(limit model.Rate) {
	if limit == 0 {
		p.limiter.SetLimit(rate.Inf)
		p.limiter.SetBurst(bufferSize)
		return
	}
	p.limiter.SetLimit(rate.Limit(limit))
	p.limiter.SetBurst(int(min(bufferSize, max(1, limit/20))))
}

// KeepPassword notes the password in a URL, if it has one, and supplies it whenever
// that account logs in to the same server as the same user.
func (p *Pool) KeepPassword(account string, location model.URL) {
	u, err := location.Parse()
	if err != nil {
		return
	}
	password, has := u.User.Password()
	if !has {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	key := keyOf(account, u)
	if h := p.hosts[key]; h != nil && p.passwords[key] != password {
		h.health.fatal = nil
	}
	p.passwords[key] = password
}

// route returns the host for a location, and the URL to ask it for. The caller holds p.mu.
func (p *Pool) route(account string, location model.URL) (*host, *url.URL, error) {
	u, err := location.Parse()
	if err != nil {
		return nil, nil, &remote.Error{Kind: remote.Unusable, Err: err}
	}
	key := keyOf(account, u)
	if password, kept := p.passwords[key]; kept {
		if _, has := u.User.Password(); !has {
			u.User = url.UserPassword(key.user, password)
		}
	}
	h := p.hosts[key]
	if h == nil {
		h = &host{pool: p, hostKey: key, control: streams.NewController(p.MaxStreams), queued: map[*flow]model.Bytes{}}
		h.health.worked = slices.Contains(p.Worked, key.origin)
		p.hosts[key] = h
	}
	h.address = u
	return h, u, nil
}

// Close ends every transfer, waits for each Done, and closes the connections.
func (p *Pool) Close() {
	p.cancel()
	p.mu.Lock()
	for _, h := range p.hosts {
		h.abandon(context.Canceled)
		h.trim(time.Now(), 0, 0)
		if h.timer != nil {
			h.timer.Stop()
		}
	}
	p.closed = true
	p.mu.Unlock()
	p.workers.Wait()
	p.conduits.close()
}

// spawn is for work that a Browser's caller may start while Close is already
// waiting, and which then ends at once. The caller holds p.mu.
func (p *Pool) spawn(work func()) {
	if p.closed {
		go work()
		return
	}
	p.workers.Go(work)
}

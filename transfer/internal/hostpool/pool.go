// Package hostpool keeps the connections to each host and lends them out. It
// decides how many there are, when a failed request is made again, and whether
// a host is in trouble. Downloads, listings and uploads are its clients.
//
// A client places a Claim, and is given a Lease on a connection for each request.
//
// One mutex guards the pool and its hosts, claims and leases. Exported methods
// take it, and unexported ones expect it to be held unless they say otherwise.
// It is never held during I/O or while a client's callback runs, so a client
// may call in while it holds a lock of its own.
package hostpool

import (
	"cmp"
	"container/list"
	"context"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// A host that no client uses is forgotten after this long, or once there are too many such hosts.
	forgetAfter    = 24 * time.Hour
	maxUnusedHosts = 256
)

// A Config says how a Pool reaches servers. transfer.Config documents the fields.
type Config struct {
	Dialer     func(account string) remote.Dialer
	MaxStreams int
	Stall      time.Duration
	// ConnectTimeout bounds the TCP connection to a host that has never worked.
	ConnectTimeout time.Duration
	GiveUp         time.Duration
	Known          []model.HostMemory
	AwaitKnown     bool
	Remember       func([]model.HostMemory)
	Reachable      func(key string)
	Log            *slog.Logger
}

// A Pool holds the connections to all hosts. It is safe for concurrent use.
type Pool struct {
	config   Config
	ctx      context.Context
	cancel   context.CancelFunc
	workers  sync.WaitGroup
	throttle *throttle

	mu     sync.Mutex
	closed bool
	hosts  map[hostKey]*host
	// unused holds the hosts that no client is using or awaiting, oldest first.
	unused       list.List
	accountRates map[string]*accountRate
	capacity     capacity
	memory       memory
	share        share
	claims       uint64 // how many have been made, which orders those of equal rank
}

// A Target is a URL, and as whom it is asked for.
type Target struct {
	Account string
	URL     *url.URL
	// Headers go with each request, as "Name: value".
	Headers []string
	// Writes keeps the connections apart from those that only read, so that they can have other credentials.
	Writes bool
}

// A hostKey separates the targets that may not share a connection.
type hostKey struct {
	account, origin string
	// The scheme tells WebDAV from plain HTTP, which have one origin.
	scheme         string
	login, headers string
	writes         bool
}

func (t Target) key() hostKey {
	return hostKey{
		account: t.Account,
		origin:  remote.Origin(t.URL),
		scheme:  t.URL.Scheme,
		login:   t.URL.User.String(),
		writes:  t.Writes,
		headers: strings.Join(t.Headers, "\n"),
	}
}

// New returns a pool with no connections yet.
func New(config Config) *Pool {
	if config.Remember == nil {
		config.Remember = func([]model.HostMemory) {}
	}
	if config.Reachable == nil {
		config.Reachable = func(string) {}
	}
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	p := &Pool{
		config:       config,
		throttle:     newThrottle(),
		accountRates: map[string]*accountRate{},
		hosts:        map[hostKey]*host{},
		capacity:     newCapacity(config.MaxStreams),
		memory:       newMemory(config.Known, config.AwaitKnown),
	}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// hostFor returns a target's host, which it creates if need be.
func (p *Pool) hostFor(t Target) *host {
	key := t.key()
	if h := p.hosts[key]; h != nil {
		return h
	}
	h := &host{
		pool:        p,
		key:         key,
		target:      t,
		accountRate: p.rateOf(t.Account),
		controller:  streams.NewController(p.config.MaxStreams),
		consumers:   map[*Consumer]*supply{},
	}
	h.renewGates()
	h.recall()
	p.hosts[key] = h
	return h
}

// noteUse keeps a host on the list of unused ones for just as long as it has no clients.
func (p *Pool) noteUse(h *host) {
	used := h.claims > 0 || len(h.health.awaited) > 0
	switch {
	case h.forgotten:
	case used && h.unused != nil:
		p.unused.Remove(h.unused)
		h.unused = nil
	case !used && h.holdsOrphanedSecret():
		p.forget(h)
	case !used && h.unused == nil:
		h.unused = p.unused.PushBack(h)
		h.unusedSince = time.Now()
		if p.unused.Len() > maxUnusedHosts {
			p.forget(p.unused.Front().Value.(*host))
		}
	}
}

// forget drops a host and closes its connections. What it has shown stays in the pool's memory.
func (p *Pool) forget(h *host) {
	h.remember(time.Now())
	if h.unused != nil {
		p.unused.Remove(h.unused)
		h.unused = nil
	}
	delete(p.hosts, h.key)
	h.forgotten = true
	h.shutDown()
}

// Reconnect makes every later request use a new connection, and lets refused logins be tried again.
func (p *Pool) Reconnect() { p.reconnect(func(*host) bool { return true }) }

// ReconnectAccount is Reconnect for one account's hosts.
func (p *Pool) ReconnectAccount(account string) {
	p.reconnect(func(h *host) bool { return h.key.account == account })
}

// reconnect takes the pool's lock.
func (p *Pool) reconnect(selects func(*host) bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.hosts {
		if !selects(h) {
			continue
		}
		h.generation++
		h.closeIdle(0)
		h.renewGates()
		h.health.forgive()
		h.dispatch()
	}
}

// DoOnce makes a call on a connection that is not the pool's, for tidying up while the pool may be closing.
func (p *Pool) DoOnce(ctx context.Context, t Target, call func(context.Context, remote.Conn) error) error {
	ctx = remote.WithHooks(ctx, &remote.Hooks{Headers: t.Headers, Writes: t.Writes})
	conn, err := p.config.Dialer(t.Account).Dial(ctx, t.URL)
	if err != nil {
		return err
	}
	defer conn.Close()
	return call(ctx, conn)
}

// Close ends every request, waits for the clients' callbacks, and closes the connections.
func (p *Pool) Close() {
	p.cancel()
	p.mu.Lock()
	for _, h := range p.hosts {
		h.remember(time.Now())
		h.shutDown()
	}
	p.memory.stop()
	p.closed = true
	p.mu.Unlock()
	p.workers.Wait()
	p.saveMemory()
}

// spawn runs work on a goroutine that Close waits for. Work that comes after Close only tidies up.
func (p *Pool) spawn(work func()) {
	if p.closed {
		go work()
		return
	}
	p.workers.Go(work)
}

// Package transfer downloads, lists and uploads files. It splits them into
// ranges, resumes and verifies. The connections, with their retries and
// timeouts, come from internal/hostpool, and the protocols only move bytes.
package transfer

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

// Defaults for a Config.
const (
	DefaultMaxStreams = 64
	DefaultStall      = 30 * time.Second
)

// connectTimeout makes a wrong address fail in seconds, unless Config.Stall asks for more patience than usual.
const connectTimeout = 8 * time.Second

var (
	// ErrUnreached marks a failure on a host that has never answered, or has been given up.
	ErrUnreached = hostpool.ErrUnreached
	// ErrHostDown ends a fetch whose hosts are all in trouble, and are being waited
	// for. It is no failure of the file: order it again after Config.Reachable.
	ErrHostDown = hostpool.ErrHostDown
)

// A Config says how a Pool reaches servers. Only Dialer is required.
type Config struct {
	// Dialer returns the protocols, with the credentials and rules of an account.
	Dialer func(account string) remote.Dialer
	// MaxStreams caps the connections to each host.
	MaxStreams int
	// Stall is how long a wait on the network may go without progress.
	Stall time.Duration
	// GiveUp is how long a host may fail before its files do. Zero means for ever.
	GiveUp time.Duration

	// Known is what earlier runs have learnt of servers.
	Known []model.HostMemory
	// AwaitKnown has those servers waited for, like any that has worked, even if the first try fails.
	AwaitKnown bool
	// Remember is given what has been learnt since its last call. It may block.
	Remember func([]model.HostMemory)

	// Reachable is called when it is worth ordering again the files that ended
	// with ErrHostDown. It is given model.OriginsOf their URLs.
	Reachable func(origins string)
	// PassBlocked is called when a pass over a tar begins to wait for its members to be ordered or
	// dropped: see Client.BlockingMembers. It must not block. If it is nil, a pass never waits.
	PassBlocked func()
	// Rereading is told, once for each client, of an archive that has to be read from its start again and again.
	Rereading func(archive model.URL)
	// Log is told when a host is waited for, and when it is back.
	Log *slog.Logger
}

// A Pool runs the transfers of its clients. It is safe for concurrent use.
type Pool struct {
	config Config
	hosts  *hostpool.Pool
	pipes  splicePipes
	rates  rateCaps

	ctx     context.Context // ends when Close begins
	cancel  context.CancelFunc
	fetches sync.WaitGroup
}

// NewPool returns a pool with no connections yet.
func NewPool(c Config) *Pool {
	c.MaxStreams = cmp.Or(c.MaxStreams, DefaultMaxStreams)
	c.Stall = cmp.Or(c.Stall, DefaultStall)
	hosts := hostpool.Config{
		Dialer:         c.Dialer,
		MaxStreams:     c.MaxStreams,
		Stall:          c.Stall,
		ConnectTimeout: c.Stall,
		GiveUp:         c.GiveUp,
		Known:          c.Known,
		AwaitKnown:     c.AwaitKnown,
		Remember:       c.Remember,
		Reachable:      c.Reachable,
		Log:            c.Log,
	}
	if c.Stall <= DefaultStall {
		hosts.ConnectTimeout = min(c.Stall, connectTimeout)
	}
	p := &Pool{config: c, hosts: hostpool.New(hosts), pipes: newSplicePipes()}
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p
}

// SetAccountRate caps the rate of one account's transfers, and sets its share of the cap on all.
// A limit of zero lifts the cap, and a share of zero is 1.
func (p *Pool) SetAccountRate(account string, limit model.Rate, share int) {
	p.hosts.SetAccountRate(account, limit, share)
}

// Reconnect makes every later request use a new connection, and so the
// credentials as they are now. Logins that were refused may be tried again.
func (p *Pool) Reconnect() { p.hosts.Reconnect() }

// ReconnectAccount is Reconnect for one account's requests.
func (p *Pool) ReconnectAccount(account string) { p.hosts.ReconnectAccount(account) }

// Hosts returns the state of the servers that have been used lately, in order of origin.
func (p *Pool) Hosts() []model.HostStatus { return p.hosts.Hosts() }

// Close ends every transfer, waits for each fetch's Done, and closes the connections.
func (p *Pool) Close() {
	p.cancel()
	p.hosts.Close()
	p.fetches.Wait()
	p.pipes.close()
}

package transfer

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync/atomic"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

// errNoMirror ends a round that has no mirror left to serve it.
var errNoMirror = errors.New("no mirror can serve the file")

// A mirror is one of a file's URLs, with the fetch's claim on its host. Most files have only one.
//
// A fetch waits on all its mirrors at once, and each host takes a piece when it
// has a free stream. So mirrors share the work in proportion to their speed.
type mirror struct {
	fetch    *Fetch
	index    int
	location model.URL
	url      *url.URL
	claim    *hostpool.Claim // nil if the URL is malformed

	// err is why it has been given up for this file, or ErrHostDown.
	err      error
	running  int // pieces
	restarts int
	whole    bool         // splitting the file has gone wrong here
	wrongSum model.Digest // what its last round came to, if that did not match
	// wrongSizes counts the answers whose size was not the one that is listed.
	wrongSizes int

	// These are used without the fetch's lock.
	located atomic.Bool // the server has been asked where the file is
	doubted atomic.Bool // it has refused the file since, which may be because of tape
	hasTape atomic.Bool
}

func (f *Fetch) newMirror(index int, location model.URL) *mirror {
	m := &mirror{fetch: f, index: index, location: location}
	r, err := f.order.Client.request(location)
	if err != nil {
		m.err = err
		return m
	}
	r.Rank = f.order.Rank
	r.Staged = true
	if f.window != nil {
		r.Reader = f.window
	}
	m.url = r.URL
	m.claim = f.pool.hosts.Claim(f.ctx, r, m)
	return m
}

// want asks the mirror's host for streams for some more pieces.
func (m *mirror) want(pieces int, bytes model.Bytes) {
	if m.claim != nil {
		m.claim.Want(m.running+pieces, bytes)
	}
}

// Serve implements hostpool.Handler.
func (m *mirror) Serve(lease *hostpool.Lease) {
	p := m.fetch.takePiece(m, lease)
	if p == nil {
		lease.Release(true)
		return
	}
	p.run()
}

// Abort implements hostpool.Handler.
func (m *mirror) Abort(err error) {
	f := m.fetch
	f.mu.Lock()
	defer f.mu.Unlock()
	if m.err == nil {
		m.err = err
	}
	f.updateLocked()
}

// close gives up the claim. If await is set and the host is down, its return will be announced.
func (m *mirror) close(await bool) {
	if m.claim == nil {
		return
	}
	m.fetch.mu.Lock()
	await = await && errors.Is(m.err, ErrHostDown)
	m.fetch.mu.Unlock()
	if await {
		m.claim.Await(model.OriginsOf(m.fetch.order.File.URLs))
	}
	m.claim.Close()
}

func (f *Fetch) usableMirrorsLocked() []*mirror {
	if !slices.ContainsFunc(f.mirrors, (*mirror).failed) {
		return f.mirrors
	}
	return slices.DeleteFunc(slices.Clone(f.mirrors), (*mirror).failed)
}

func (m *mirror) failed() bool { return m.err != nil }

// chooseMirrorsLocked returns the mirrors that should be given the round's next
// pieces. It ends the round if there is work left that no mirror can do.
func (f *Fetch) chooseMirrorsLocked() []*mirror {
	r := f.round
	if r.err != nil || len(r.todo) == 0 || r.outrunsHash() {
		return nil
	}
	usable := f.usableMirrorsLocked()
	if !r.shared && len(r.sources) > 0 {
		usable = slices.DeleteFunc(slices.Clone(usable), func(m *mirror) bool { return !r.accepts(m) })
	}
	if len(usable) == 0 {
		r.stop(errNoMirror)
	}
	if len(usable) <= 1 {
		return usable
	}
	claims := make([]*hostpool.Claim, len(usable))
	for i, m := range usable {
		claims[i] = m.claim
	}
	chosen := f.pool.hosts.Choose(claims)
	return slices.DeleteFunc(slices.Clone(usable), func(m *mirror) bool { return !slices.Contains(chosen, m.claim) })
}

// rivalsLocked returns the claims on the other mirrors, which could take over from m.
func (f *Fetch) rivalsLocked(m *mirror) (claims []*hostpool.Claim) {
	for _, other := range f.mirrors {
		if other != m && !other.failed() {
			claims = append(claims, other.claim)
		}
	}
	return claims
}

// failureLocked is the result of a fetch that has no mirror left. A copy on tape can be recalled, and a host that may
// come back is waited for. Otherwise the word of a server that answered says the most.
func (f *Fetch) failureLocked() error {
	telling := f.mirrors[0]
	if i := slices.IndexFunc(f.mirrors, func(m *mirror) bool { return remote.Is(m.err, remote.Offline) }); i >= 0 {
		return fmt.Errorf("fetch %s: %w", f.mirrors[i].location, f.mirrors[i].err)
	}
	for _, m := range f.mirrors {
		if errors.Is(m.err, ErrHostDown) {
			return ErrHostDown
		}
		if errors.Is(telling.err, ErrUnreached) {
			telling = m
		}
	}
	return fmt.Errorf("fetch %s: %w", telling.location, telling.err)
}

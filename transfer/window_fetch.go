package transfer

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

// This file is what a fetch does differently when its sink is a window.

const (
	// A piece that waits for the reader asks this often whether other work needs its connection.
	yieldInterval = 200 * time.Millisecond
	// A round that is bound to a silent mirror is looked at this often.
	mirrorCheckInterval = time.Second
	// It waits for that mirror as long as it has taken so far, since another would have
	// to bring all its bytes again, but within these bounds.
	minMirrorWait, maxMirrorWait = 4 * time.Second, 10 * time.Minute
)

// update is updateLocked for a change in the window.
func (f *Fetch) update() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.updateLocked()
}

// beginWindowLocked fits a new round to the part of the file that the reader wants.
func (f *Fetch) beginWindowLocked(r *round) {
	w := f.window
	r.wanted = w.wanted()
	r.check.off = w.isPart()
	if r.size >= 0 {
		r.wanted.Start = min(r.wanted.Start, max(0, r.size-1))
	}
	if slices.ContainsFunc(f.usableMirrorsLocked(), func(m *mirror) bool { return m.whole }) {
		r.wanted.Start = 0 // The reader skips what it has not asked for.
	}
	w.begin(r.wanted.Start)
	if len(f.mirrors) > 1 {
		began := time.Now()
		r.mirrorCheck = time.AfterFunc(mirrorCheckInterval, func() { f.checkMirror(r, began) })
	}
}

// checkMirror moves a round from a mirror that is down. Unlike a staged file, a window is not sent away by such a host.
func (f *Fetch) checkMirror(r *round, began time.Time) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if r.concluding {
		return
	}
	r.mirrorCheck.Reset(mirrorCheckInterval)
	if m := r.latest; m != nil && r.isBoundTo(m) {
		down := m.claim.DownFor()
		patience := min(max(time.Since(began)-down, minMirrorWait), maxMirrorWait)
		working := func(c *hostpool.Claim) bool { return c.DownFor() == 0 }
		if down > patience && slices.ContainsFunc(f.rivalsLocked(m), working) {
			r.stop(errStartAfresh)
		}
	}
	f.updateLocked()
}

// windowNeedLocked says how soon the reader will want the next bytes that no stream has.
func (f *Fetch) windowNeedLocked() streams.Need {
	r, v := f.round, f.window.view()
	next := r.todo[0].Start
	need := streams.Need{
		Size:  r.size,
		Ahead: max(1, next-v.read),
		Files: 1,
		Bytes: min(r.end(), v.open.End) - min(r.prefix(), v.open.End),
	}
	if r.size >= 0 {
		need.Size = r.end() - r.wanted.Start
	}
	if r.end() > v.open.End {
		need.Window = v.open.Len()
	}
	if v.rate > 0 {
		need.Due = time.Duration(float64(next-v.read) / float64(v.rate) * float64(time.Second))
	}
	return need
}

// piecesInWindowLocked is how many pieces of some size could start now. One that is too
// large for the window starts once there is room for a good part of it, and then follows the reader.
func (f *Fetch) piecesInWindowLocked(size model.Bytes) (pieces int, bytes model.Bytes) {
	v := f.window.view()
	if v.yielded {
		return 0, 0
	}
	least := max(1, min(size, v.open.Len()/2, v.open.Len()-v.block))
	for _, span := range f.round.todo {
		room := min(span.End, v.open.End) - span.Start
		switch {
		case room == span.Len():
			pieces += int(piecesIn(room, size))
		case room >= least:
			pieces += int(max(1, room/size))
		default:
			return pieces, bytes
		}
		bytes += room
	}
	return pieces, bytes
}

// fitWindowLocked shortens a piece of about some size, so that it will not hold its connection while it waits for room.
func (p *piece) fitWindowLocked(size model.Bytes) {
	w := p.fetch.window
	if w == nil {
		return
	}
	if open := w.view().open; size <= open.Len()/2 && open.End > p.span.Start {
		p.span.End = min(p.span.End, open.End)
	}
	w.request(p.span.End)
}

// awaitRoom returns how many bytes the piece may write next, which is at least one.
func (p *piece) awaitRoom() (room model.Bytes, err error) {
	w := p.fetch.window
	if w == nil || p.span.Len() == 0 { // A piece that has all its bytes writes no more.
		return endless, nil
	}
	room, changed := w.roomAt(p.span.Start)
	if room > 0 {
		return room, nil
	}
	err = p.lease.Park(func() error {
		ticker := time.NewTicker(yieldInterval)
		defer ticker.Stop()
		for parkedAt := time.Now(); room == 0; room, changed = w.roomAt(p.span.Start) {
			select {
			case <-changed:
			case <-ticker.C:
				if p.shouldYield(time.Since(parkedAt)) {
					w.yield()
					return hostpool.ErrYielded
				}
			case <-p.lease.Context().Done():
				return context.Cause(p.lease.Context())
			}
		}
		return nil
	})
	w.request(p.span.Start + room)
	return room, err
}

// shouldYield says whether a piece that has waited that long for its reader should give up its
// connection. The reader may itself be waiting for a file that can have no other.
func (p *piece) shouldYield(waited time.Duration) bool {
	p.fetch.mu.Lock()
	resumable := p.round.resumable
	p.fetch.mu.Unlock()
	// A file that cannot be resumed is begun again, which is worth it only after as long a wait.
	worthIt := resumable || waited > time.Since(p.began)-waited
	return worthIt && p.lease.InTheWay()
}

// releaseLocked lets the reader have the bytes that have arrived in order and have been hashed.
func (f *Fetch) releaseLocked() {
	r := f.round
	if f.window == nil {
		return
	}
	upTo := r.prefix()
	if r.check.algorithm() != "" {
		upTo = r.check.hashed
	}
	if f.window.release(upTo, r.end()) {
		f.noteReleasedLocked(r)
	}
}

func (f *Fetch) noteReleasedLocked(r *round) {
	f.released = Version{Size: r.size, Mirror: r.latest.index, Tag: r.version, Ranges: r.ranges}
}

// releaseRest follows a round that has succeeded.
func (f *Fetch) releaseRest(r *round) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.noteReleasedLocked(r)
	f.window.releaseAll(r.prefix())
}

// checkVersionLocked refuses an answer that cannot be of the content which has been read, by this Reader or an earlier one.
func (p *piece) checkVersionLocked(body *remote.Body) error {
	f := p.fetch
	o := f.window.order
	resized := func(v Version) bool { return v.Size >= 0 && body.Size >= 0 && body.Size != v.Size }
	switch {
	case f.window.hasBeenRead() && f.released.Mirror == p.mirror.index && resized(f.released):
		return hostpool.Local(changedError(p.mirror.location))
	case o.Version == Version{}:
		return nil
	case o.Version.Mirror != p.mirror.index && (!o.SelfChecked || resized(o.Version)):
		return remote.Errorf(remote.Unusable, "%w, or its mirror has failed and this one cannot be compared", ErrChanged)
	case resized(o.Version) || !o.SelfChecked && body.Version != o.Version.Tag:
		return hostpool.Local(changedError(p.mirror.location))
	}
	return nil
}

func changedError(location model.URL) error {
	return fmt.Errorf("fetch %s: %w: run it again", location, ErrChanged)
}

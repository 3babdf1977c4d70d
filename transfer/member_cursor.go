package transfer

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/model"
)

const (
	// maxIdleCursors is how many cursors keep their places, and their memory, while they have no orders.
	maxIdleCursors = 3
	// rewindsWorthAWarning is more than evictions and hard links usually cause.
	rewindsWorthAWarning = 8
)

// A cursor goes once through an archive that can only be read from its start, and unpacks the members that
// are ordered before it passes them. It has a goroutine while it has orders, and otherwise waits where it is.
type cursor struct {
	key    archiveKey
	ctx    context.Context
	cancel context.CancelFunc

	// The extractor's lock guards these.
	queue []*memberFetch // by their starts
	// next is the least offset that it can still serve.
	next    model.Bytes
	working bool

	// These belong to its goroutine, while it has one.
	source *archiveSource
	at     *archive.CountingReader
}

// addToCursors gives each member to the cursor that is nearest before it, or to a new one.
func (x *extractor) addToCursors(key archiveKey, members []*memberFetch) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, f := range members {
		c := x.cursorForLocked(key, f)
		i, _ := slices.BinarySearchFunc(c.queue, f, byStart)
		c.queue = slices.Insert(c.queue, i, f)
		if !c.working {
			c.working = true
			x.client.pool.fetches.Go(func() { x.advance(c, f) })
		}
	}
}

func (x *extractor) cursorForLocked(key archiveKey, f *memberFetch) *cursor {
	var nearest *cursor
	passed := false
	for _, c := range x.cursors {
		switch {
		case c.key != key:
		case c.next > f.member().Start:
			passed = true
		case nearest == nil || c.next > nearest.next:
			nearest = c
		}
	}
	if nearest != nil {
		return nearest
	}
	if passed {
		x.noteRewindLocked(key)
	}
	c := &cursor{key: key}
	c.ctx, c.cancel = context.WithCancel(x.client.pool.ctx)
	x.cursors = append(x.cursors, c)
	return c
}

func (x *extractor) noteRewindLocked(key archiveKey) {
	x.rewinds++
	if notify := x.client.pool.config.Rereading; notify != nil && x.rewinds == rewindsWorthAWarning {
		notify(key.url)
	}
}

// advance serves a cursor's orders until it has none. First is one of them.
func (x *extractor) advance(c *cursor, first *memberFetch) {
	order := ReadOrder{File: first.order.File.Archive(), Rank: first.order.Rank, Window: TarWindow}
	order.SelfChecked = first.member().Format == model.Zip
	release, err := x.reserveMemory(c.ctx, order)
	if err == nil {
		defer release()
	}
	if c.source == nil {
		c.source = x.client.openSource(c.ctx, order)
		c.at = &archive.CountingReader{Reader: c.source}
		if first.member().Format == model.Tar {
			c.source.decompress()
		}
	}
	for {
		fetches := x.takeNext(c)
		if fetches == nil {
			return
		}
		x.extract(fetches, c.source, c.at)
	}
}

// takeNext returns the fetches of a cursor's next member. If there are none, the cursor becomes idle or is closed.
func (x *extractor) takeNext(c *cursor) []*memberFetch {
	x.mu.Lock()
	defer x.mu.Unlock()
	if len(c.queue) > 0 {
		count := 1
		for count < len(c.queue) && byStart(c.queue[0], c.queue[count]) == 0 {
			count++
		}
		fetches := slices.Clone(c.queue[:count])
		c.queue = c.queue[count:]
		c.next = fetches[0].member().Start + 1
		return fetches
	}
	c.working = false
	i := slices.Index(x.cursors, c)
	if i >= 0 {
		x.cursors = slices.Delete(x.cursors, i, i+1)
	}
	if i < 0 || c.source.err != nil {
		x.closeLater(c)
		return nil
	}
	x.cursors = append(x.cursors, c)
	x.closeIdleLocked(maxIdleCursors)
	return nil
}

// closeIdleLocked leaves only the idle cursors that were used last.
func (x *extractor) closeIdleLocked(keep int) {
	idle := slices.DeleteFunc(slices.Clone(x.cursors), func(c *cursor) bool { return c.working })
	closing := idle[:max(0, len(idle)-keep)]
	x.cursors = slices.DeleteFunc(x.cursors, func(c *cursor) bool { return slices.Contains(closing, c) })
	for _, c := range closing {
		x.closeLater(c)
	}
}

// closeLater closes an idle cursor without waiting for its requests to end.
func (x *extractor) closeLater(c *cursor) {
	c.cancel()
	go c.source.close()
}

// ReleaseArchives frees what the client keeps for members that may yet be ordered. It must have no order
// for a member under way. If a pass is listing a tar just now, its members are left as they are.
func (c *Client) ReleaseArchives(listing bool) {
	if !listing {
		c.spool.dropAll()
	}
	x := &c.extractor
	x.mu.Lock()
	defer x.mu.Unlock()
	x.closeIdleLocked(0)
	for _, working := range x.cursors {
		working.cancel()
	}
	x.cursors = nil
}

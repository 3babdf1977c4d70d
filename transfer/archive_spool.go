package transfer

import (
	"bytes"
	"container/list"
	"context"
	"sync"

	"github.com/sluice/sluice/model"
)

const (
	// A pass stops when it holds spoolSize, and goes on when half of that is left, so that members are listed many at a time.
	spoolSize = 32 << 20
	// heldOverhead is added to the size of each member, which bounds their number.
	heldOverhead = 4 << 10
	// spoolWriters is how many held members are written to disk at once.
	spoolWriters = 2
)

// A spool has the members that a client's pass over a tar has listed, and that no order has taken.
// A member becomes a file only once it is in the journal, and is ordered only once the budget has room.
// Without the spool, the pass would have to wait for both at every member.
type spool struct {
	mu    sync.Mutex
	byURL map[model.URL]*HeldMember
	small list.List // oldest first
	// size also counts the members that have been ordered, until they are written.
	size model.Bytes
	// room is set while the pass waits for room, and awaited while it waits at a large member.
	room    chan struct{}
	awaited *HeldMember

	toWrite []spooledFetch
	writers int
}

// A HeldMember is in a spool.
type HeldMember struct {
	spool    *spool
	location model.URL
	member   model.Member
	file     *model.File // nil until it has been recorded
	// A small member has its content, and its place among the others.
	content []byte
	element *list.Element
	// A large one is still in the archive. The channel gives the pass its fetch, or nil if it is dropped.
	ordered chan *memberFetch
}

type spooledFetch struct {
	*memberFetch
	held *HeldMember
}

func (h *HeldMember) isLarge() bool     { return h.content == nil }
func (h *HeldMember) cost() model.Bytes { return model.Bytes(len(h.content)) + heldOverhead }

// Recorded says which file of its dataset the member has become.
func (h *HeldMember) Recorded(f model.File) {
	h.spool.mu.Lock()
	defer h.spool.mu.Unlock()
	h.file = &f
}

// Drop lets the pass go on without the member, unless it has been ordered. A later order reads the archive again.
func (h *HeldMember) Drop() {
	h.spool.mu.Lock()
	defer h.spool.mu.Unlock()
	h.spool.dropLocked(h)
}

// File returns the file that Recorded was given.
func (h *HeldMember) File() model.File { return *h.file }

// BlockingMembers returns the recorded members that must be ordered or dropped before the
// client's pass over a tar can go on, oldest first. There are none while it is not waiting.
func (c *Client) BlockingMembers() (members []*HeldMember) {
	s := &c.spool
	s.mu.Lock()
	defer s.mu.Unlock()
	if h := s.awaited; h != nil && h.file != nil && s.byURL[h.location] == h {
		return []*HeldMember{h}
	}
	excess := s.size - spoolSize/2
	for _, f := range s.toWrite {
		excess -= f.held.cost()
	}
	for e := s.small.Front(); s.room != nil && e != nil && excess > 0; e = e.Next() {
		if h := e.Value.(*HeldMember); h.file != nil {
			members = append(members, h)
			excess -= h.cost()
		}
	}
	return members
}

func (s *spool) add(location model.URL, member model.Member, content []byte) *HeldMember {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byURL == nil {
		s.byURL = map[model.URL]*HeldMember{}
	}
	if earlier := s.byURL[location]; earlier != nil {
		s.dropLocked(earlier)
	}
	h := &HeldMember{spool: s, location: location, member: member, content: content}
	s.byURL[location] = h
	if h.isLarge() {
		h.ordered = make(chan *memberFetch, 1)
	} else {
		h.element = s.small.PushBack(h)
		s.size += h.cost()
	}
	return h
}

func (s *spool) isFull() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.size >= spoolSize
}

func (s *spool) awaitRoom(ctx context.Context, onBlocked func()) error {
	s.mu.Lock()
	if s.size < spoolSize {
		s.mu.Unlock()
		return nil
	}
	room := make(chan struct{})
	s.room = room
	s.mu.Unlock()
	onBlocked()
	select {
	case <-room:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// awaitOrder returns the fetch of a large member, or nil if it has been dropped.
func (s *spool) awaitOrder(ctx context.Context, h *HeldMember, onBlocked func()) (*memberFetch, error) {
	s.mu.Lock()
	s.awaited = h
	s.mu.Unlock()
	onBlocked()
	select {
	case fetch := <-h.ordered:
		return fetch, nil
	case <-ctx.Done():
		s.abandon(h)
		return nil, ctx.Err()
	}
}

// abandon is for a pass that ends at a large member. An order that has come for it reads the archive again.
func (s *spool) abandon(h *HeldMember) {
	h.Drop()
	if fetch := <-h.ordered; fetch != nil {
		fetch.order.Client.extractor.start(fetch)
	}
}

// take gives a fetch its member, if that is held.
func (s *spool) take(f *memberFetch) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	h := s.byURL[f.order.File.URLs[0]]
	if h == nil || h.member != *f.order.File.Member {
		return false
	}
	delete(s.byURL, h.location)
	if h.isLarge() {
		h.ordered <- f
		return true
	}
	s.small.Remove(h.element)
	s.toWrite = append(s.toWrite, spooledFetch{f, h})
	if s.writers < spoolWriters {
		s.writers++
		f.order.Client.pool.fetches.Go(s.writeAll)
	}
	return true
}

// writeAll writes ordered members until none is left.
func (s *spool) writeAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.toWrite) > 0 {
		next := s.toWrite[0]
		s.toWrite[0] = spooledFetch{}
		s.toWrite = s.toWrite[1:]
		s.mu.Unlock()
		next.copyFrom(bytes.NewReader(next.held.content))
		s.mu.Lock()
		s.freeLocked(next.held)
	}
	s.writers--
}

func (s *spool) dropLocked(h *HeldMember) {
	if s.byURL[h.location] != h {
		return
	}
	delete(s.byURL, h.location)
	if h.isLarge() {
		h.ordered <- nil
		return
	}
	s.small.Remove(h.element)
	s.freeLocked(h)
}

func (s *spool) freeLocked(h *HeldMember) {
	s.size -= h.cost()
	if s.room != nil && s.size <= spoolSize/2 {
		close(s.room)
		s.room = nil
	}
}

func (s *spool) dropAll() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, h := range s.byURL {
		s.dropLocked(h)
	}
}

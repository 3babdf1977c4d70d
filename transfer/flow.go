package transfer

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
)

// maxFlowOrigins bounds Flow.Origins, for a list that names a great many servers.
const maxFlowOrigins = 256

// A Flow is what the pool has fetched for one client.
type Flow struct {
	Received model.Bytes // so far
	Streams  int
	// Lead is the mean time from a file's first request to its last byte.
	Lead time.Duration
	// Origins are the servers that it has fetched from, or the latest of them if there are many.
	Origins []string
}

// A flow keeps a client's fetches in the order in which they are needed. Its lock may be taken under a fetch's.
type flow struct {
	consumer *hostpool.Consumer
	streams  atomic.Int64

	mu      sync.Mutex
	active  []*Fetch // by rank
	lead    time.Duration
	origins []string // the oldest first
}

// Flow returns what the pool has fetched for the client.
func (c *Client) Flow() Flow {
	w := &c.flow
	w.mu.Lock()
	defer w.mu.Unlock()
	return Flow{
		Received: c.consumer.Received(),
		Streams:  int(w.streams.Load()),
		Lead:     w.lead,
		Origins:  slices.Clone(w.origins),
	}
}

func byRank(a, b *Fetch) int {
	return cmp.Or(cmp.Compare(a.order.Rank, b.order.Rank), cmp.Compare(a.order.File.ID, b.order.File.ID))
}

func (w *flow) add(f *Fetch) {
	w.mu.Lock()
	defer w.mu.Unlock()
	i, _ := slices.BinarySearchFunc(w.active, f, byRank)
	w.active = slices.Insert(w.active, i, f)
	w.markUrgentLocked()
	for _, m := range f.mirrors {
		if m.claim != nil {
			w.noteOriginLocked(m.claim.Origin())
		}
	}
}

func (w *flow) noteOriginLocked(origin string) {
	if slices.Contains(w.origins, origin) {
		return
	}
	if len(w.origins) == maxFlowOrigins {
		w.origins = w.origins[1:]
	}
	w.origins = append(w.origins, origin)
}

// remove takes out a fetch that has ended. Its lead is zero unless it succeeded.
func (w *flow) remove(f *Fetch, lead time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if i := slices.Index(w.active, f); i == 0 { // This is the usual case, which must not move the rest.
		w.active[0] = nil
		w.active = w.active[1:]
	} else {
		w.active = slices.Delete(w.active, i, i+1)
	}
	w.markUrgentLocked()
	if lead > 0 {
		w.noteLeadLocked(lead)
	}
}

// noteLead takes the time from a member's order to its last byte.
func (w *flow) noteLead(lead time.Duration) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.noteLeadLocked(lead)
}

func (w *flow) noteLeadLocked(lead time.Duration) {
	w.lead = cmp.Or(w.lead, lead)
	w.lead += (lead - w.lead) / 8
}

func (w *flow) markUrgent() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.markUrgentLocked()
}

// markUrgentLocked tells the hosts which fetches slots are waiting for, or soon will be.
func (w *flow) markUrgentLocked() {
	var rank uint64
	if urgent := min(len(w.active), w.consumer.Demand().Short); urgent > 0 {
		rank = w.active[urgent-1].order.Rank
	}
	w.consumer.SetUrgent(rank)
}

// need says how soon the jobs want a file of some size. It looks at no more than the first horizon fetches.
func (w *flow) need(f *Fetch, size model.Bytes, horizon int) streams.Need {
	w.mu.Lock()
	defer w.mu.Unlock()
	front := w.active[:min(len(w.active), horizon)]
	ahead, _ := slices.BinarySearchFunc(front, f, byRank)
	need := streams.Need{
		Size:  size,
		Ahead: missingBytes(front[:min(len(front), ahead+1)], size),
		Files: len(front),
		Bytes: missingBytes(front, size),
	}
	if demand := w.consumer.Demand(); demand.Rate > 0 {
		before := demand.Staged
		for _, earlier := range front[:ahead] {
			before += earlier.sizeOr(size)
		}
		need.Due = time.Duration(float64(before) / float64(demand.Rate) * float64(time.Second))
	}
	return need
}

// missingBytes sums what some fetches have yet to receive. Any of unknown size is taken to have the usual one.
func missingBytes(fetches []*Fetch, usual model.Bytes) (sum model.Bytes) {
	for _, f := range fetches {
		sum += max(1, f.sizeOr(usual)-model.Bytes(f.writtenBytes.Load()))
	}
	return sum
}

func (f *Fetch) sizeOr(usual model.Bytes) model.Bytes {
	if size := f.knownSize.Load(); size >= 0 {
		return model.Bytes(size)
	}
	return max(0, usual)
}

// LoginWorked says that an earlier process has fetched for the client. A server
// that refuses its login is then waited for, as it would have been by that process.
func (c *Client) LoginWorked() { c.consumer.LoginWorked() }

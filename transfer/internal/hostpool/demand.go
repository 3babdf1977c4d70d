package hostpool

import (
	"sync/atomic"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
)

// A Consumer is a dataset, or anything else that has a demand of its own on
// the hosts. Its zero value is ready to use, and its methods take no lock.
type Consumer struct {
	demand     atomic.Pointer[streams.Demand]
	urgentRank atomic.Uint64
	received   atomic.Int64
	// loginWorked says that an earlier process has fetched for the consumer.
	loginWorked atomic.Bool
}

// SetDemand says what the consumer's jobs need, which sets the number of streams.
func (c *Consumer) SetDemand(d streams.Demand) { c.demand.Store(&d) }

// Demand is what SetDemand was last given.
func (c *Consumer) Demand() streams.Demand {
	if d := c.demand.Load(); d != nil {
		return *d
	}
	return streams.Demand{}
}

// SetUrgent says that slots are waiting for the claims up to some rank.
func (c *Consumer) SetUrgent(rank uint64) { c.urgentRank.Store(rank) }

// Received is how many bytes the consumer has had so far.
func (c *Consumer) Received() model.Bytes { return model.Bytes(c.received.Load()) }

// A supply is what one host does for one consumer.
type supply struct {
	downloads, uploads int         // claims
	queued             model.Bytes // waiting for a stream
	received           atomic.Int64
	// share is the part of the consumer's recent bytes that came from this host.
	share float64
	// These are the two counts of bytes at the last sample.
	sampledHere, sampledInAll int64
}

func (h *host) supplyFor(c *Consumer) *supply {
	s := h.consumers[c]
	if s == nil {
		s = &supply{share: 1, sampledInAll: c.received.Load()}
		h.consumers[c] = s
	}
	return s
}

func (s *supply) add(r Request, n int) {
	if r.Upload {
		s.uploads += n
	} else {
		s.downloads += n
	}
}

func (s *supply) updateShare(c *Consumer) {
	here, inAll := s.received.Load(), c.received.Load()
	if inAll > s.sampledInAll {
		share := min(1, float64(here-s.sampledHere)/float64(inAll-s.sampledInAll))
		s.share += (share - s.share) / 4
	}
	s.sampledHere, s.sampledInAll = here, inAll
}

// sample gathers what the controller needs to know.
func (h *host) sample(now time.Time) streams.Sample {
	waits := h.pool.throttle.waits.Load() + h.accountRate.waits.Load()
	sample := streams.Sample{
		Time:          now,
		Bytes:         model.Bytes(h.received.Load() + h.sent.Load()),
		StreamSeconds: h.streamSeconds,
		Requests:      h.requests,
		FileBytes:     h.fileBytes,
		Busy:          len(h.leases) - h.parked,
		Backlog:       h.unserved > 0,
		Throttled:     waits != h.throttleWaits,
		CostlyRanges:  h.capabilities.CostlyRanges,
		Downtime:      h.health.downtime.share(),
	}
	h.throttleWaits = waits
	for consumer, s := range h.consumers {
		s.updateShare(consumer)
		demand := consumer.Demand()
		if s.downloads > 0 || demand.Rate > 0 {
			sample.Add(demand, s.share, s.queued)
		}
		if s.uploads > 0 { // Their tasks hold space until they end.
			sample.Unbounded = true
		}
	}
	return sample
}

// Forget drops what the pool holds for a consumer that has gone, with any secrets that only it used.
func (p *Pool) Forget(c *Consumer) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, h := range p.hosts {
		if h.consumers[c] == nil {
			continue
		}
		delete(h.consumers, c)
		if len(h.consumers) == 0 {
			h.health.awaited = nil
		}
		p.noteUse(h)
	}
}

// holdsOrphanedSecret says whether the host is reached with a password or a header whose owners have all gone.
func (h *host) holdsOrphanedSecret() bool {
	_, hasPassword := h.target.URL.User.Password()
	return len(h.consumers) == 0 && (hasPassword || len(h.target.Headers) > 0)
}

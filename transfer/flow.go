package transfer

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
)

// A Flow is what the pool has done for one dataset.
type Flow struct {
	Received model.Bytes // so far
	Streams  int
	// Lead is the mean time from a file's first request to its last byte.
	Lead    time.Duration
	Origins []string
}

type flow struct {
	Flow
	appetite streams.Appetite
	active   []*Fetch // in order of rank
}

func (p *Pool) flow(id model.DatasetID) *flow {
	if p.datasets[id] == nil {
		p.datasets[id] = &flow{}
	}
	return p.datasets[id]
}

// SetAppetite says what a dataset's jobs need, which sets the number of streams.
func (p *Pool) SetAppetite(id model.DatasetID, a streams.Appetite) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.flow(id).appetite = a
}

// Flow returns what the pool has done for a dataset.
func (p *Pool) Flow(id model.DatasetID) Flow {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.flow(id).Flow
}

// Forget drops the record of a dataset that has been removed.
func (p *Pool) Forget(id model.DatasetID) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.datasets, id)
}

// urgency is how many bytes idle or soon idle slots are waiting for, if f's are among them.
func (w *flow) urgency(f *Fetch) model.Bytes {
	urgent := w.active[:min(len(w.active), w.appetite.Short)]
	if len(urgent) == 0 || byRank(f, urgent[len(urgent)-1]) > 0 {
		return 0
	}
	return bytesOf(urgent, f)
}

// outlook says how soon the jobs will want f, and what else is on order. Until their rate is known, they want it now.
func (w *flow) outlook(f *Fetch, most int) (due time.Duration, ordered streams.Orders) {
	front := w.active[:min(len(w.active), most)]
	if ahead, _ := slices.BinarySearchFunc(front, f, byRank); w.appetite.Rate > 0 {
		due = time.Duration(float64(w.appetite.Staged+bytesOf(front[:ahead], f)) / float64(w.appetite.Rate) * float64(time.Second))
	}
	return due, streams.Orders{Files: len(front), Bytes: bytesOf(front, f)}
}

// bytesOf sums the sizes of some files. Any that is unknown is taken to be that of like.
func bytesOf(fetches []*Fetch, like *Fetch) (sum model.Bytes) {
	for _, f := range fetches {
		if f.size < 0 {
			f = like
		}
		sum += max(1, f.size)
	}
	return sum
}

func (w *flow) noteOrigin(origin string) {
	if !slices.Contains(w.Origins, origin) {
		w.Origins = append(slices.Clip(w.Origins), origin) // snapshots keep the old array
	}
}

// Hosts returns the state of every host that has been used, in order of origin.
func (p *Pool) Hosts() []model.HostStatus {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	all := make([]model.HostStatus, 0, len(p.hosts))
	for _, h := range p.hosts {
		h.clock(now)
		all = append(all, model.HostStatus{
			Origin: h.origin, Owner: h.account, Streams: h.busy + len(h.idle), Busy: h.busy,
			Allowed: h.control.Allowed(), Trouble: h.health.trouble(now),
			Received: h.received, BusySeconds: h.busySeconds, StreamRate: h.control.PerStream(),
		})
	}
	slices.SortFunc(all, func(a, b model.HostStatus) int {
		return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Owner, b.Owner))
	})
	return all
}

// insertByRank and removeByRank keep a slice of fetches in the order that they are needed.
func insertByRank(fetches []*Fetch, f *Fetch) []*Fetch {
	i, _ := slices.BinarySearchFunc(fetches, f, byRank)
	return slices.Insert(fetches, i, f)
}

func removeByRank(fetches []*Fetch, f *Fetch) []*Fetch {
	i, _ := slices.BinarySearchFunc(fetches, f, byRank)
	if i == 0 { // the usual case, which must not move the rest
		fetches[0] = nil
		return fetches[1:]
	}
	return slices.Delete(fetches, i, i+1)
}

func byRank(a, b *Fetch) int {
	return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.File.ID, b.File.ID))
}

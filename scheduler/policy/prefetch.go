package policy

import "github.com/sluice/sluice/model"

// A pass over a tar archive meets each member once, and cannot go on until the member is fetched or given up.
// Most members are ordered by their tasks. But a task of several files exists only once the last of them has
// been listed, so the earlier ones are fetched as spares: they count against the budget, and anyone may evict them.

// A PrefetchResult says what has become of a file that was offered to Prefetch.
type PrefetchResult int

const (
	// Prefetching says that the next Step orders the file.
	Prefetching PrefetchResult = iota
	// PrefetchLater says that there will be room once some tasks or deletions have ended.
	PrefetchLater
	// NotPrefetched says that the file is staged already, or that no wait would make room for it.
	NotPrefetched
)

// Hungry says whether a job has admitted every task that it has been given, and would take more.
func (s *Site) Hungry(id model.JobID) bool {
	j := s.job(id)
	return !j.paused && !j.stopped && !s.draining && len(j.queue) == 0
}

// Prefetch offers a file of known size that none of a hungry job's tasks needs yet.
func (s *Site) Prefetch(id model.JobID, spec model.File) PrefetchResult {
	j, d := s.job(id), s.dataset(spec.Dataset)
	if f := s.files[spec.ID]; f != nil && f.state != absent {
		return NotPrefetched
	}
	room := min(s.disk.free(), d.account.free())
	if d.pinned.Upper > 0 {
		room = min(room, d.pinned.Upper-d.held)
	}
	if s.blocker != nil {
		room = min(room, 0) // The space that comes free is for that task.
	}
	short := s.Footprint(spec.Size) - room
	if short > 0 || s.spares >= s.bounds.spareFiles {
		return s.makeRoomToPrefetch(j.useOf(d.ID), max(short, 1))
	}
	f := s.know(&spec, d)
	s.reserve(f, fetching, f.size)
	f.rank = j.nextRank
	f.orderedAt = s.now
	s.decide(Decision{Action: Fetch, File: f.spec, Bytes: f.allowed, Rank: f.rank, Why: Passing})
	return Prefetching
}

// makeRoomToPrefetch evicts the oldest spares that no task has asked for, since a group that is still
// open has the latest files. A job with work under way gives up only the spares that its tasks have gone past.
func (s *Site) makeRoomToPrefetch(use *jobDataset, short model.Bytes) PrefetchResult {
	d, isWorking := use.dataset, use.job.loaded > 0
	if d.freeing > 0 {
		return PrefetchLater
	}
	var victims []*file
	for e := d.spares.Front(); e != nil && short > 0; e = e.Next() {
		f := e.Value.(*file)
		if isWorking && f.spec.Position > use.reached {
			break
		}
		if f.users == 0 {
			victims = append(victims, f)
			short -= f.held
		}
	}
	switch {
	case short <= 0:
		for _, f := range victims {
			s.discard(f, Evicted)
		}
		return PrefetchLater
	case isWorking:
		return PrefetchLater
	}
	return NotPrefetched
}

// HasDecided says whether the next Step has decisions that were made since the last.
func (s *Site) HasDecided() bool { return len(s.plan) > 0 }

package policy

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// A host is slow if a job's slots stand idle while a file has been on order from it for this long.
	slowAfter = 2 * time.Second
	// Tasks are worth taking out of turn only from hosts that are this many times faster.
	fasterBy = 4
	// hostCheckInterval is how often the site looks for slow hosts.
	hostCheckInterval = 250 * time.Millisecond
)

// A host is a server, or a set of mirrors, from which known files come.
type host struct {
	name     string // as model.OriginsOf gives it
	files    int
	fetching int
	arrived  uint64        // the highest rank that has come from it
	lastTook time.Duration // from order to answer, for its latest file

	// downFor has the datasets that cannot reach it. They need not all have the same credentials.
	downFor map[*dataset]bool
	waiting []*job // the jobs that have a hostWait for it
}

func (s *Site) host(name string) *host {
	h := s.hosts[name]
	if h == nil {
		h = &host{name: name, arrived: s.latestRank}
		s.hosts[name] = h
	}
	return h
}

// setHost moves a file to another host, or with nil to none.
func (s *Site) setHost(f *file, h *host) {
	old := f.host
	f.host = h
	if h != nil {
		h.files++
	}
	if old != nil {
		old.files--
		s.forgetIfUnused(old)
	}
}

func (s *Site) forgetIfUnused(h *host) {
	if h.files == 0 && len(h.downFor) == 0 && len(h.waiting) == 0 {
		delete(s.hosts, h.name)
	}
}

// Unreachable says that a fetch gave up because a host that used to work is in trouble.
// Its tasks hold no space until Reachable is called for the origins of the file.
// If the fetch is resumable, what it has written stays until that space is needed.
func (s *Site) Unreachable(id model.FileID, resumable bool) {
	f := s.inFlight(id)
	if f == nil {
		return
	}
	if f.host.downFor == nil {
		f.host.downFor = map[*dataset]bool{}
	}
	f.host.downFor[f.dataset] = true
	if resumable && f.exact {
		s.growing = without(s.growing, f)
		s.giveUp(f, partial)
	} else {
		s.spoil(f)
	}
}

// Reachable says that it is worth ordering again the files with these origins, as model.OriginsOf gives them.
func (s *Site) Reachable(origins string) {
	h := s.hosts[origins]
	if h == nil {
		return
	}
	h.downFor = nil
	for _, j := range slices.Clone(h.waiting) {
		// A job that has other work risks only one task until the host has sent something.
		wait := j.parking.waits[h]
		wait.maxFetches = 1
		wait.onTrial = true
		if j.Ordered || !j.hasTasksBesides(h) {
			wait.maxFetches = 0
		}
		s.unpark(j, h)
	}
	s.forgetIfUnused(h)
}

// hostAnswered notes that a fetch has ended with the file, or with a final refusal.
func (s *Site) hostAnswered(f *file) {
	h := f.host
	h.arrived = max(h.arrived, f.rank)
	h.lastTook = s.now.Sub(f.orderedAt)
	s.latestRank = max(s.latestRank, f.rank)
	if len(h.waiting) == 0 {
		return
	}
	for _, j := range slices.Clone(h.waiting) {
		wait := j.parking.waits[h]
		if wait == nil {
			continue // an earlier turn of this loop has ended it
		}
		if wait.maxFetches > 0 && (wait.onTrial || h.lastTook < slowAfter) {
			wait.maxFetches = 0
			s.unpark(j, h)
		}
		if wait.skipped && len(wait.parked) == 0 {
			s.reloadSkipped(j)
		}
	}
}

// fetchEnded gives the turn of a fetch that has ended, however it has, to a task that waits for one.
func (s *Site) fetchEnded(h *host) {
	h.fetching--
	for _, j := range h.waiting {
		if h.fetching < j.parking.waits[h].maxFetches {
			s.touch(j)
		}
	}
}

// checkHosts keeps a slow host from holding all of a job's stock while tasks on other hosts could run.
// Hosts that are plainly in trouble are reported through Unreachable, but only the site can see this.
func (s *Site) checkHosts() {
	if s.now.Before(s.hostsDueAt) {
		return
	}
	s.hostsDueAt = s.now.Add(hostCheckInterval)
	for _, j := range s.jobs {
		s.liftIdleLimits(j)
		j.parking.searching = false
		slow, waited := s.slowHostOf(j)
		if slow == nil {
			continue
		}
		if len(s.hosts) > 1 && slices.ContainsFunc(j.queue, func(t *task) bool { return t.comesSoonerThan(slow, waited) }) {
			s.limitHost(j, slow)
		} else {
			j.parking.searching = true
		}
		s.touch(j)
	}
}

// slowHostOf returns the host, if any, that has long kept a job's slots idle and has not been limited for it.
func (s *Site) slowHostOf(j *job) (slow *host, waited time.Duration) {
	if j.Ordered || j.starving == 0 || len(j.ready) > 0 {
		return nil, 0
	}
	for _, t := range j.unstarted {
		i := slices.IndexFunc(t.files, func(f *file) bool { return f.state == fetching && !j.limits(f.host) })
		if i < 0 {
			continue
		}
		f := t.files[i]
		waited = s.now.Sub(f.orderedAt)
		if waited >= slowAfter {
			return f.host, waited
		}
		break
	}
	return nil, 0
}

// comesSoonerThan says whether a task's files are likely to take much less time than a slow host has.
func (t *task) comesSoonerThan(slow *host, waited time.Duration) bool {
	return !slices.ContainsFunc(t.files, func(f *file) bool {
		h := f.host
		return f.state != present && (h == slow || h.downFor[f.dataset] || h.lastTook*fasterBy > waited)
	})
}

// limitHost takes back the younger half of a job's tasks that wait for a host, and keeps the job to the rest.
// Their fetches go on as spares, unless the space is needed.
func (s *Site) limitHost(j *job, h *host) {
	waiting := slices.DeleteFunc(slices.Clone(j.unstarted), func(t *task) bool { return !t.waitsFor(h) })
	kept := max(1, len(waiting)/2)
	wait := s.waitFor(j, h)
	wait.maxFetches = max(1, h.fetching*kept/len(waiting))
	wait.onTrial = false
	for _, t := range waiting[kept:] {
		s.requeue(t)
	}
}

// liftIdleLimits lets a job use its slow hosts freely again, once it has nothing else to do.
func (s *Site) liftIdleLimits(j *job) {
	if len(j.parking.waits) == 0 || !j.allLoaded && s.mayLookPastParked(j) && j.starving == 0 {
		return
	}
	for _, h := range slices.Collect(maps.Keys(j.parking.waits)) {
		if j.limits(h) && !j.hasTasksBesides(h) {
			j.parking.waits[h].maxFetches = 0
			s.unpark(j, h)
		}
	}
}

func (t *task) waitsFor(h *host) bool {
	return slices.ContainsFunc(t.files, func(f *file) bool { return f.host == h && f.state != present })
}

// hasTasksBesides says whether the job has tasks to start that have nothing to do with a host.
func (j *job) hasTasksBesides(h *host) bool {
	independent := func(t *task) bool {
		return !slices.ContainsFunc(t.files, func(f *file) bool { return f.host == h && !f.dataset.Resident })
	}
	return slices.ContainsFunc(j.unstarted, independent) || slices.ContainsFunc(j.queue, independent)
}

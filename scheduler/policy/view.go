package policy

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// A SiteView is the site's totals.
type SiteView struct {
	Budget, Used, Peak model.Bytes
	Slots, Busy        int
}

// View returns the site's totals.
func (s *Site) View() SiteView {
	return SiteView{Budget: s.budget, Used: s.used(), Peak: s.peak, Slots: s.slots, Busy: s.busy}
}

// StagedWhole is the space of the copies that have arrived whole and that admitted tasks hold.
func (s *Site) StagedWhole() (total model.Bytes) {
	for _, d := range s.datasets {
		total += d.waiting + d.inUse
	}
	return total
}

// A DatasetView is one dataset's stock.
type DatasetView struct {
	Stock, Waiting, InUse model.Bytes
	Limits                model.Limits
	Filling               bool
	// FileSize is the mean stock of its recent files.
	FileSize model.Bytes
}

// ViewDataset returns one dataset's stock.
func (s *Site) ViewDataset(id model.DatasetID) DatasetView {
	d := s.dataset(id)
	return DatasetView{
		Stock:    d.held,
		Waiting:  d.waiting,
		InUse:    d.inUse,
		Limits:   d.limits(),
		FileSize: s.Footprint(d.meanSize()),
		Filling: slices.ContainsFunc(d.users, func(use *jobDataset) bool {
			return use.filling && len(use.job.queue) > 0 && !use.job.paused
		}),
	}
}

// A JobView is where one job's tasks are.
type JobView struct {
	Slots                    int     // how many it could run at once just now
	Share                    float64 // how many of those it can expect to, beside the other jobs
	Running, Ready, Fetching int
	Parked                   int           // set aside because of their hosts
	Starved                  time.Duration // slot time that stood idle for want of data
	Waits                    Reason        // empty if all its slots are busy
}

// ViewJob returns where one job's tasks are.
func (s *Site) ViewJob(id model.JobID) JobView {
	j := s.job(id)
	return JobView{
		Slots:    s.width(j),
		Share:    s.slotShare(j),
		Running:  len(j.started),
		Ready:    len(j.ready),
		Fetching: len(j.unstarted) - len(j.ready),
		Parked:   j.parking.tasks,
		Starved:  j.starved,
		Waits:    s.waits(j),
	}
}

// A HostWait is a host for which a job has set tasks aside.
type HostWait struct {
	// Origins names it, as model.OriginsOf does.
	Origins string
	// Slow says that it still sends files. Otherwise it is in trouble.
	Slow bool
}

// HostWaits returns the hosts for which a job has set tasks aside, in order of name.
func (s *Site) HostWaits(id model.JobID) (waits []HostWait) {
	for h, wait := range s.job(id).parking.waits {
		if len(wait.parked) > 0 {
			slow := wait.maxFetches > 0 && !wait.onTrial && len(h.downFor) == 0
			waits = append(waits, HostWait{Origins: h.name, Slow: slow})
		}
	}
	slices.SortFunc(waits, func(a, b HostWait) int { return cmp.Compare(a.Origins, b.Origins) })
	return waits
}

// slotShare is a job's part of its account's due, or more while others leave theirs unused.
func (s *Site) slotShare(j *job) float64 {
	width := float64(s.width(j))
	if !j.Pooled {
		return width
	}
	var due float64
	if a := j.account; !j.paused && !j.stopped {
		accountsDue := min(float64(s.slots*a.weight)/float64(s.slotWeights), float64(s.slotsFor(a)))
		due = accountsDue * float64(j.Weight) / float64(a.pooledWeights)
	}
	return min(width, max(float64(j.running), due))
}

func (s *Site) waits(j *job) Reason {
	front := j.front()
	switch {
	case j.paused || j.stopped || s.draining:
		return ""
	case front == nil && j.parking.tasks+j.window.waiting() == 0 && j.allLoaded:
		return LastRunning
	case j.diskFull:
		return NoDisk
	case j.scratch.slots < s.slotCap(j) && len(j.started) >= max(1, j.scratch.slots):
		return NoScratch
	case j.OnDemand && s.openSlots(j) == 0:
		return s.waitsWithNoOffer(j)
	case j.Pooled && j.account.running >= s.slotsFor(j.account) && s.busy < s.slots:
		return NoOwnSlot
	case j.running >= s.width(j):
		return ""
	case s.openSlots(j) == 0:
		return NoSlot
	case j.waits == NoSpace && s.disk.cap < s.budget:
		return NoDisk
	case front != nil && !front.notBefore.IsZero():
		return RetryLater
	case len(j.unstarted) > len(j.ready):
		return NoData
	case j.waits != "":
		return j.waits
	case j.parking.tasks > 0:
		return NoHost
	case j.window.waiting() > 0:
		return NoRecall
	case front != nil:
		return NoSpace
	}
	return NoTasks
}

// waitsWithNoOffer says why an OnDemand job starts nothing while no worker is asking.
// A worker that has just given up its wait must not be told that workers are what is lacking.
func (s *Site) waitsWithNoOffer(j *job) Reason {
	next := j.queue.first()
	if next == nil || len(j.unstarted) > 0 {
		return NoWorker
	}
	var more model.Bytes
	for _, f := range next.files {
		if f.inUse == 0 || !f.isPaidBy(j.account) {
			more += s.Footprint(f.likelySize())
		}
	}
	switch {
	case j.account.inUse+more > j.account.cap:
		return NoQuota
	case s.disk.inUse+more > s.budget:
		return NoSpace
	}
	return NoWorker
}

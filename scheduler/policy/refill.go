package policy

import (
	"cmp"
	"math"
	"slices"

	"github.com/sluice/sluice/model"
)

const (
	// coldRounds is how many rounds of tasks a job holds before any rate is known: those that run, and the next.
	coldRounds = 2
	// The further away its server is, the more a hungry job would use while files travel. So it may also
	// hold a third round, or coldTasks to keep a host's first streams busy, if they are small. What counts as
	// small grows at coldRate with the wait for the first task, between minColdStock and maxColdStock.
	coldTasks, coldRate        = 16, 40e6
	minColdStock, maxColdStock = 4 << 20, 48 << 20

	// maxFetchingFiles bounds a job's files on order, each of which takes several times the memory of a staged one.
	maxFetchingFiles = 8192
	// A job may hold coverFactor times the usual number of files, if its cover takes that many.
	coverFactor = 32
)

// refilling says whether the limits call for another task now. They apply to
// each job's own stock, so that one job on a dataset never takes it from another.
func (s *Site) refilling(t *task) bool {
	j := t.job
	if j.scratch.crowdsOutStock {
		return false
	}
	round := max(1, s.width(j))
	if len(j.unstarted) >= round && !s.memoryAllowsMore(j) {
		return false
	}
	wanted := false
	for _, use := range j.datasets {
		d := use.dataset
		if d.Resident || !slices.ContainsFunc(t.files, func(f *file) bool { return f.dataset == d }) {
			continue
		}
		stock := use.claimed + s.unclaimed(t, d)
		limits := d.limits()
		switch {
		case d.cold():
			if !s.coldAllows(use, stock) {
				return false
			}
			wanted = true
		case stock > limits.Upper:
			j.stopFilling()
			return false
		case stock+d.freeing > limits.Upper: // until those deletions end
			return false
		default:
			use.filling = use.filling || use.claimed < limits.Lower
			// One dataset of a join that runs low draws the others along, up to their upper limits.
			wanted = wanted || use.filling
		}
	}
	return wanted
}

// memoryAllowsMore says whether a job that has unstarted tasks holds few enough files to admit another.
func (s *Site) memoryAllowsMore(j *job) bool {
	usual := s.perJob(s.bounds.admittedFiles)
	fetchingTasks := len(j.unstarted) - len(j.ready)
	fetchingFiles := j.admittedFiles * fetchingTasks / len(j.unstarted)
	switch {
	case fetchingFiles >= min(usual, maxFetchingFiles):
		return false
	case j.admittedFiles < usual:
		return true
	}
	lacksCover := slices.ContainsFunc(j.datasets, func(use *jobDataset) bool {
		return !use.dataset.Resident && use.claimed < use.dataset.limits().Lower
	})
	return lacksCover && j.admittedFiles < coverFactor*usual
}

// coldAllows says whether a job whose rate is not known yet may admit a task that brings it to that stock.
// A round is the slots that the job can expect, or each of a thousand jobs would stock for the whole site.
func (s *Site) coldAllows(use *jobDataset, stock model.Bytes) bool {
	j, d := use.job, use.dataset
	round := max(1, int(math.Ceil(s.slotShare(j))))
	firstStreams := coldTasks * round / max(1, s.width(j))
	if j.admitted() < coldRounds*round {
		return true
	}
	forDistance := model.Bytes(coldRate * j.firstWait.Seconds())
	allowance := min(max(minColdStock, forDistance), maxColdStock, cmp.Or(d.pinned.Upper, unlimited))
	return d.sized > 0 && j.admitted() < max(firstStreams, (coldRounds+1)*round) && stock <= allowance
}

// unclaimed is about what t would add to its job's stock of a dataset.
func (s *Site) unclaimed(t *task, d *dataset) (total model.Bytes) {
	share := s.windowShare(t)
	for _, f := range t.files {
		switch {
		case f.dataset != d || f.claimOf(t.job) >= 0:
		case f.isWindow():
			total += s.Footprint(s.openingWindow(f, share))
		default:
			total += s.Footprint(f.likelySize())
		}
	}
	return total
}

func (j *job) stopFilling() {
	for _, use := range j.datasets {
		use.filling = false
	}
}

package scheduler

import (
	"cmp"
	"regexp"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

// room follows how much of the budget the disk can really take. Free space can
// be read, but a quota shows only when a write fails, so a ceiling is set then
// and lifted step by step.
type room struct {
	now      model.Bytes
	squeezed bool
	ceiling  model.Bytes
	liftAt   time.Time
	hold     time.Duration
}

const shortestSqueeze, longestSqueeze = time.Second, 30 * time.Second

func (e *Engine) measureRoom(now time.Time) {
	r, budget := &e.room, e.config.Budget
	r.now = budget
	if disk, err := cleanup.DiskAt(e.config.Dir); err == nil {
		// This takes all that is reserved to be written already, and so errs toward a failed write.
		r.now = min(budget, max(0, e.policy.View().Used+disk.Free-disk.Margin()))
	}
	if r.squeezed && now.After(r.liftAt) {
		r.ceiling = 2*r.ceiling + 1<<20
		if r.ceiling >= budget {
			r.squeezed = false
		}
	}
	if r.squeezed {
		r.now = min(r.now, r.ceiling)
	}
	e.policy.SetRoom(r.now)
}

// squeeze answers a write that found no space, by holding to what has been staged whole.
func (e *Engine) squeeze(now time.Time) {
	r := &e.room
	if r.squeezed && now.Before(r.liftAt) {
		return // the writes that were under way all fail together
	}
	if now.Sub(r.liftAt) > 2*longestSqueeze {
		r.hold = 0
	}
	r.squeezed, r.ceiling, r.hold = true, 0, min(longestSqueeze, max(shortestSqueeze, 2*r.hold))
	r.liftAt = now.Add(r.hold)
	for id := range e.datasetOf {
		view := e.policy.ViewDataset(id)
		r.ceiling += view.Waiting + view.InUse
	}
	e.measureRoom(now)
}

// A spaceBlame says how far a task's failure can be put down to a lack of space.
type spaceBlame int

const (
	notSpace      spaceBlame = iota
	saidSo                   // the command complained, but there is space now
	outputsFull              // and its working directory still has none
	stagingIsFull            // whatever it said
)

const (
	// A task that failed for want of space rests this long, at no cost to its retries.
	fullDiskRest = 2 * time.Second
	// A complaint alone is believed this often: the task may fill the disk itself, every time.
	mostDoubts = 3
)

var spaceComplaint = regexp.MustCompile(`(?i)no space left on device|dis[ck] quota exceeded`)

// blameSpace runs beside the loop.
func (e *Engine) blameSpace(a *attempt, outcome executor.Outcome) spaceBlame {
	switch dir := cmp.Or(a.work.WorkDir, "."); {
	case cleanup.Full(e.area.Dir()):
		return stagingIsFull
	case !spaceComplaint.Match(outcome.Log) && !spaceComplaint.MatchString(outcome.Cause):
		return notSpace
	case cleanup.Full(dir):
		return outputsFull
	}
	return saidSo
}

// excuse says whether a failed attempt is to be made again at no cost.
func (e *Engine) excuse(a *attempt, blame spaceBlame, now time.Time) bool {
	w, number := a.work, a.Task.Number
	switch blame {
	case stagingIsFull:
		e.squeeze(now)
		fallthrough
	case outputsFull:
		w.fullUntil = now.Add(2 * fullDiskRest)
		return true
	case saidSo:
		if w.doubts[number]++; w.doubts[number] <= mostDoubts {
			return true
		}
	case notSpace:
	}
	delete(w.doubts, number)
	return false
}

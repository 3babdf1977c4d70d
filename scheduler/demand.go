package scheduler

import (
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/sensors"
)

// appetiteTick is how often the hosts are told what the jobs need, while files are on order.
const appetiteTick = 50 * time.Millisecond

// A use is what one busy slot of a job takes from one dataset.
type use struct {
	work *work
	// Stock counts whole blocks and folders; the network carries only bytes.
	bytes, stock sensors.Meter
	files        int // in the last task
}

// measure records what an attempt that has ended consumed.
func (e *Engine) measure(a *attempt, now time.Time) {
	w, busy := a.work, a.vacated.Sub(a.began)
	w.busy, w.brief = w.busy+busy, busy < briefTask
	for _, d := range w.datasets {
		var bytes, stock model.Bytes
		u, files := d.uses[w.ID], 0
		for _, in := range a.inputs {
			if in.dataset == d {
				bytes, stock, files = bytes+in.size, stock+e.policy.Footprint(in.size), files+1
			}
		}
		w.consumed += bytes
		if a.Resumed {
			continue // most of its time passed unseen
		}
		if u.stock.Rate() == 0 && stock > 0 {
			nudge(e.firstRate)
		}
		u.files = files
		u.bytes.Add(now, bytes, busy)
		u.stock.Add(now, stock, busy)
	}
}

// A demand is what all the running jobs ask of one dataset.
type demand struct {
	bytes, stock model.Rate
	slots        float64
	taskSize     model.Bytes
	short, idle  int
}

func (w *work) consuming() bool { return w.State == model.JobRunning && w.verdict == "" && !w.retiring }

func (e *Engine) demandOn(d *dataset) (sum demand) {
	for _, u := range d.uses {
		w := u.work
		if !w.consuming() {
			continue
		}
		view := e.policy.ViewJob(w.ID)
		slots := view.Share
		sum.slots += slots
		sum.bytes += u.bytes.Rate() * model.Rate(slots)
		sum.stock += u.stock.Rate() * model.Rate(slots)
		sum.taskSize = max(sum.taskSize, u.stock.Mean())
		if view.Waits == policy.NoData {
			idle := min(view.Fetching, max(0, view.Slots-view.Running)) // an offer may shrink below what runs
			sum.idle += idle
			sum.short += idle * max(1, u.files)
		} else if view.Ready == 0 && view.Fetching > 0 {
			sum.short += max(1, u.files)
		}
	}
	return sum
}

// feedHosts keeps the pool's idea of each dataset's needs fresh, and does so
// ahead of the first orders in plan, so that those are split if slots wait.
func (e *Engine) feedHosts(now time.Time, plan []policy.Decision) {
	feed := func(d *dataset) {
		need, view := e.demandOn(d), e.policy.ViewDataset(d.ID)
		a := streams.Appetite{Rate: need.bytes, Short: need.short, Idle: need.idle}
		if need.stock > 0 {
			inBytes := float64(need.bytes / need.stock)
			a.Staged = model.Bytes(inBytes * float64(view.Waiting))
			a.Surplus = model.Bytes(inBytes * float64(max(0, view.Stock-view.Limits.Lower)))
		}
		d.fedAt = now
		e.pool.SetAppetite(d.ID, a)
	}
	for _, decision := range plan {
		if decision.Action == policy.Fetch && decision.Why == policy.IdleSlot {
			if d := e.datasetOf[decision.File.Dataset]; d.fedAt != now {
				feed(d)
			}
		}
	}
	if now.Sub(e.fedAt) >= appetiteTick {
		e.fedAt = now
		for _, d := range e.datasetOf {
			if len(d.uses) > 0 {
				feed(d)
			}
		}
	}
}

// steer lets the tuner move the limits, once a second and as soon as a first rate is known.
func (e *Engine) steer() {
	tick := time.NewTicker(time.Second)
	defer tick.Stop()
	for {
		select {
		case <-e.ctx.Done():
			return
		case <-tick.C:
		case <-e.firstRate:
		}
		proposals := e.tuner.Steer(e.ctx, e.Status())
		if len(proposals) == 0 {
			continue
		}
		e.post(func() {
			for _, p := range proposals {
				if d := e.datasetOf[p.Dataset]; d != nil {
					d.limitsReason = p.Reason
					e.policy.Tune(p.Dataset, p.Limits)
				}
			}
		})
	}
}

package scheduler

import (
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/internal/demand"
	"github.com/sluice/sluice/scheduler/policy"
)

const (
	// demandInterval is how often the hosts are told what the jobs need, while files are on order.
	demandInterval = 50 * time.Millisecond
	// These space the work out on a site with very many datasets, or with very many jobs on one.
	demandGapPerDataset, demandGapPerJob = 500 * time.Microsecond, 20 * time.Microsecond
)

// A demandPublisher tells the transfer pool how fast each dataset's files are needed.
type demandPublisher struct {
	policy      *policy.Site
	datasets    *Datasets
	publishedAt time.Time
	// steerNow is signalled when the tuner should not wait for its tick, as when a first rate is known.
	steerNow chan struct{}
}

func newDemandPublisher(site *policy.Site, datasets *Datasets) *demandPublisher {
	return &demandPublisher{policy: site, datasets: datasets, steerNow: make(chan struct{}, 1)}
}

// total sums up what the running jobs ask of a dataset.
func (p *demandPublisher) total(d *dataset) (total demand.Total) {
	for id, u := range d.users {
		if u.run.phase == running && u.run.State == model.JobRunning && !u.run.isHeld() {
			total.Add(p.policy.ViewJob(id), &u.meter)
		}
	}
	return total
}

// publish comes before the fetches of a plan are ordered, so that those are split if slots wait for them.
func (p *demandPublisher) publish(now time.Time, plan []policy.Decision) {
	for _, decision := range plan {
		if decision.Action == policy.Fetch && decision.Why == policy.IdleSlot {
			p.publishOne(p.datasets.byID[decision.File.Dataset], now)
		}
	}
	if now.Sub(p.publishedAt) < max(demandInterval, time.Duration(len(p.datasets.byID))*demandGapPerDataset) {
		return
	}
	p.publishedAt = now
	for _, d := range p.datasets.byID {
		if len(d.users) > 0 {
			p.publishOne(d, now)
		}
	}
}

func (p *demandPublisher) publishOne(d *dataset, now time.Time) {
	if now.Sub(d.demandPublishedAt) < time.Duration(len(d.users))*demandGapPerJob {
		return
	}
	d.demandPublishedAt = now
	total := p.total(d)
	need := streams.Demand{Rate: total.Bytes, Short: total.Short, Idle: total.Idle}
	if total.Stock > 0 {
		view := p.policy.ViewDataset(d.ID)
		// More goes through a window than it holds.
		bytesPerStock := min(1, float64(total.Bytes/total.Stock))
		need.Staged = model.Bytes(bytesPerStock * float64(view.Waiting))
		need.Surplus = model.Bytes(bytesPerStock * float64(max(0, view.Stock-view.Limits.Lower)))
	}
	d.client.SetDemand(need)
}

// withdraw says that no job needs a dataset any more.
func (p *demandPublisher) withdraw(d *dataset) { d.client.SetDemand(streams.Demand{}) }

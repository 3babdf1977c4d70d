// Package demand sums up what running jobs consume of a dataset. The engine
// and the simulator both use it, so that the tuner sees the same from each.
package demand

import (
	"cmp"
	"math"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/sensors"
)

// A Meter measures what one busy slot of a job takes from one dataset. The zero Meter is ready to use.
type Meter struct {
	bytes, stock sensors.Meter
	files        int // in the last task
}

// A Sample is what one attempt took from a dataset.
type Sample struct {
	Files int
	// Bytes is what the network carried. Stock counts whole blocks and folders, as the budget does.
	Bytes, Stock model.Bytes
	Busy         time.Duration
}

// Add records an attempt that ended now, and says whether it gave the meter its first rate.
func (m *Meter) Add(now time.Time, s Sample) (first bool) {
	first = m.stock.Rate() == 0 && s.Stock > 0
	m.files = s.Files
	m.bytes.Add(now, s.Bytes, s.Busy)
	m.stock.Add(now, s.Stock, s.Busy)
	return first
}

// A Total is what all the running jobs ask of one dataset.
type Total struct {
	Bytes, Stock model.Rate
	Slots        float64
	TaskSize     model.Bytes
	// Short counts the files that slots wait for, or soon will. Idle counts the slots that wait now.
	Short, Idle int
}

// Add counts one job in.
func (t *Total) Add(job policy.JobView, m *Meter) {
	t.Slots += job.Share
	t.Bytes += m.bytes.Rate() * model.Rate(job.Share)
	t.Stock += m.stock.Rate() * model.Rate(job.Share)
	t.TaskSize = max(t.TaskSize, m.stock.Mean())
	switch {
	case job.Waits == policy.NoData:
		// An executor may offer fewer slots than it has tasks running.
		idle := min(job.Fetching, max(0, job.Slots-job.Running))
		t.Idle += idle
		t.Short += idle * max(1, m.files)
	case job.Ready == 0 && job.Fetching > 0:
		t.Short += max(1, m.files)
	}
}

// Status returns the part of a dataset's status that comes of its stock and its demand.
func (t Total) Status(stock policy.DatasetView) model.DatasetStatus {
	return model.DatasetStatus{
		Stock:      stock.Stock,
		Waiting:    stock.Waiting,
		InUse:      stock.InUse,
		Filling:    stock.Filling,
		Limits:     stock.Limits,
		Demand:     t.Stock,
		ByteDemand: t.Bytes,
		Slots:      int(math.Ceil(t.Slots)),
		TaskSize:   cmp.Or(t.TaskSize, stock.FileSize),
	}
}

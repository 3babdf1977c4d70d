// Package tune steers a site's limits. It samples the site, forecasts demand,
// bandwidth, outages and free space, and has package inventory choose limits for them.
package tune

import (
	"context"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/history"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune/inventory"
	"github.com/sluice/sluice/sensors"
)

// Options say how to tune, and where.
type Options struct {
	Method Method
	// History keeps samples, dips and changes of limits for later runs. If it is nil, nothing is kept.
	History *history.History
	// Dir is on the disk that holds the stock. If it is empty, the machine is not sensed.
	Dir string
	// Virtual says that the clock is simulated. Steer then waits for its own searches.
	Virtual bool
}

const (
	// minSampleInterval keeps a Steer that comes between two ticks from taking a sample.
	minSampleInterval = 500 * time.Millisecond
	// A longer gap between samples means that Sluice was suspended, and says nothing about its hosts.
	maxSampleInterval = 10 * time.Second
)

// A Tuner steers one site. Steer and Close belong to one goroutine, and Status to any.
type Tuner struct {
	options  Options
	machine  *sensors.Machine
	series   *seriesSet
	links    *linkSet
	surveyor surveyor
	searcher searcher
	proposer proposer
	sampled  model.SiteStatus // the last snapshot that samples were taken from

	mu     sync.Mutex
	status model.TunerStatus
}

// New returns a tuner. It does no I/O.
func New(o Options) *Tuner {
	var machineSensors []sensors.Sensor
	if o.Dir != "" {
		machineSensors = sensors.Standard(o.Dir)
	}
	series, links := newSeriesSet(o.History), newLinkSet(o.History)
	return &Tuner{
		options:  o,
		machine:  sensors.NewMachine(machineSensors),
		series:   series,
		links:    links,
		surveyor: surveyor{series: series, links: links},
		searcher: searcher{wait: o.Virtual},
		status:   model.TunerStatus{Method: o.Method.String()},
	}
}

// Steer takes a snapshot of the site, about once a second, and returns the limits that should change.
// The snapshot's time must keep its monotonic reading, or setting the clock would distort the rates.
func (t *Tuner) Steer(ctx context.Context, status model.SiteStatus) []model.Proposal {
	batch := t.sample(ctx, status)

	site := t.surveyor.survey(ctx, status)
	formula := inventory.Solve(site.Problem)
	note := t.whyNoSearch(formula)
	var priorities inventory.Priorities
	if note == "" {
		priorities = t.searcher.prioritiesFor(site, formula, status.Time)
	}
	proposals := t.proposer.propose(site, formula, priorities)

	if h := t.options.History; h != nil {
		batch.LimitChanges = t.proposer.changes(status, proposals)
		h.Record(ctx, status.Time, batch)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.status.Note = note
	t.status.Search = t.searcher.report
	return proposals
}

// whyNoSearch returns the empty string if a search could improve on the closed form.
func (t *Tuner) whyNoSearch(formula *inventory.Formula) string {
	switch {
	case t.options.Method == Formula:
		return "the closed form was asked for"
	case len(formula.Datasets) == 0:
		return "no running job has a known rate"
	case formula.Regime == inventory.Ample:
		return "there is space for every dataset's cover, so there is nothing to search for"
	case !formula.Contested():
		return "the cover does not fit, and there is only one way to use all the space"
	case !formula.HasDips():
		return "no host has had an outage or a dip, so there is nothing to search for"
	}
	return ""
}

// sample gives the forecasters what has happened since the last sample, and returns what should be stored.
func (t *Tuner) sample(ctx context.Context, status model.SiteStatus) (batch history.Batch) {
	before := t.sampled
	if before.Time.IsZero() {
		t.sampled = status
		return batch
	}
	elapsed := status.Time.Sub(before.Time)
	if elapsed < minSampleInterval {
		return batch
	}
	t.sampled = status

	readings, failing := t.machine.Read(ctx, status.Time)
	hosts := sensors.HostActivities(before, status)
	batch.Samples = sensors.Samples(before, status, hosts, readings)
	t.series.observe(ctx, batch.Samples)
	t.series.forget(status.Datasets)
	if elapsed <= maxSampleInterval || t.options.Virtual {
		batch.Dips = t.links.observe(ctx, status.Datasets, hosts, elapsed.Seconds())
	}
	t.reportFailures(failing)
	return batch
}

// reportFailures shows the failing sensors in Status.
func (t *Tuner) reportFailures(failing []model.SensorFailure) {
	if h := t.options.History; h != nil {
		if failure := h.Failure(); failure != nil {
			failing = append(failing, *failure)
		}
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.status.Failing = failing
}

// Status says how the tuner is doing. Callers must not change what it points to.
func (t *Tuner) Status() model.TunerStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.status
}

// Close ends any search.
func (t *Tuner) Close() { t.searcher.stop() }

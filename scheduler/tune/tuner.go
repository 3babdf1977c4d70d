// Package tune steers a site's limits: it samples the site, forecasts demand,
// bandwidth and free space, and has package inventory choose limits for them.
package tune

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/eta"
	"github.com/sluice/sluice/internal/history"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune/inventory"
	"github.com/sluice/sluice/sensors"
	"github.com/sluice/sluice/store"
)

// A Method is a way of choosing limits. It can be a flag's value.
type Method string

// GA is the default.
const (
	GA      Method = "ga"
	Formula Method = "formula"
)

func (m Method) String() string { return string(cmp.Or(m, GA)) }

// Type is what help texts call a Method.
func (Method) Type() string { return "ga|formula" }

// Set accepts the name of a method.
func (m *Method) Set(name string) error {
	if Method(name) != GA && Method(name) != Formula {
		return fmt.Errorf("%q is not a tuner: choose ga or formula", name)
	}
	*m = Method(name)
	return nil
}

// UnmarshalText accepts what Set does.
func (m *Method) UnmarshalText(name []byte) error { return m.Set(string(name)) }

// Options say how to tune, and where.
type Options struct {
	Method  Method
	Store   *store.Store     // to be replaced by History
	History *history.History // if it is nil, nothing is kept
	Dir     string           // on the disk that holds the stock; if it is empty, the machine is not sensed
	Log     *slog.Logger
	// Virtual says that time stands still during Steer, which then waits for its own searches.
	Virtual bool
}

// shortestInterval keeps a Steer that comes between ticks from making a sample.
const shortestInterval = 500 * time.Millisecond

// A Tuner steers one site. Steer and Close belong to one goroutine, and the other methods to any.
type Tuner struct {
	Options
	machine  *sensors.Machine
	eta      *eta.Estimator
	outlook  *outlook
	searcher searcher
	sampled  model.SiteStatus // the last snapshot that samples were taken from
	proposed map[model.DatasetID]model.Limits

	mu     sync.Mutex
	status model.TunerStatus
}

// New returns a tuner, at once.
func New(o Options) *Tuner {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	if o.Store != nil {
		o.History = history.New(o.Store)
	}
	var standard []sensors.Sensor
	if o.Dir != "" {
		standard = sensors.Standard(o.Dir)
	}
	return &Tuner{
		Options: o, machine: sensors.NewMachine(standard), eta: eta.New(), outlook: newOutlook(o.History),
		status: model.TunerStatus{Method: o.Method.String()},
	}
}

// Steer takes a snapshot of the site, about once a second, and returns the limits that should change.
// The snapshot's time must keep its monotonic reading, or a clock that is set would distort the rates.
func (t *Tuner) Steer(ctx context.Context, status model.SiteStatus) []model.Proposal {
	t.outlook.now = status.Time
	t.sample(ctx, status)
	site := t.outlook.survey(ctx, status)
	formula := inventory.Solve(site.Problem)
	note := t.whyNoSearch(formula)
	var won winner
	if note == "" {
		won = t.searcher.winnerFor(site, formula, t.Virtual)
	}
	proposals := t.propose(site, formula, won)
	if t.Options.History != nil {
		var b history.Batch
		for _, p := range proposals {
			b.LimitChanges = append(b.LimitChanges, model.LimitChange{Time: status.Time, Dataset: p.Dataset, Limits: p.Limits, Reason: p.Reason})
		}
		t.Options.History.Record(ctx, status.Time, b)
	}

	t.mu.Lock()
	defer t.mu.Unlock()
	t.status.Note, t.status.Search = note, t.searcher.report
	return proposals
}

func (t *Tuner) whyNoSearch(formula *inventory.Formula) string {
	switch {
	case t.Method == Formula:
		return "the closed form was asked for"
	case len(formula.Needs) == 0:
		return "no running job has a known rate"
	case formula.Choices():
		return ""
	case formula.CoverFits():
		return "the pins and the cover leave nothing to choose"
	}
	return "the cover does not fit, and all the space is in use"
}

func (t *Tuner) sample(ctx context.Context, status model.SiteStatus) {
	first := t.sampled.Time.IsZero()
	if !first && status.Time.Sub(t.sampled.Time) < shortestInterval {
		return
	}
	var failing []model.SensorFailure
	if !first {
		var readings sensors.Readings
		readings, failing = t.machine.Read(ctx, status.Time)
		samples := sensors.Samples(t.sampled, status, readings)
		t.outlook.observe(ctx, samples)
		t.searcher.samples++
		if h := t.Options.History; h != nil {
			h.Record(ctx, status.Time, history.Batch{Samples: samples})
			if f := h.Failure(); f != nil {
				failing = append(failing, *f)
			}
		}
	}
	t.sampled = status

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, f := range failing {
		if !slices.ContainsFunc(t.status.Failing, func(known model.SensorFailure) bool { return known.Sensor == f.Sensor }) {
			t.Log.Warn("a sensor is failing; work goes on without it", "sensor", f.Sensor, "cause", f.Cause)
		}
	}
	t.status.Failing = failing
	t.eta.Observe(status)
}

// Status says how the tuner is doing. Callers must not change what it points to.
func (t *Tuner) Status() model.TunerStatus {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.status
}

// Close ends any search and saves the last samples. Losing those fails no run,
// so its only error is that the journal is damaged.
func (t *Tuner) Close() error {
	t.searcher.stop()
	if t.Store != nil {
		return t.Options.History.Close()
	}
	return nil
}

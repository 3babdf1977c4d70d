package scheduler

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/eta"
	"github.com/sluice/sluice/internal/history"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune"
)

// restPerItem is how long news for the tuner waits after a snapshot, for each job and dataset in it.
// A thousand new jobs would otherwise keep the loop taking snapshots, one for each job's first rate.
const restPerItem = 500 * time.Microsecond

// A Monitor takes a snapshot of the site every second. It feeds the tuner, the history,
// the forecasts of time left and the log of alarms from that. It is safe for concurrent use.
type Monitor struct {
	site    *services
	tuner   *tune.Tuner
	history *history.History
	eta     *eta.Estimator
	// idle takes a value only while no snapshot is on its way to the history.
	idle chan struct{}

	diskFull onset // belongs to the loop
}

func newMonitor(site *services) *Monitor {
	measurements := history.New(site.store)
	return &Monitor{
		site:    site,
		tuner:   tune.New(tune.Options{Method: site.config.Tuner, History: measurements, Dir: site.config.Dir}),
		history: measurements,
		eta:     eta.New(),
		idle:    make(chan struct{}),
	}
}

// close follows the end of run.
func (m *Monitor) close() error {
	m.tuner.Close()
	return m.history.Close()
}

// run takes a snapshot once a second, and whenever there is news for the tuner.
func (m *Monitor) run() {
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	alarms := alarmLog{log: m.site.config.Log, withFailures: m.site.config.LogFailures, raised: map[alarmKey]raisedAlarm{}}
	news := m.site.demand.steerNow // nil during a rest
	rest := time.NewTimer(0)
	defer rest.Stop()
	for {
		select {
		case <-m.site.ctx.Done():
			return
		case <-m.idle:
			continue
		case <-rest.C:
			news = m.site.demand.steerNow
			continue
		case <-ticker.C:
		case <-news:
		}
		status := m.snapshot()
		news = nil
		rest.Reset(time.Duration(len(status.Jobs)+len(status.Datasets)) * restPerItem)
		proposals := m.tuner.Steer(m.site.ctx, status)
		if len(proposals) > 0 {
			m.site.loop.post(func() { m.applyProposals(proposals) })
		}
		m.eta.Observe(status)
		alarms.observe(status)
	}
}

func (m *Monitor) applyProposals(proposals []model.Proposal) {
	for _, p := range proposals {
		if d := m.site.datasets.byID[p.Dataset]; d != nil {
			d.limitsReason = p.Reason
			m.site.policy.Tune(p.Dataset, p.Limits)
		}
	}
}

// History is the record of the site's measurements, and of the changes to its limits.
type History interface {
	Series(ctx context.Context) ([]model.Series, error)
	Query(ctx context.Context, q model.HistoryQuery) (model.History, error)
	LimitChanges(ctx context.Context, id model.DatasetID, since time.Time, most int) ([]model.LimitChange, error)
}

// History returns the site's measurements.
func (m *Monitor) History() History { return m.history }

// TunerStatus returns the tuner's latest forecasts and choices.
func (m *Monitor) TunerStatus() model.TunerStatus { return m.tuner.Status() }

// TimeLeft estimates how long a job has still to run, if that can be said.
func (m *Monitor) TimeLeft(id model.JobID) (model.TimeLeft, bool) { return m.eta.TimeLeft(id) }

// forgetHistory deletes what was measured of a dataset or a job that has been
// removed, so that another which takes its name starts with empty charts.
func (m *Monitor) forgetHistory(ctx context.Context, scope model.Scope, name, owner string) error {
	// The tuner may be about to record a snapshot from before the removal.
	select {
	case m.idle <- struct{}{}:
	case <-m.site.ctx.Done():
	}
	return m.history.Forget(ctx, scope, name, owner)
}

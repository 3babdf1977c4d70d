package sim

import (
	"cmp"
	"context"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/internal/demand"
)

const (
	// The tuner runs once a second for this many seconds, as in the engine. After that the
	// interval grows with the time, so that a month takes little longer to simulate than a day.
	steerEverySecondFor = 600
	// maxSteeredEdges bounds the starts and ends of outages at which the tuner runs as well.
	maxSteeredEdges = 2000
)

func (s *simulation) scheduleSteering() {
	s.after(max(1, s.now/steerEverySecondFor), func() {
		s.steerIsDue = true
		s.scheduleSteering()
	})
}

// onOutageEdge runs the tuner, so that it sees an outage's true length however seldom it runs otherwise.
func (s *simulation) onOutageEdge() {
	s.outageEdges++
	if s.now > steerEverySecondFor && s.outageEdges <= maxSteeredEdges {
		s.steerIsDue = true
	}
}

func (s *simulation) steer(ctx context.Context) {
	s.steerIsDue = false
	for _, p := range s.tuner.Steer(ctx, s.status()) {
		s.policy.Tune(p.Dataset, p.Limits)
		s.datasets[p.Dataset].reason = p.Reason
		s.datasets[p.Dataset].limitChanges++
	}
}

// status is as much of the engine's snapshot as the choice of limits depends on.
func (s *simulation) status() model.SiteStatus {
	view := s.policy.View()
	status := model.SiteStatus{
		Time:     s.time(),
		Budget:   view.Budget,
		Used:     view.Used,
		Datasets: make([]model.DatasetStatus, len(s.datasets)),
	}
	for _, l := range s.links {
		status.Hosts = append(status.Hosts, l.status())
	}
	totals := make([]demand.Total, len(s.datasets))
	for _, j := range s.jobs {
		if j.removed {
			continue
		}
		running := model.JobStatus{ID: j.id, Datasets: j.Datasets, State: model.JobRunning, Weight: j.Weight}
		status.Jobs = append(status.Jobs, running)
		for i, d := range j.datasets {
			totals[d.id].Add(s.policy.ViewJob(j.id), &j.meters[i])
		}
	}
	for i, d := range s.datasets {
		status.Datasets[i] = d.status(totals[i].Status(s.policy.ViewDataset(d.id)))
	}
	return status
}

// status adds the dataset's own particulars to its stock and demand.
func (d *dataset) status(s model.DatasetStatus) model.DatasetStatus {
	s.ID = d.id
	s.Name = d.Name
	s.Pinned = d.Limits
	s.Cover = *cmp.Or(d.Cover, new(model.DefaultCover))
	s.CoverGiven = d.Cover != nil
	s.Lead = model.Duration(duration(d.lead))
	s.Hosts = []string{d.Host}
	return s
}

package sim

import (
	"cmp"
	"context"
	"math"

	"github.com/sluice/sluice/model"
)

// steerEvery calls the tuner each second at first, and then ever less often,
// so that a month takes little longer to simulate than an hour.
func (s *site) steerEvery(ctx context.Context) {
	s.after(max(1, s.now/200), func() {
		s.steer(ctx)
		s.steerEvery(ctx)
	})
}

func (s *site) steer(ctx context.Context) {
	for _, p := range s.tuner.Steer(ctx, s.status()) {
		s.policy.Tune(p.Dataset, p.Limits)
	}
}

// status is as much of the engine's snapshot as the choice of limits depends on.
func (s *site) status() model.SiteStatus {
	view := s.policy.View()
	status := model.SiteStatus{Time: s.time(), Budget: view.Budget, Used: view.Used, Slots: view.Slots, BusySlots: view.Busy}
	for _, l := range s.links {
		l.catchUp()
		status.Hosts = append(status.Hosts, model.HostStatus{Origin: l.Name, Received: model.Bytes(l.received), BusySeconds: l.busySeconds})
	}
	for _, d := range s.datasets {
		v := s.policy.ViewDataset(d.id)
		status.Datasets = append(status.Datasets, model.DatasetStatus{
			ID: d.id, Name: d.Name, Stock: v.Stock, Waiting: v.Waiting, InUse: v.InUse, Limits: v.Limits, Pinned: d.Limits,
			Cover: *d.Cover, Lead: model.Duration(duration(d.lead)), Hosts: []string{d.Host},
		})
	}
	for _, j := range s.jobs {
		if j.removed {
			continue
		}
		status.Jobs = append(status.Jobs, model.JobStatus{ID: j.id, Datasets: j.Datasets, State: model.JobRunning, Weight: j.Weight})
		slots := s.policy.ViewJob(j.id).Share
		for i, d := range j.datasets {
			sum := &status.Datasets[d.id]
			sum.Slots += int(math.Ceil(slots))
			sum.Demand += j.meters[i].Rate() * model.Rate(slots)
			sum.TaskSize = cmp.Or(max(sum.TaskSize, j.meters[i].Mean()), d.Size)
		}
	}
	return status
}

package tune

import (
	"cmp"
	"context"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune/inventory"
	"github.com/sluice/sluice/sensors"
)

const (
	// unmeasuredLink is the bandwidth that is assumed until a host has been measured, as a multiple of demand.
	unmeasuredLink = 4
	// maxOverForecast is how far the forecast of demand may stay above the latest measurement.
	maxOverForecast = 1.25
	// newcomerWait is how long an equal share of the space is kept for a dataset that has no rate yet. Jobs often
	// start together, and the first with a rate would otherwise fill the space that the rest are about to need.
	newcomerWait = 15 * time.Second
)

// A survey is a site as an inventory problem. It leaves out the datasets that
// no job is reading, and those whose rate is not known yet.
type survey struct {
	inventory.Problem
	statuses  []*model.DatasetStatus // one for each of Problem.Datasets
	newcomers int                    // datasets that space is being kept for
}

// A surveyor puts a snapshot of the site together with the forecasts.
type surveyor struct {
	series           *seriesSet
	links            *linkSet
	withoutRateSince map[model.DatasetID]time.Time
}

func (v *surveyor) survey(ctx context.Context, status model.SiteStatus) (s survey) {
	weights := weightsOf(status.Jobs)
	withoutRateSince := map[model.DatasetID]time.Time{}
	linkIndex := map[sensors.Host]int{}
	// What remains of this is the space that limits do not govern: scratch, and datasets with no rate yet.
	ungoverned := status.Used
	for i := range status.Datasets {
		d := &status.Datasets[i]
		if d.Slots == 0 {
			ungoverned -= d.Stock - d.InUse // Any job may evict this.
			continue
		}
		demand := v.demandOf(ctx, d, status.Time)
		if demand.Level == 0 {
			withoutRateSince[d.ID] = cmp.Or(v.withoutRateSince[d.ID], status.Time)
			if status.Time.Sub(withoutRateSince[d.ID]) < newcomerWait {
				s.newcomers++
			}
			continue
		}
		ungoverned -= d.Stock

		name := linkName(d)
		if _, known := linkIndex[name]; !known || name.Origin == "" {
			linkIndex[name] = len(s.Links)
			s.Links = append(s.Links, v.linkOf(ctx, d, status.Time))
		}
		s.statuses = append(s.statuses, d)
		s.Datasets = append(s.Datasets, inventory.Dataset{
			Demand:     demand,
			Link:       linkIndex[name],
			Slots:      float64(d.Slots),
			Weight:     weights[d.Name],
			TaskSize:   float64(max(1, d.TaskSize)),
			Lead:       v.links.lead(d),
			Staged:     float64(d.Waiting + d.InUse),
			Pinned:     d.Pinned,
			Cover:      d.Cover.Std().Seconds(),
			CoverGiven: d.CoverGiven,
		})
	}
	v.withoutRateSince = withoutRateSince
	s.assumeUnmeasuredLinks()
	s.markJoins(status.Jobs)

	s.Space = v.space(status.Budget)
	if len(s.Datasets) > 1 { // One alone may as well ask for it all.
		s.Space -= float64(max(0, ungoverned))
	}
	if s.newcomers > 0 {
		s.Space *= float64(len(s.Datasets)) / float64(len(s.Datasets)+s.newcomers)
	}
	s.Space = max(1, s.Space)
	return s
}

// demandOf follows a rise at once, and most of a fall, because the forecast takes a horizon to learn of either.
func (v *surveyor) demandOf(ctx context.Context, d *model.DatasetStatus, now time.Time) inventory.Signal {
	demand := v.series.get(ctx, sensors.OfDataset(*d, model.MetricDemand), now).signal()
	if measured := float64(d.Demand); measured > 0 {
		demand.Level = min(max(demand.Level, measured), maxOverForecast*measured)
	}
	return demand
}

// linkOf adds up the bandwidth of a dataset's hosts, and takes it to vary as that of the fastest does.
func (v *surveyor) linkOf(ctx context.Context, d *model.DatasetStatus, now time.Time) inventory.Link {
	var fastest inventory.Signal
	var total float64
	for _, origin := range d.Hosts[max(0, len(d.Hosts)-maxHosts):] {
		host := v.series.get(ctx, sensors.OfHost(origin, d.Owner, model.MetricBandwidth), now).signal()
		total += host.Level
		if host.Level > fastest.Level {
			fastest = host
		}
	}
	tracker := v.links.get(ctx, linkName(d))
	return inventory.Link{
		Bandwidth: inventory.Signal{Level: total, Variability: fastest.Variability},
		Capacity:  tracker.Bandwidth(),
		Dips:      tracker.Forecast(),
	}
}

func (s *survey) assumeUnmeasuredLinks() {
	for i, load := range s.Loads() {
		link := &s.Links[i]
		if link.Capacity == 0 {
			link.Capacity = unmeasuredLink * load
		}
		if link.Bandwidth.Level == 0 {
			link.Bandwidth.Level = link.Capacity
		}
	}
}

// space is the budget, or the room on the disk if that is less. A fall in the room counts at once.
func (v *surveyor) space(budget model.Bytes) float64 {
	// This does not load stored samples, which may be stale, before a fresh one has been taken.
	room := v.series.byID[sensors.OfSite(model.MetricDiskRoom)]
	if room == nil {
		return float64(budget)
	}
	return min(float64(budget), room.forecaster.Forecast().Mean, room.samples[len(room.samples)-1])
}

// weightsOf gives each dataset the weight of its heaviest running job.
func weightsOf(jobs []model.JobStatus) map[string]int {
	weights := map[string]int{}
	for _, j := range jobs {
		if j.State != model.JobRunning {
			continue
		}
		for _, name := range j.Datasets {
			weights[name] = max(weights[name], j.Weight)
		}
	}
	return weights
}

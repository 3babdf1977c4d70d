package tune

import (
	"context"
	"maps"
	"time"

	"github.com/sluice/sluice/internal/history"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
	"github.com/sluice/sluice/scheduler/tune/inventory"
	"github.com/sluice/sluice/sensors"
)

const (
	// These are counts of samples.
	horizon     = 30
	keptHistory = 1024
	forgetAfter = 600

	// unmeasuredLink is the bandwidth assumed, as a multiple of demand, until a host has been measured.
	unmeasuredLink = 4
)

// An outlook forecasts the three things that limits depend on: demand, bandwidth and free space.
type outlook struct {
	store  *history.History
	tracks map[model.SeriesID]*track
	ticks  int
	now    time.Time
}

type track struct {
	*predictor.Forecaster
	history  []float64
	shape    inventory.Shape
	unshaped int // samples since shape was made
	usedAt   int
}

func newOutlook(s *history.History) *outlook {
	return &outlook{store: s, tracks: map[model.SeriesID]*track{}}
}

// track returns a series' forecaster, warmed up on what the store has of it.
func (o *outlook) track(ctx context.Context, id model.SeriesID) *track {
	k := o.tracks[id]
	if k == nil {
		k = &track{Forecaster: predictor.New(horizon)}
		o.tracks[id] = k
		if o.store != nil {
			stored, _ := o.store.LatestSamples(ctx, id, o.now, keptHistory) // the recorder reports a store that fails
			for _, x := range stored {
				k.add(x)
			}
		}
	}
	k.usedAt = o.ticks
	return k
}

func (o *outlook) observe(ctx context.Context, samples []model.Sample) {
	o.ticks++
	for _, s := range samples {
		if s.Metric == model.MetricDemand || s.Metric == model.MetricBandwidth || s.Metric == model.MetricDiskRoom {
			o.track(ctx, s.SeriesID).add(s.Value)
		}
	}
	maps.DeleteFunc(o.tracks, func(_ model.SeriesID, k *track) bool { return o.ticks-k.usedAt > forgetAfter })
}

func (k *track) add(x float64) {
	k.Observe(x)
	k.history = append(k.history[max(0, len(k.history)+1-keptHistory):], x)
	k.unshaped++
}

func (k *track) signal() inventory.Signal {
	if k.unshaped > len(k.history)/32 {
		k.shape, k.unshaped = inventory.ShapeOf(k.history), 0
	}
	return inventory.Signal{Level: k.Forecast().Mean, Shape: k.shape}
}

// A survey is a problem, and the dataset of each of its needs.
type survey struct {
	inventory.Problem
	datasets []model.DatasetID
}

func (o *outlook) survey(ctx context.Context, status model.SiteStatus) (s survey) {
	links, weights := map[model.SeriesID]int{}, weightsOf(status.Jobs)
	taken := status.Used // by all that limits do not govern: scratch, and datasets with no rate yet
	for _, d := range status.Datasets {
		if d.Slots == 0 {
			taken -= d.Stock - d.InUse // which anyone may evict
			continue
		}
		demand := o.track(ctx, sensors.OfDataset(d, model.MetricDemand)).signal()
		// A rise is believed at once, and so is most of a fall: the forecast takes a horizon to learn of either.
		if measured := float64(d.Demand); measured > 0 {
			demand.Level = min(max(demand.Level, measured), drift*measured)
		}
		if demand.Level == 0 {
			continue
		}
		taken -= d.Stock
		host, bandwidth := o.linkOf(ctx, d)
		if bandwidth.Level == 0 {
			bandwidth.Level = unmeasuredLink * demand.Level
		}
		if _, known := links[host]; !known {
			links[host], s.Links = len(s.Links), append(s.Links, bandwidth)
		}
		s.datasets = append(s.datasets, d.ID)
		s.Needs = append(s.Needs, inventory.Need{
			Demand: demand, Link: links[host], Slots: float64(d.Slots), Weight: weights[d.Name], Task: float64(max(1, d.TaskSize)),
			Lead: d.Lead.Std().Seconds(), Cover: d.Cover.Std().Seconds(), Pinned: d.Pinned,
		})
	}
	s.Space = float64(status.Budget)
	// Stored samples of free space are not loaded until a fresh one joins them, and a fall is believed at once.
	if room := o.tracks[sensors.OfSite(model.MetricDiskRoom)]; room != nil {
		s.Space = min(s.Space, room.Forecast().Mean, room.history[len(room.history)-1])
	}
	if len(s.Needs) > 1 { // one alone may as well ask for it all
		s.Space -= float64(max(0, taken))
	}
	s.Space = max(1, s.Space)
	return s
}

// weightsOf gives each dataset the weight of its heaviest running job.
func weightsOf(jobs []model.JobStatus) map[string]int {
	weights := map[string]int{}
	for _, j := range jobs {
		for _, name := range j.Datasets {
			if j.State == model.JobRunning {
				weights[name] = max(weights[name], j.Weight)
			}
		}
	}
	return weights
}

// mostHosts bounds the work for a list that spans the web.
const mostHosts = 16

// linkOf takes a dataset's hosts as one link, which varies as the fastest of them does.
func (o *outlook) linkOf(ctx context.Context, d model.DatasetStatus) (fastest model.SeriesID, link inventory.Signal) {
	fastest = sensors.OfDataset(d, model.MetricBandwidth)
	var total float64
	for _, origin := range d.Hosts[max(0, len(d.Hosts)-mostHosts):] {
		id := sensors.OfHost(origin, d.Owner, model.MetricBandwidth)
		host := o.track(ctx, id).signal()
		if total += host.Level; host.Level > link.Level {
			fastest, link = id, host
		}
	}
	link.Level = total
	return fastest, link
}

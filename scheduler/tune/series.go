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

// These are counts of samples.
const (
	horizon     = 30
	keptSamples = 1024
	// forgetAfter is how long a forecaster stays in memory unused. It can be rebuilt from the store.
	forgetAfter = 600
)

// A seriesSet forecasts the series that limits depend on: demand, bandwidth and free space.
type seriesSet struct {
	history *history.History // may be nil
	byID    map[model.SeriesID]*series
	ticks   int
}

type series struct {
	forecaster  *predictor.Forecaster
	samples     []float64
	variability inventory.Variability
	unmeasured  int // samples since the variability was measured
	usedAt      int // in ticks
}

func newSeriesSet(h *history.History) *seriesSet {
	return &seriesSet{history: h, byID: map[model.SeriesID]*series{}}
}

// get returns a series. A new one starts from the samples that were stored up to now.
func (set *seriesSet) get(ctx context.Context, id model.SeriesID, now time.Time) *series {
	s := set.byID[id]
	if s == nil {
		s = &series{forecaster: predictor.New(horizon)}
		set.byID[id] = s
		if set.history != nil {
			// A store that fails is reported when it is next written.
			stored, _ := set.history.LatestSamples(ctx, id, now, keptSamples)
			for _, x := range stored {
				s.add(x)
			}
		}
	}
	s.usedAt = set.ticks
	return s
}

func (set *seriesSet) observe(ctx context.Context, samples []model.Sample) {
	set.ticks++
	for _, s := range samples {
		if s.Metric == model.MetricDemand || s.Metric == model.MetricBandwidth || s.Metric == model.MetricDiskRoom {
			set.get(ctx, s.SeriesID, s.Time).add(s.Value)
		}
	}
}

// forget drops the series that have gone unused for long, and those of any dataset but the ones given.
func (set *seriesSet) forget(datasets []model.DatasetStatus) {
	present := make(map[model.SeriesID]bool, len(datasets))
	for _, d := range datasets {
		present[sensors.OfDataset(d, model.MetricDemand)] = true
	}
	maps.DeleteFunc(set.byID, func(id model.SeriesID, s *series) bool {
		removed := id.Metric == model.MetricDemand && !present[id]
		return removed || set.ticks-s.usedAt > forgetAfter
	})
}

func (s *series) add(x float64) {
	s.forecaster.Observe(x)
	s.samples = append(s.samples[max(0, len(s.samples)+1-keptSamples):], x)
	s.unmeasured++
}

func (s *series) signal() inventory.Signal {
	// Measuring takes a Fourier transform, so it waits until a fair part of the samples is new.
	if s.unmeasured > len(s.samples)/16 {
		s.variability = inventory.VariabilityOf(s.samples)
		s.unmeasured = 0
	}
	return inventory.Signal{Level: s.forecaster.Forecast().Mean, Variability: s.variability}
}

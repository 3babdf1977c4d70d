// Package history gives a young site a past, so that long ranges of its charts can be tested and timed.
package history

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// Month is how far back Invent reaches.
const Month = 30 * 24 * time.Hour

// Invent adds a sample an hour to each series of a journal that wanted accepts.
// They swing daily below the series' recent peak, and stop for the tenth day, as if the daemon had.
func Invent(ctx context.Context, journal string, wanted func(model.SeriesID) bool) (err error) {
	s, err := store.Open(ctx, journal, store.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	all, err := s.Series(ctx)
	if err != nil {
		return err
	}
	now := time.Now()
	for _, series := range all {
		if !wanted(series.SeriesID) {
			continue
		}
		recent, err := s.Points(ctx, series.SeriesID, now, time.Hour, 2)
		if err != nil {
			return err
		}
		var peak float64
		for _, p := range recent {
			peak = max(peak, p.High)
		}
		if err := s.AddSamples(ctx, swings(series.SeriesID, peak, now)); err != nil {
			return err
		}
	}
	return nil
}

func swings(id model.SeriesID, peak float64, now time.Time) (samples []model.Sample) {
	random := rand.New(rand.NewPCG(1, 1)) // the same for every series, so that stock stays within its limits
	drift := 0.0
	for hour := range int(Month.Hours()) - 1 {
		drift = 0.95*drift + 0.03*random.NormFloat64()
		share := 0.65 + 0.2*math.Sin(2*math.Pi*float64(hour)/24) + drift
		if hour/24 != 9 {
			samples = append(samples, model.Sample{SeriesID: id, Time: now.Add(time.Duration(hour)*time.Hour - Month), Value: peak * min(1, max(0, share))})
		}
	}
	return samples
}

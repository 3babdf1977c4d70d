package store

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/model"
)

func openForSamples(t *testing.T) *Store {
	t.Helper()
	s, err := Open(t.Context(), filepath.Join(t.TempDir(), "sluice.db"), Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { s.Close() })
	return s
}

var (
	midnight = time.Unix(20000*day, 0)
	cpuUse   = model.SeriesID{Scope: model.OfSite, Metric: model.MetricCPU}
)

func TestOldSamplesLiveOnRolledUp(t *testing.T) {
	s := openForSamples(t)
	var samples []model.Sample
	for second := range 2 * hour {
		at := midnight.Add(time.Duration(second) * time.Second)
		samples = append(samples, model.Sample{SeriesID: cpuUse, Time: at, Value: float64(second % 61)})
	}
	for batch := range slices.Chunk(samples[:2*61*59], 97) {
		if err := s.AddSamples(t.Context(), batch); err != nil {
			t.Fatal(err)
		}
	}
	latest, err := s.LatestSamples(t.Context(), cpuUse, midnight.Add(3*time.Hour), 3)
	if err != nil || !slices.Equal(latest, []float64{58, 59, 60}) {
		t.Errorf("the latest samples are %v: %v", latest, err)
	}
	now := midnight.AddDate(0, 0, 300)
	runUntil(t, s, now)
	got, err := s.Points(t.Context(), cpuUse, now, s.StepFor(model.LongestHistory.Std(), 366), 366)
	if want := []model.Point{{Time: midnight, Mean: 30, Low: 0, High: 60}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("300 days on there is %v, want %v: %v", got, want, err)
	}
	if got, _ := s.LatestSamples(t.Context(), cpuUse, now, 3); len(got) > 0 {
		t.Errorf("single samples were kept: %v", got)
	}
	runUntil(t, s, midnight.AddDate(0, 0, 368))
	if series, err := s.Series(t.Context()); err != nil || len(series) != 1 || series[0].SeriesID != heartbeat {
		t.Errorf("after a year there is %v: %v", series, err)
	}
}

// runUntil leaves as much of the heartbeat since midnight as each tier holds, and trims.
func runUntil(t *testing.T, s *Store, now time.Time) {
	t.Helper()
	var beats []model.Sample
	for _, tier := range slices.Backward(tiers) {
		for age := min(tier.keep, now.Unix()-midnight.Unix()); age >= 0; age -= tier.step {
			beats = append(beats, model.Sample{SeriesID: heartbeat, Time: now.Add(-time.Duration(age) * time.Second)})
		}
	}
	if err := errors.Join(s.AddSamples(t.Context(), beats), s.TrimHistory(t.Context(), now)); err != nil {
		t.Fatal(err)
	}
}

// record adds a minute of one value, from a time on, and trims. It returns the last second.
func record(t *testing.T, s *Store, from time.Time, value float64) (now time.Time) {
	t.Helper()
	var samples []model.Sample
	for second := range minute {
		now = from.Add(time.Duration(second) * time.Second)
		samples = append(samples,
			model.Sample{SeriesID: heartbeat, Time: now},
			model.Sample{SeriesID: cpuUse, Time: now, Value: value})
	}
	if err := errors.Join(s.AddSamples(t.Context(), samples), s.TrimHistory(t.Context(), now)); err != nil {
		t.Fatal(err)
	}
	return now
}

func TestAClockThatJumpsWipesNothing(t *testing.T) {
	for _, jump := range []time.Duration{7 * time.Hour, -7 * time.Hour, 3650 * 24 * time.Hour, -3650 * 24 * time.Hour} {
		s := openForSamples(t)
		record(t, s, midnight, 1)
		wrong := record(t, s, midnight.Add(jump), 2)
		right := record(t, s, midnight.Add(time.Minute), 3)
		for now, want := range map[time.Time]float64{wrong: 2, right: 3} {
			if got, err := s.LatestSamples(t.Context(), cpuUse, now, 1); err != nil || !slices.Equal(got, []float64{want}) {
				t.Errorf("a jump of %v: the latest sample at %v is %v, want %v: %v", jump, now, got, want, err)
			}
		}
		for _, tier := range tiers {
			got, err := s.Points(t.Context(), cpuUse, right, time.Duration(tier.step)*time.Second, int(max(1, 2*minute/tier.step)))
			if err != nil || len(got) == 0 || !got[0].Time.Equal(midnight) || got[0].Low != 1 || got[len(got)-1].High != 3 {
				t.Errorf("a jump of %v and back: by %d s there is %v: %v", jump, tier.step, got, err)
			}
		}
	}
}

func TestARepeatedSecondHoldsItsLaterSample(t *testing.T) {
	s := openForSamples(t)
	record(t, s, midnight, 1)
	now := record(t, s, midnight, 3)
	for step, want := range map[time.Duration]model.Point{
		time.Second: {Time: now, Mean: 3, Low: 3, High: 3}, time.Minute: {Time: midnight, Mean: 2, Low: 1, High: 3},
	} {
		if got, err := s.Points(t.Context(), cpuUse, now, step, 1); err != nil || !slices.Equal(got, []model.Point{want}) {
			t.Errorf("by %v there is %v, want %v: %v", step, got, want, err)
		}
	}
}

func TestAStepIsOneThatIsKeptForTheSpan(t *testing.T) {
	for _, tc := range []struct {
		span   time.Duration
		points int
		want   time.Duration
	}{
		{time.Millisecond, 300, time.Second}, {5 * time.Minute, 300, time.Second}, {time.Hour, 300, 12 * time.Second},
		{time.Hour, 50, 2 * time.Minute}, {2 * time.Hour, 10000, time.Minute}, {72 * time.Hour, 10000, time.Hour},
		{1000 * time.Hour, 10000, 6 * time.Hour},
	} {
		if got := new(Store).StepFor(tc.span, tc.points); got != tc.want {
			t.Errorf("%v in %d points: got %v, want %v", tc.span, tc.points, got, tc.want)
		}
	}
}

// The size follows the count of series, so a few are filled and the rest inferred.
func TestAYearOfHistoryStaysUnder200MB(t *testing.T) {
	const filled = 4
	s, now := openForSamples(t), midnight
	add := func(samples []model.Sample) (rows, bytes int64) {
		t.Helper()
		if err := errors.Join(s.AddSamples(t.Context(), samples), s.TrimHistory(t.Context(), now)); err != nil {
			t.Fatal(err)
		}
		err := s.reader.QueryRow(`SELECT (SELECT count(*) FROM samples WHERE series = 1), (page_count - freelist_count) * page_size
			FROM pragma_page_count, pragma_freelist_count, pragma_page_size`).Scan(&rows, &bytes)
		if err != nil {
			t.Fatal(err)
		}
		return rows, bytes
	}
	sample := func(series int, age int64) model.Sample {
		id := model.SeriesID{Scope: model.OfDataset, Subject: fmt.Sprint(series), Metric: model.MetricDemand}
		if series == 0 {
			id = heartbeat
		}
		return model.Sample{SeriesID: id, Time: now.Add(-time.Duration(age) * time.Second), Value: 1e8 / 7 * float64(age%13+1)}
	}
	_, empty := add(nil)
	var year, others []model.Sample
	for _, tier := range slices.Backward(tiers) {
		for age := tier.keep * 11 / 10; age >= 0; age -= tier.step {
			for series := range filled {
				year = append(year, sample(series, age))
			}
		}
	}
	rows, bytes := add(year)
	size := model.Bytes((bytes - empty) / filled * maxFullSeries)
	if t.Logf("%d series take %v, at %d rows each", maxFullSeries, size, rows); size > 180e6 {
		t.Fail()
	}
	for series := range 10 * maxFullSeries {
		others = append(others, sample(series, 0))
	}
	if fewer, _ := add(others); fewer > rows/9 {
		t.Errorf("with ten times the series, one keeps %d of its %d rows", fewer, rows)
	}
	const month = 30 * 24 * time.Hour
	step := s.StepFor(month, 300)
	if points, err := s.Points(t.Context(), sample(0, 0).SeriesID, now, step, int(month/step)); err != nil || len(points) < int(month/step) {
		t.Errorf("a month in steps of %v then has %d points (%v)", step, len(points), err)
	}
}

package web_test

import (
	"math"
	"net/http"
	"os"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

func TestDaysOfHistoryReadTrueAtEveryRange(t *testing.T) {
	t.Parallel()
	const day, every = 24 * time.Hour, 15 * time.Second
	s := apitest.New(t, "")
	check(t, os.Mkdir(s.Path("site"), 0o700))
	journal, err := store.Open(t.Context(), s.Path("site/"+model.JournalFile), store.Options{})
	check(t, err)

	// For five days the disk in use follows a daily wave with a quick sawtooth on it. On the third the site is down.
	series := model.SeriesID{Scope: model.OfSite, Metric: model.MetricUsed}
	end := time.Now().Add(-10 * time.Minute).Truncate(time.Second)
	downFrom, downTo := end.Add(-3*day), end.Add(-2*day)
	var all []model.Sample
	for hour := end.Add(-5 * day); hour.Before(end); hour = hour.Add(time.Hour) {
		if !hour.Before(downFrom) && hour.Before(downTo) {
			continue
		}
		first := len(all)
		for at := hour; at.Before(hour.Add(time.Hour)); at = at.Add(every) {
			value := 2e9 + 1e9*math.Sin(2*math.Pi*float64(at.Unix())/day.Seconds()) + float64(at.Unix()%97)*1e6
			all = append(all, model.Sample{SeriesID: series, Time: at, Value: value})
		}
		check(t, journal.AddSamples(t.Context(), all[first:]))
		check(t, journal.TrimHistory(t.Context(), hour.Add(time.Hour)))
	}
	check(t, journal.Close())
	s.Start()

	for span, fewest := range map[string]int{"1h": 150, "6h": 150, "24h": 250, "168h": 90, "720h": 30} {
		reply := s.Admin.Send(http.StatusOK, "GET /history?scope=site&metric="+string(series.Metric)+"&span="+span, "")
		history := apitest.Decode[model.History](t, reply)
		compared := 0
		for _, got := range history.Points {
			stepEnd := got.Time.Add(history.Step.Std())
			if stepEnd.After(end) {
				continue // The daemon adds samples of its own.
			}
			compared++
			want, count := summarize(all, got.Time, stepEnd)
			if count == 0 || math.Abs(got.Mean-want.Mean) > 1 || got.Low != want.Low || got.High != want.High {
				t.Fatalf("over %s there is the point %+v, and its %d samples give %+v", span, got, count, want)
			}
		}
		if compared < fewest {
			t.Errorf("over %s there are %d points, want at least %d", span, compared, fewest)
		}
	}
	apitest.MustContain(t, read(t, s, "/sensors?range=7d"), "Inside the band", " GB")
}

func summarize(samples []model.Sample, from, to time.Time) (p model.Point, count int) {
	p.Low = math.Inf(1)
	for _, s := range samples {
		if !s.Time.Before(from) && s.Time.Before(to) {
			count++
			p.Mean += (s.Value - p.Mean) / float64(count)
			p.Low, p.High = min(p.Low, s.Value), max(p.High, s.Value)
		}
	}
	return p, count
}

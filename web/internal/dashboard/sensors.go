package dashboard

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/chart"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

type sensorsPage struct {
	Subjects []string // such as "site" and "dataset h1"
	Subject  string
	Sensors  []sensor
	Failing  []model.SensorFailure
}

// A sensor is one series, and how well it has been forecast.
type sensor struct {
	Chart  chart.Chart
	Hurst  string
	Inside string
}

func sensors(r *request) sensorsPage {
	tuner, _ := get[model.TunerStatus](r, "/tuner") // The page is of use without it.
	p := sensorsPage{Subject: cmp.Or(r.Query.Get("of"), string(model.OfSite)), Failing: tuner.Failing}
	for _, s := range require[api.Page[model.Series]](r, "/series").Items {
		subject := subjectOf(s.SeriesID)
		p.Subjects = append(p.Subjects, subject)
		if subject == p.Subject {
			p.Sensors = append(p.Sensors, newSensor(r, r.history(s.SeriesID, narrowPoints, true)))
		}
	}
	slices.Sort(p.Subjects)
	p.Subjects = slices.DeleteFunc(slices.Compact(p.Subjects), func(s string) bool { return s == string(model.OfSite) })
	return p
}

func subjectOf(id model.SeriesID) string {
	name := strings.TrimSpace(string(id.Scope) + " " + id.Subject)
	if id.Owner != "" {
		name += " (" + id.Owner + ")"
	}
	return name
}

func newSensor(r *request, h model.History) sensor {
	c := r.timeChart(h.Title, chart.Unit(h.Unit),
		chart.Series{Name: "Past forecasts", Kind: chart.Band, Color: chart.Grey, Points: chartPoints(h.Past, h.Step)},
		chart.Series{Name: "Measured", Color: blue, Points: chartPoints(h.Points, h.Step)},
		chart.Series{Name: "Forecast", Kind: chart.Band, Color: orange, Dashed: true, Points: chartPoints(h.Future, h.Step)},
	)
	if n := len(h.Future); n > 0 {
		c.X.Max = max(c.X.Max, chart.At(h.Future[n-1].Time))
	}
	return sensor{Chart: c, Hurst: describeHurst(h.Hurst), Inside: insideBand(h)}
}

func describeHurst(h float64) string {
	meaning := "no long memory"
	switch {
	case h == 0:
		return "none yet"
	case h > 1:
		meaning = "it drifts"
	case h > 0.6:
		meaning = "swings persist"
	case h < 0.4:
		meaning = "swings reverse"
	}
	return fmt.Sprintf("%.2f, %s", h, meaning)
}

// insideBand is the share of what happened that fell within the interval forecast for it.
func insideBand(h model.History) string {
	happened := byTime(chartPoints(h.Points, h.Step))
	inside, forecasts := 0, 0
	for _, f := range h.Past {
		if y, ok := happened[chart.At(f.Time)]; ok {
			forecasts++
			if f.Low <= y && y <= f.High {
				inside++
			}
		}
	}
	if forecasts == 0 {
		return ""
	}
	return fmt.Sprintf("%d%%", 100*inside/forecasts)
}

package dashboard

import (
	"errors"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/sluice/sluice/internal/chart"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// A window is how far back a page's charts reach.
type window struct {
	Name string
	span time.Duration
}

const day = 24 * time.Hour

var windows = []window{
	{"1m", time.Minute}, {"5m", 5 * time.Minute}, {"1h", time.Hour}, {"6h", 6 * time.Hour}, {"24h", day}, {"7d", 7 * day}, {"30d", 30 * day},
}

func (v *visit) Windows() []window { return windows }

// Window is the one that the address asks for, or else the shortest from five minutes up that reaches as far as the page would like.
func (v *visit) Window() window {
	i := slices.IndexFunc(windows, func(w window) bool { return w.Name == v.Query.Get("range") })
	if i < 0 {
		reach := min(max(v.reach, 5*time.Minute), windows[len(windows)-1].span)
		i = slices.IndexFunc(windows, func(w window) bool { return w.span >= reach })
	}
	return windows[i]
}

// How many points suit a chart across the page, and one of several in a row.
const wide, narrow = 300, 150

// history reads a series over the window. One that was never sampled, or that
// is not the visitor's to see, has no points.
func (v *visit) history(id model.SeriesID, points int, forecast bool) model.History {
	return v.historyOver(v.Window().span, id, points, forecast)
}

func (v *visit) historyOver(span time.Duration, id model.SeriesID, points int, forecast bool) model.History {
	query := url.Values{
		"scope": {string(id.Scope)}, "subject": {id.Subject}, "owner": {id.Owner}, "metric": {string(id.Metric)},
		"span": {span.String()}, "points": {strconv.Itoa(points)}, "forecast": {strconv.FormatBool(forecast)},
	}
	h, err := read[model.History](v, "/history?"+query.Encode())
	if err != nil && v.err == nil && !errors.Is(err, model.ErrNotFound) && !errors.Is(err, api.ErrDenied) {
		v.err = err
	}
	h.Series = id.Describe()
	return h
}

// means returns the points of a series, ready to draw.
func (v *visit) means(id model.SeriesID, points int) []chart.Point {
	h := v.history(id, points, false)
	return plotted(h.Points, h.Step)
}

// plotted breaks the line wherever several steps went unmeasured. A sample
// that merely came late breaks nothing.
func plotted(points []model.Point, step model.Duration) []chart.Point {
	out := make([]chart.Point, 0, len(points))
	for i, p := range points {
		if i > 0 && p.Time.Sub(points[i-1].Time) > 3*step.Std() {
			out = append(out, chart.Gap(chart.At(p.Time.Add(-step.Std()))))
		}
		out = append(out, chart.Point{X: chart.At(p.Time), Y: p.Mean, Low: p.Low, High: p.High})
	}
	return out
}

// byTime looks values up by their X.
func byTime(points []chart.Point) map[float64]float64 {
	values := make(map[float64]float64, len(points))
	for _, p := range points {
		if !p.IsGap() {
			values[p.X] = p.Y
		}
	}
	return values
}

// overTime is a chart that spans the window. Until the visitor picks one, it
// starts with its data, so that a young job's is not squeezed against the edge.
func (v *visit) overTime(title string, unit chart.Unit, series ...chart.Series) chart.Chart {
	x := chart.Axis{Unit: chart.Time, Min: chart.At(v.Now.Add(-v.Window().span)), Max: chart.At(v.Now)}
	if !v.Query.Has("range") {
		first := chart.At(v.Now.Add(-windows[0].span))
		for _, s := range series {
			if s.Kind != chart.Level && len(s.Points) > 0 {
				first = min(first, s.Points[0].X)
			}
		}
		x.Min = max(x.Min, first)
	}
	return chart.Chart{Title: title, X: x, Y: chart.Axis{Unit: unit}, Series: series}
}

// single is the chart of one series.
func (v *visit) single(id model.SeriesID, kind chart.Kind, color int) chart.Chart {
	about := id.Describe()
	return v.overTime(about.Title, chart.Unit(about.Unit), chart.Series{Name: about.Title, Kind: kind, Color: color, Points: v.means(id, narrow)})
}

// level is a rule to compare a chart's series with.
func level(name string, y float64) chart.Series {
	return chart.Series{Name: name, Kind: chart.Level, Dashed: true, Color: chart.Grey, Points: []chart.Point{{Y: y}}}
}

func ofSite(metric model.Metric) model.SeriesID {
	return model.SeriesID{Scope: model.OfSite, Metric: metric}
}

func ofDataset(d model.DatasetStatus, metric model.Metric) model.SeriesID {
	return model.SeriesID{Scope: model.OfDataset, Subject: d.Name, Owner: d.Owner, Metric: metric}
}

// The palette's colours, by name.
const (
	blue = iota + 1
	orange
	green
	purple
)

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
	{"1m", time.Minute}, {"5m", 5 * time.Minute}, {"1h", time.Hour}, {"6h", 6 * time.Hour},
	{"24h", day}, {"7d", 7 * day}, {"30d", 30 * day},
}

func (r *request) Windows() []window { return windows }

// Window returns the one that the address asks for. By default it is the shortest
// that covers both five minutes and the page's defaultSpan.
func (r *request) Window() window {
	i := slices.IndexFunc(windows, func(w window) bool { return w.Name == r.Query.Get("range") })
	if i < 0 {
		wanted := min(max(r.defaultSpan, 5*time.Minute), windows[len(windows)-1].span)
		i = slices.IndexFunc(windows, func(w window) bool { return w.span >= wanted })
	}
	return windows[i]
}

const (
	widePoints   = 300 // for a chart across the page
	narrowPoints = 150 // for one of several in a row
)

// history reads a series over the window. One that was never sampled, or that
// is not the visitor's to see, has no points.
func (r *request) history(id model.SeriesID, points int, forecast bool) model.History {
	return r.historyOver(r.Window().span, id, points, forecast)
}

func (r *request) historyOver(span time.Duration, id model.SeriesID, points int, forecast bool) model.History {
	query := url.Values{
		"scope": {string(id.Scope)}, "subject": {id.Subject}, "owner": {id.Owner}, "metric": {string(id.Metric)},
		"span": {span.String()}, "points": {strconv.Itoa(points)}, "forecast": {strconv.FormatBool(forecast)},
	}
	h, err := get[model.History](r, "/history?"+query.Encode())
	if err != nil && r.err == nil && !errors.Is(err, model.ErrNotFound) && !errors.Is(err, api.ErrDenied) {
		r.err = err
	}
	h.Series = id.Describe()
	return h
}

// means returns the points of a series, ready to draw.
func (r *request) means(id model.SeriesID, points int) []chart.Point {
	h := r.history(id, points, false)
	return chartPoints(h.Points, h.Step)
}

// chartPoints breaks the line wherever several steps went unmeasured. A sample
// that merely came late breaks nothing.
func chartPoints(points []model.Point, step model.Duration) []chart.Point {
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

// timeChart returns a chart that spans the window. Until the visitor picks one, it
// starts with its data, so that a young job's is not squeezed against the edge.
func (r *request) timeChart(title string, unit chart.Unit, series ...chart.Series) chart.Chart {
	x := chart.Axis{Unit: chart.Time, Min: chart.At(r.Now.Add(-r.Window().span)), Max: chart.At(r.Now)}
	if !r.Query.Has("range") {
		first := chart.At(r.Now.Add(-windows[0].span))
		for _, s := range series {
			if s.Kind != chart.Level && len(s.Points) > 0 {
				first = min(first, s.Points[0].X)
			}
		}
		x.Min = max(x.Min, first)
	}
	return chart.Chart{Title: title, X: x, Y: chart.Axis{Unit: unit}, Series: series}
}

// seriesChart returns the chart of one series.
func (r *request) seriesChart(id model.SeriesID, kind chart.Kind, color int) chart.Chart {
	about := id.Describe()
	series := chart.Series{Name: about.Title, Kind: kind, Color: color, Points: r.means(id, narrowPoints)}
	return r.timeChart(about.Title, chart.Unit(about.Unit), series)
}

// level returns a horizontal line to compare a chart's series with.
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

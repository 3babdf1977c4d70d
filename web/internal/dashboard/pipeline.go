package dashboard

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/chart"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

type pipelinePage struct {
	model.PipelineStatus
	Job    model.JobStatus
	Graph  graph
	Charts []chart.Chart
}

func pipeline(r *request) pipelinePage {
	path := "/jobs/" + r.pathSegment("name")
	job := require[api.Job](r, path)
	status, err := get[model.PipelineStatus](r, path+"/pipeline")
	// A pipeline that has not started has no stages, and its job says why.
	hasNotStarted := errors.Is(err, model.ErrNotFound) && job.Spec != nil && job.Spec.Pipeline != nil
	if !hasNotStarted {
		r.err = err
	}
	return pipelinePage{
		PipelineStatus: status,
		Job:            job.JobStatus,
		Graph:          layOutGraph(status),
		Charts:         append([]chart.Chart{queueChart(status)}, parameterCharts(status)...),
	}
}

// queueChart shows the stages whose queues have been longest, one for each colour.
func queueChart(p model.PipelineStatus) chart.Chart {
	peak := func(s model.StageStatus) int64 { return slices.Max(append([]int64{0}, s.QueueHistory...)) }
	stages := slices.Clone(p.Stages)
	if len(stages) > chart.Colors {
		slices.SortStableFunc(stages, func(a, b model.StageStatus) int { return cmp.Compare(peak(b), peak(a)) })
	}
	c := chart.Chart{Title: "Queues", X: chart.Axis{Unit: chart.Time}, Y: chart.Axis{Label: "in records", Unit: chart.Count}}
	for _, s := range head(stages, chart.Colors) {
		c.Series = append(c.Series, chart.Series{Name: s.Name, Points: withTimes(p.Times, s.QueueHistory)})
	}
	return c
}

// parameterCharts has a chart for each parameter, with a line for each stage that has it.
func parameterCharts(p model.PipelineStatus) (charts []chart.Chart) {
	for _, s := range p.Stages {
		for _, parameter := range s.Parameters {
			title := "Parameter " + parameter.Name
			i := slices.IndexFunc(charts, func(c chart.Chart) bool { return c.Title == title })
			if i < 0 {
				i = len(charts)
				charts = append(charts, chart.Chart{Title: title, X: chart.Axis{Unit: chart.Time}})
			}
			if c := &charts[i]; len(c.Series) < chart.Colors {
				points := withTimes(p.Times, parameter.History)
				c.Series = append(c.Series, chart.Series{Name: s.Name, Kind: chart.Step, Points: points})
			}
		}
	}
	return charts
}

// withTimes pairs values with times from the latest back, since a history may have begun late.
func withTimes[T int64 | float64](times []time.Time, values []T) []chart.Point {
	n := min(len(times), len(values))
	points := make([]chart.Point, n)
	for i := range points {
		points[i] = chart.Point{X: chart.At(times[len(times)-n+i]), Y: float64(values[len(values)-n+i])}
	}
	return points
}

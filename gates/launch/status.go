package launch

import (
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

const historyLength = 300

// firstStatus has an entry for each instance and stream, except for the result and its streams, which come last.
func (m *monitor) firstStatus() model.PipelineStatus {
	g := m.graph
	status := model.PipelineStatus{App: m.app.Name, Streams: []model.StreamStatus{}, Times: []time.Time{}}
	for i, instance := range g.Instances[:g.Result()] {
		stage := model.StageStatus{
			Name: instance.Name, Code: instance.Stage.Code(), Node: g.Nodes[instance.Node].Name,
			Depth: instance.Depth, QueueHistory: []int64{},
		}
		for n, p := range instance.Stage.Parameters {
			stage.Parameters = append(stage.Parameters, model.ParameterStatus{
				Name: p.Name, Min: p.Min, Max: p.Max, Adaptive: instance.Adapts(p),
				Value: m.values[i][n], Mean: m.values[i][n], History: []float64{},
			})
		}
		status.Stages = append(status.Stages, stage)
	}
	for i, s := range g.Streams {
		if from, to := g.Ends(i); s.To != g.Result() {
			status.Streams = append(status.Streams, model.StreamStatus{
				From: g.Instances[s.From].Name, To: g.Instances[s.To].Name, Remote: from != to, Limit: model.Rate(s.Link),
			})
		}
	}
	return status
}

// update changes a copy of the status, because earlier snapshots share its slices.
func (m *monitor) update(change func(*model.PipelineStatus)) {
	status := m.snapshot()
	status.Stages = slices.Clone(status.Stages)
	status.Streams = slices.Clone(status.Streams)
	for i := range status.Stages {
		status.Stages[i].Parameters = slices.Clone(status.Stages[i].Parameters)
	}
	change(&status)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.status = status
}

func (m *monitor) snapshot() model.PipelineStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.status
}

func (m *monitor) wait(what string) {
	m.update(func(status *model.PipelineStatus) { status.Waiting = what })
}

func (m *monitor) saved() {
	m.update(func(status *model.PipelineStatus) { status.Checkpoint = time.Now() })
}

// refresh brings the totals and current values up to date.
func (m *monitor) refresh() {
	usage := m.usage()
	m.update(func(status *model.PipelineStatus) {
		for i := range status.Stages {
			stage, report := &status.Stages[i], m.stages[i]
			stage.In = report.In
			stage.Out = report.Out
			stage.Queue = m.queued(m.graph.Instances[i].In...)
			stage.Current = report.View.Lines
			stage.Omitted = report.View.Omitted
			stage.Note = report.View.Note
			for n := range stage.Parameters {
				p := &stage.Parameters[n]
				p.Value = m.values[i][n]
				if usage[stage.Name].Bytes > 0 {
					p.Mean = usage[stage.Name].Weighted[n] / float64(usage[stage.Name].Bytes)
				}
			}
		}
	})
}

// extendHistory is called once a second.
func (m *monitor) extendHistory() {
	now, last := m.reading(), m.lastSecond
	m.lastSecond = now
	m.update(func(status *model.PipelineStatus) {
		status.Times = extend(status.Times, time.Now())
		for i := range status.Stages {
			stage := &status.Stages[i]
			stage.Busy = min((now.Stages[i].Busy - last.Stages[i].Busy).Seconds(), 1)
			stage.QueueHistory = extend(stage.QueueHistory, stage.Queue)
			for n := range stage.Parameters {
				p := &stage.Parameters[n]
				p.History = extend(p.History, p.Value)
			}
		}
		for i := range status.Streams {
			status.Streams[i].Rate = model.Rate(now.Streams[i].Bytes - last.Streams[i].Bytes)
		}
	})
}

// extend never writes to an entry that a snapshot can see.
func extend[T any](history []T, latest T) []T {
	return append(history[max(len(history)+1-historyLength, 0):], latest)
}

func (m *monitor) finish() {
	m.refresh()
	m.update(func(status *model.PipelineStatus) {
		status.Waiting = ""
		status.Notes = m.notes(status.Stages)
		for i := range status.Stages {
			status.Stages[i].Busy = 0
		}
		for i := range status.Streams {
			status.Streams[i].Rate = 0
		}
	})
}

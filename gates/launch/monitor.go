package launch

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/gates/internal/adapt"
	"github.com/sluice/sluice/gates/internal/app"
	"github.com/sluice/sluice/gates/internal/flow"
	"github.com/sluice/sluice/model"
)

const stepsPerSecond = int(time.Second / adapt.Period)

// A monitor gathers the nodes' reports and feeds them to the controller, the
// trace and the status. Only the coordinator calls its methods, except for snapshot.
type monitor struct {
	app        *app.App
	graph      *app.Graph
	options    Options
	controller adapt.Controller
	trace      *csv.Writer

	launched time.Time // when Start was called
	begun    time.Time // when the stages were started
	steps    int
	stages   []flow.StageReport
	streams  []flow.StreamReport
	values   [][]float64
	// lastSecond is the reading from which the status's rates are taken.
	lastSecond adapt.Reading

	mu     sync.Mutex
	status model.PipelineStatus
}

func newMonitor(a *app.App, g *app.Graph, options Options) *monitor {
	m := &monitor{
		app: a, graph: g, options: options, controller: adapt.New(a.Algorithm, g), launched: time.Now(),
		stages: make([]flow.StageReport, len(g.Instances)), streams: make([]flow.StreamReport, len(g.Streams)),
	}
	for i, instance := range g.Instances {
		m.values = append(m.values, instance.StartValues())
		m.stages[i].Weighted = make([]float64, len(instance.Stage.Parameters))
	}
	if options.Trace != nil {
		m.trace = csv.NewWriter(options.Trace)
		// The next flush reports any error.
		_ = m.trace.Write([]string{"seconds", "stage", "parameter", "value", "queue"})
	}
	m.status = m.firstStatus()
	m.lastSecond = m.reading()
	return m
}

func (m *monitor) begin() {
	m.begun = time.Now()
	m.wait("")
	_ = m.writeTrace() // The first step meets the same error.
}

func (m *monitor) record(r flow.Report) {
	for _, s := range r.Stages {
		m.stages[s.Index] = s
	}
	for _, s := range r.Streams {
		m.streams[s.Index] = s
	}
}

// step runs the controller, and returns the values for each instance.
func (m *monitor) step() ([][]float64, error) {
	values := make([][]float64, len(m.values))
	for i := range values {
		values[i] = slices.Clone(m.values[i]) // The nodes may still be reading the last ones.
	}
	m.controller.Step(m.reading(), values)
	m.values = values
	m.steps++
	m.refresh()
	if m.steps%stepsPerSecond == 0 {
		m.extendHistory()
	}
	return values, m.writeTrace()
}

func (m *monitor) reading() adapt.Reading {
	var r adapt.Reading
	read := m.options.Resume.Read
	for _, s := range m.stages {
		r.Stages = append(r.Stages, s.Stage)
		read += model.Bytes(s.Read)
	}
	for _, s := range m.streams {
		r.Streams = append(r.Streams, s.Stream)
	}
	if dataset := m.app.Dataset(); dataset != nil && dataset.Dataset.Deadline > 0 && m.options.Size != nil {
		deadline := dataset.Dataset.Deadline
		// The margin is for the queues to empty and the stages to finish.
		margin := deadline/50 + time.Second/2
		r.Left = float64(max(m.options.Size()-read, 0))
		r.Time = max(deadline-time.Since(m.launched)-margin, 2*adapt.Period)
	}
	return r
}

// queued counts the records that wait in some streams.
func (m *monitor) queued(streams ...int) (records int64) {
	for _, s := range streams {
		records += m.streams[s].Waiting
	}
	return records
}

func (m *monitor) writeTrace() error {
	if m.trace == nil {
		return nil
	}
	seconds := strconv.FormatFloat(time.Since(m.begun).Seconds(), 'f', 2, 64)
	for i, instance := range m.graph.Instances {
		queue := strconv.FormatInt(m.queued(instance.In...)+m.queued(instance.Out...), 10)
		for n, p := range instance.Stage.Parameters {
			value := strconv.FormatFloat(m.values[i][n], 'g', 6, 64)
			_ = m.trace.Write([]string{seconds, instance.Name, p.Name, value, queue})
		}
	}
	m.trace.Flush()
	if err := m.trace.Error(); err != nil {
		return fmt.Errorf("write the trace: %w", err)
	}
	return nil
}

// usage adds this run's work to that of the runs which it resumes.
func (m *monitor) usage() map[string]Usage {
	all := map[string]Usage{}
	for i, instance := range m.graph.Instances {
		earlier := m.options.Resume.Usage[instance.Name]
		u := Usage{Bytes: earlier.Bytes + m.stages[i].Bytes, Weighted: slices.Clone(m.stages[i].Weighted)}
		for n := range min(len(earlier.Weighted), len(u.Weighted)) {
			u.Weighted[n] += earlier.Weighted[n]
		}
		all[instance.Name] = u
	}
	return all
}

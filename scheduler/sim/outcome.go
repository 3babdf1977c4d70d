package sim

import (
	"context"
	"errors"
	"math"

	"github.com/sluice/sluice/model"
)

// An Outcome is how a scenario went.
type Outcome struct {
	Seconds float64     `json:"seconds"`
	Peak    model.Bytes `json:"peak"`
	Fetched model.Bytes `json:"fetched"`
	// Idle is the share of the jobs' slot time that was spent waiting for data.
	Idle     float64          `json:"idle"`
	Datasets []DatasetOutcome `json:"datasets"`
	Jobs     []JobOutcome     `json:"jobs"`
}

// A DatasetOutcome has the limits that the dataset ended with.
type DatasetOutcome struct {
	Name string `json:"name"`
	model.Limits
	Fetched model.Bytes `json:"fetched"`
}

// A JobOutcome is how one job went.
type JobOutcome struct {
	Name    string           `json:"name"`
	Tasks   model.TaskCounts `json:"tasks"`
	Cause   string           `json:"cause,omitempty"` // of its first failure
	Seconds float64          `json:"seconds"`
	Idle    float64          `json:"idle"`
}

func (s *site) outcome() Outcome {
	o := Outcome{Seconds: s.now, Peak: s.policy.View().Peak}
	for _, d := range s.datasets {
		o.Fetched += d.fetched
		o.Datasets = append(o.Datasets, DatasetOutcome{d.Name, s.policy.ViewDataset(d.id).Limits, d.fetched})
	}
	idle := func(starved, busy float64) float64 { return starved / max(starved+busy, math.SmallestNonzeroFloat64) }
	var starved, busy float64
	for _, j := range s.jobs {
		starved, busy = starved+j.starved.Seconds(), busy+j.busy
		o.Jobs = append(o.Jobs, JobOutcome{j.Name, j.tasks, j.cause, j.ended, idle(j.starved.Seconds(), j.busy)})
	}
	o.Idle = idle(starved, busy)
	return o
}

// Failed counts the tasks that could never fit.
func (o Outcome) Failed() (tasks int64) {
	for _, j := range o.Jobs {
		tasks += j.Tasks.Failed
	}
	return tasks
}

// Tolerance is how much longer than with ample disk the work may take on a budget that is Enough.
const Tolerance = 0.02

// Advice is an outcome, and what other budgets would do.
type Advice struct {
	Outcome
	// Ample is the outcome with no budget, where the limits have all that they ask for.
	Ample Outcome `json:"ample"`
	// Enough is the least budget, to within a tenth, on which the work takes about as long as that.
	Enough model.Bytes `json:"enough"`
}

// Advise simulates a scenario, and then searches for the disk that it needs.
func Advise(ctx context.Context, s Scenario) (a Advice, err error) {
	if a.Outcome, err = Run(ctx, s); err != nil {
		return a, err
	}
	if a.Ample = a.Outcome; s.Budget != 0 {
		s.Budget = 0
		if a.Ample, err = Run(ctx, s); err != nil {
			return a, err
		}
	}
	tooLittle, enough := float64(block), float64(a.Ample.Peak)
	for enough > 1.1*tooLittle {
		// The answer is seldom far below the peak, and the runs on tiny budgets are the slowest.
		s.Budget = model.Bytes(max(enough/8, math.Sqrt(tooLittle*enough)))
		switch o, err := runFor(ctx, s, (1+Tolerance)*a.Ample.Seconds); {
		case err == nil && o.Failed() == 0:
			enough = float64(s.Budget)
		case err == nil || errors.Is(err, errOvertime):
			tooLittle = float64(s.Budget)
		default:
			return a, err
		}
	}
	a.Enough = model.Bytes(enough)
	return a, nil
}

package sim

import "github.com/sluice/sluice/model"

// An Outcome is how a scenario went.
type Outcome struct {
	Seconds float64     `json:"seconds"`
	Peak    model.Bytes `json:"peak"`
	Fetched model.Bytes `json:"fetched"`
	// Idle is the share of the jobs' slot time that was spent waiting for data.
	Idle float64 `json:"idle"`
	// PeakRecalls is the most files that had been asked for from tape and not released.
	PeakRecalls int `json:"peak_recalls,omitempty"`

	Datasets []DatasetOutcome `json:"datasets"`
	Jobs     []JobOutcome     `json:"jobs"`
}

// A DatasetOutcome has the limits that the dataset ended with.
type DatasetOutcome struct {
	Name string `json:"name"`
	model.Limits
	// LimitsReason is the tuner's reason for the last of its LimitChanges.
	LimitsReason string      `json:"limits_reason,omitempty"`
	LimitChanges int         `json:"limit_changes"`
	Fetched      model.Bytes `json:"fetched"`
	Recalled     int         `json:"recalled,omitempty"` // files that came from tape
}

// A JobOutcome is how one job went.
type JobOutcome struct {
	Name    string           `json:"name"`
	Tasks   model.TaskCounts `json:"tasks"`
	Cause   string           `json:"cause,omitempty"` // of its first failure
	Seconds float64          `json:"seconds"`
	Idle    float64          `json:"idle"`
	// FirstStart is the second at which its first task started.
	FirstStart float64 `json:"first_start"`
}

// Failed counts the tasks that could never fit.
func (o Outcome) Failed() (tasks int64) {
	for _, j := range o.Jobs {
		tasks += j.Tasks.Failed
	}
	return tasks
}

func (s *simulation) outcome() Outcome {
	o := Outcome{Seconds: s.now, Peak: s.policy.View().Peak, PeakRecalls: s.peakRecalls}
	for _, d := range s.datasets {
		o.Fetched += d.fetched
		o.Datasets = append(o.Datasets, DatasetOutcome{
			Name:         d.Name,
			Limits:       s.policy.ViewDataset(d.id).Limits,
			LimitsReason: d.reason,
			LimitChanges: d.limitChanges,
			Fetched:      d.fetched,
			Recalled:     d.recalled,
		})
	}
	var starved, busy float64
	for _, j := range s.jobs {
		starved += j.starved.Seconds()
		busy += j.busySeconds
		o.Jobs = append(o.Jobs, JobOutcome{
			Name:       j.Name,
			Tasks:      j.tasks,
			Cause:      j.firstFailure,
			Seconds:    j.endedAt,
			Idle:       idleShare(j.starved.Seconds(), j.busySeconds),
			FirstStart: j.firstStart,
		})
	}
	o.Idle = idleShare(starved, busy)
	return o
}

func idleShare(starved, busy float64) float64 {
	if starved == 0 {
		return 0
	}
	return starved / (starved + busy)
}

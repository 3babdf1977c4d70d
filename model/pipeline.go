package model

import "time"

// A Pipeline is a GATES application that reads a job's files.
type Pipeline struct {
	// App is the path or URL of the application's XML description.
	App      string            `json:"app" yaml:"app"`
	Settings map[string]string `json:"settings,omitempty" yaml:"settings"`
}

// PipelineStatus is a snapshot of a running or ended pipeline.
type PipelineStatus struct {
	App string `json:"app"`
	// Waiting says what holds the pipeline up, such as a node that has no machine or a stage that does not answer.
	Waiting string `json:"waiting,omitempty"`
	// Stages has an entry for each copy of each stage, upstream ones first.
	Stages  []StageStatus  `json:"stages"`
	Streams []StreamStatus `json:"streams"`
	// Times dates the entries of every History: one a second, for the last five minutes.
	Times []time.Time `json:"times"`
	// Checkpoint is when the stages last saved their state, if they have.
	Checkpoint time.Time `json:"checkpoint,omitzero"`
	// Notes says, once the pipeline has ended, what sampling produced its result.
	Notes []string `json:"notes,omitempty"`
	// Result is the path of the file that holds the result, once that is whole.
	Result string `json:"result,omitempty"`
}

// StageStatus is a snapshot of one copy of a stage.
type StageStatus struct {
	Name string `json:"name"` // "count", or "count.2" for one of several copies
	Code string `json:"code"` // the built-in stage or the program that it runs
	Node string `json:"node"`
	// Depth is the number of stages on the longest path that leads to this one.
	Depth int `json:"depth"`

	In  int64 `json:"in"`  // records so far
	Out int64 `json:"out"` // records so far
	// Busy is the share of the last second that it spent working.
	Busy float64 `json:"busy"`
	// Queue counts the records that wait for it, on its links too.
	Queue        int64   `json:"queue"`
	QueueHistory []int64 `json:"queue_history"`

	Parameters []ParameterStatus `json:"parameters,omitempty"`
	// Current is the stage's result so far, and Note says how far to trust it.
	Current []string `json:"current,omitempty"`
	Note    string   `json:"note,omitempty"`
	// Omitted counts the lines of the result that come after Current.
	Omitted int `json:"omitted,omitempty"`
}

// ParameterStatus is a snapshot of one adjustment parameter.
type ParameterStatus struct {
	Name string  `json:"name"`
	Min  float64 `json:"min"`
	Max  float64 `json:"max"`
	// Adaptive is false for a value that is pinned, or that nothing forces to move.
	Adaptive bool      `json:"adaptive"`
	Value    float64   `json:"value"`
	History  []float64 `json:"history"`
	// Mean weighs each value so far by the data that was handled under it.
	Mean float64 `json:"mean"`
}

// StreamStatus is a snapshot of the connection between two stages.
type StreamStatus struct {
	From   string `json:"from"`
	To     string `json:"to"`
	Remote bool   `json:"remote"` // the stages are on different nodes
	Rate   Rate   `json:"rate"`   // over the last second
	Limit  Rate   `json:"limit,omitempty"`
}

package api

import "github.com/sluice/sluice/model"

// A PreviewRequest is a job that has not been submitted.
type PreviewRequest struct {
	JobRequest
	// Dataset, if it is set, has not been registered either. The job reads it before those that it names.
	Dataset *model.DatasetSpec `json:"dataset,omitempty"`
}

// A Preview says what a job would do. The fields are as in sluice.Plan.
type Preview struct {
	Files   int64    `json:"files"`
	Columns []string `json:"columns,omitempty"`
	// Tasks counts as failed those that were rejected while planning.
	Tasks     model.TaskCounts `json:"tasks"`
	WouldFail int64            `json:"would_fail"`

	// Size sums the files to fetch, other than the UnknownSizes.
	Size         model.Bytes `json:"size"`
	UnknownSizes int64       `json:"unknown_sizes"`
	OnTape       int64       `json:"on_tape"`
	Budget       model.Bytes `json:"budget"`
	LargestNeeds model.Bytes `json:"largest_needs"`
	TooLarge     int64       `json:"too_large"`

	Rejected    []string `json:"rejected,omitempty"`
	Unreachable []string `json:"unreachable,omitempty"`
	Commands    []string `json:"commands,omitempty"`
}

// Work is a kind of thing that a job does.
type Work string

// The kinds of work. A shell script is a command.
const (
	TemplateWork Work = "template"
	LeaseWork    Work = "lease"
	CommandWork  Work = "command"
	PipelineWork Work = "pipeline"
)

// AllowedKeys says what a caller may put in a request, so that a form need offer nothing else.
type AllowedKeys struct {
	// Dataset is empty if any key is allowed.
	Dataset []string `json:"dataset,omitempty"`
	// Job has an entry for each kind of work that the caller may ask for. It is empty if any key is allowed with that.
	Job map[Work][]string `json:"job"`
}

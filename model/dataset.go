package model

import "time"

// A Dataset is an ordered, possibly growing, list of remote files.
type Dataset struct {
	ID DatasetID
	// Owner is the account whose access rules and cap on space apply. The
	// empty account is the site's own, and has neither.
	Owner string
	DatasetSpec
}

// A DatasetSpec is what a user says about a dataset.
type DatasetSpec struct {
	Name string `json:"name" yaml:"name"`
	// Sources are files, directories and globs: URLs or absolute local paths.
	Sources []string `json:"sources,omitempty" yaml:"sources"`
	Listing `yaml:",inline"`
	// Limits that are not zero are pinned; the others are tuned.
	Limits `yaml:",inline"`
	// Cover is how long an outage the jobs should survive on stock. Nil means DefaultCover.
	Cover *Duration `json:"cover,omitempty" yaml:"cover"`
}

// DefaultCover is the cover of a dataset that names none.
const DefaultCover = Duration(time.Minute)

// Limits bound a dataset's stock: fetching starts below Lower and stops at Upper.
type Limits struct {
	Lower Bytes `json:"lower,omitempty" yaml:"lower"`
	Upper Bytes `json:"upper,omitempty" yaml:"upper"`
}

// Under returns l with each limit that is set in pinned put in its place. A
// tuned limit gives way to a pinned one, so that Lower never passes Upper.
func (l Limits) Under(pinned Limits) Limits {
	if pinned.Lower > 0 {
		l = Limits{pinned.Lower, max(l.Upper, pinned.Lower)}
	}
	if pinned.Upper > 0 {
		l = Limits{min(l.Lower, pinned.Upper), pinned.Upper}
	}
	return l
}

// A Proposal is a tuner's choice of limits for one dataset.
type Proposal struct {
	Dataset DatasetID
	Limits
	Reason string
}

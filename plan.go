package sluice

import (
	"math"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
)

// A Plan says what a request would do.
type Plan struct {
	// Sources says what was found in each source and list.
	Sources []catalog.SourceSummary
	// Columns has the names of the lists' columns.
	Columns []string
	// Files counts the distinct files.
	Files int64
	// Tasks counts as failed those that were rejected while planning.
	Tasks model.TaskCounts
	// Rejected has the causes of the first of those.
	Rejected []string

	// ToFetch sums the files of the tasks that are left to run.
	ToFetch Amount
	// OnTape sums those of them that must first be recalled from tape, or restored from an archive.
	OnTape Amount
	// NeedRestore sums those of OnTape that cannot be had without Options.Restore.
	NeedRestore Amount
	// With sums the files that every task needs.
	With Amount
	// Budget is the site's or, if nodes fetch the files, each node's. It is zero if that is left to the nodes.
	Budget model.Bytes
	// Largest is the task that needs the most space, or nil if no size is known.
	Largest *model.Task
	// LargestNeeds is that space: its files, the shared files and its scratch.
	LargestNeeds model.Bytes
	// TooLarge counts the tasks that can never fit in the budget.
	TooLarge int64
	// Notices are as for Run.Notices.
	Notices []string
	// Unreachable says why files could not be fetched. The first file on each of the first few servers is tried.
	Unreachable []string
	// WouldFail counts the tasks that are sure to fail, for any of these reasons.
	WouldFail int64

	// Commands shows the first tasks. Files appear by their names, as they have no place yet.
	Commands []string
}

// An Amount is the size of some files, as far as it is known.
type Amount struct {
	Bytes model.Bytes
	Files int64
	// Unknown counts the files whose size is not known, and so not in Bytes.
	Unknown int64
}

func (a *Amount) add(files []model.File) {
	for _, f := range files {
		a.Files++
		if f.Size < 0 {
			a.Unknown++
		} else {
			a.Bytes += f.Size
		}
	}
}

func (a *Amount) scale(factor float64) {
	a.Bytes = model.Bytes(math.Round(float64(a.Bytes) * factor))
	a.Files = int64(math.Round(float64(a.Files) * factor))
	a.Unknown = int64(math.Round(float64(a.Unknown) * factor))
}

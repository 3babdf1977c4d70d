package model

import "time"

// Listing says how a dataset's files are found, beyond its sources.
type Listing struct {
	// Lists are URLs or absolute paths of lists of files; "-" is standard input.
	Lists []string `json:"lists,omitempty" yaml:"lists"`
	// Base is the URL that relative paths in a list start from.
	Base string `json:"base,omitempty" yaml:"base"`
	// Headers, each "Name: value", go with requests to the servers of the sources and the base. They are secrets.
	Headers []string `json:"headers,omitempty" yaml:"headers"`
	// Columns maps a meaning, such as url or md5, to a list's own column name.
	Columns map[string]string `json:"columns,omitempty" yaml:"columns"`
	// Checksums locates a list of digests for the files of the sources.
	Checksums string `json:"checksums,omitempty" yaml:"checksums"`
	// Include keeps only the files whose paths match one of these globs.
	Include []string `json:"include,omitempty" yaml:"include"`
	// Exclude leaves out the files and directories whose paths match one of these globs.
	Exclude []string `json:"exclude,omitempty" yaml:"exclude"`
	// Sidecar has the suffixes of files that come along with others, as x.bam.bai or x.bai does with x.bam.
	Sidecar []string `json:"sidecar,omitempty" yaml:"sidecar"`
	// Dirs makes one input of each directory that a glob matches or a row names.
	Dirs bool `json:"dirs,omitempty" yaml:"dirs"`
	// Unpack puts the members of zip and tar archives in the place of those archives.
	Unpack bool `json:"unpack,omitempty" yaml:"unpack"`
	// Follow keeps watching the sources for new files.
	Follow bool `json:"follow,omitempty" yaml:"follow"`
	// Settle is how long a followed file must stay unchanged. Zero means DefaultSettle.
	Settle Duration `json:"settle,omitempty" yaml:"settle"`
}

// DefaultSettle is the Settle of a listing that names none.
const DefaultSettle = Duration(10 * time.Second)

// Grouping says how a job's files become tasks.
type Grouping struct {
	// Group is a regular expression; files whose paths give the same capture make one task.
	Group string `json:"group,omitempty" yaml:"group"`
	// GroupBy names a column; rows that have the same value in it make one task.
	GroupBy string `json:"group_by,omitempty" yaml:"group_by"`
	// GroupSize is how many inputs make a group whole.
	GroupSize int `json:"group_size,omitempty" yaml:"group_size"`
	// Window is "N" or "N:STEP". Each task has N neighbours, and begins STEP after the one before.
	Window string `json:"window,omitempty" yaml:"window"`
	// Batch is the most inputs that a task is given.
	Batch int `json:"batch,omitempty" yaml:"batch"`
	// Shard is "I/N", with I from 1. It takes one of N shares, by a hash of each task's names.
	Shard string `json:"shard,omitempty" yaml:"shard"`
	// Epochs is how many times to go over the files.
	Epochs int `json:"epochs,omitempty" yaml:"epochs"`
	// FirstEpoch is the number of the first of those epochs.
	FirstEpoch int `json:"first_epoch,omitempty" yaml:"first_epoch"`
	// Shuffle seeds the order of each epoch. Nil keeps the listed order.
	Shuffle *int64 `json:"shuffle,omitempty" yaml:"shuffle"`
	// World is how many equal shares each epoch is dealt into, in its order.
	World int `json:"world,omitempty" yaml:"world"`
	// Rank says which of those shares to take, counting from 0.
	Rank int `json:"rank,omitempty" yaml:"rank"`
	// DropLast evens the shares by dropping the end of each epoch, and not by repeating its start.
	DropLast bool `json:"drop_last,omitempty" yaml:"drop_last"`
	// Skip leaves out that many tasks from the start of a rank's share.
	Skip int64 `json:"skip,omitempty" yaml:"skip"`
	// First keeps only that many tasks, if it is not zero.
	First int64 `json:"first,omitempty" yaml:"first"`
}

// Grouped says whether files are gathered by a key.
func (g Grouping) Grouped() bool { return g.Group != "" || g.GroupBy != "" }

// GathersFiles says whether a file's task may be planned only once later files have been listed.
func (g Grouping) GathersFiles() bool {
	return g.Grouped() || g.Batch > 1 || g.Window != "" || g.Shuffle != nil || g.World > 0 || g.FirstEpoch > 0
}

package model

// Listing says how a dataset's files are found, beyond its sources.
type Listing struct {
	// Lists are URLs or absolute paths of lists of files; "-" is standard input.
	Lists []string `json:"lists,omitempty" yaml:"lists"`
	// Base is the URL that relative paths in a list start from.
	Base string `json:"base,omitempty" yaml:"base"`
	// Columns maps a meaning, such as url or md5, to a list's own column name.
	Columns map[string]string `json:"columns,omitempty" yaml:"columns"`
	// Checksums locates a list of digests for the files of the sources.
	Checksums string   `json:"checksums,omitempty" yaml:"checksums"`
	Include   []string `json:"include,omitempty" yaml:"include"`
	Exclude   []string `json:"exclude,omitempty" yaml:"exclude"`
	// Follow keeps watching the sources for new files.
	Follow bool `json:"follow,omitempty" yaml:"follow"`
	// Settle is how long a followed file must stay unchanged. Zero means DefaultSettle.
	Settle Duration `json:"settle,omitempty" yaml:"settle"`
}

// DefaultSettle is ten seconds.
const DefaultSettle = Duration(10e9)

// Grouping says how a job's files become tasks.
type Grouping struct {
	// Group is a regular expression; files whose paths give the same capture make one task.
	Group     string `json:"group,omitempty" yaml:"group"`
	GroupSize int    `json:"group_size,omitempty" yaml:"group_size"`
	Batch     int    `json:"batch,omitempty" yaml:"batch"`
	Shard     string `json:"shard,omitempty" yaml:"shard"` // "I/N", with I from 1
	Epochs    int    `json:"epochs,omitempty" yaml:"epochs"`
	// Shuffle seeds the order of each epoch. Nil keeps the listed order.
	Shuffle *int64 `json:"shuffle,omitempty" yaml:"shuffle"`
	// First keeps only that many tasks, if it is not zero.
	First int64 `json:"first,omitempty" yaml:"first"`
}

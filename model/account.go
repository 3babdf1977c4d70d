package model

import "strings"

// SiteAccount stands for the site's own, empty, account where one must be written. No account's name starts with an underscore.
const SiteAccount = "_site"

// FullName is the name of an account's dataset or job within a site, such as "ann:train". Each
// account thus has names of its own. The site's own datasets and jobs have only their short names.
func FullName(owner, short string) string {
	if owner == "" {
		return short
	}
	return owner + ":" + short
}

// SplitName undoes FullName.
func SplitName(full string) (owner, short string) {
	if owner, short, found := strings.Cut(full, ":"); found {
		return owner, short
	}
	return "", full
}

// ShortName is a dataset's or a job's name without its account.
func ShortName(full string) string {
	_, short := SplitName(full)
	return short
}

// AccountLimits bound what one account may use of a site. A limit that is zero does not apply.
type AccountLimits struct {
	// Quota caps the files that its tasks hold, whoever owns their datasets, and their scratch.
	Quota Bytes `json:"quota,omitempty" yaml:"quota"`
	// Share is its weight among the accounts. Zero means the weight of its heaviest job.
	Share int `json:"share,omitempty" yaml:"share"`
	// Slots caps its tasks in the site's slots.
	Slots int `json:"slots,omitempty" yaml:"slots"`
	// MaxRate caps the transfers of its own datasets and jobs together.
	MaxRate WrittenRate `json:"max_rate,omitempty" yaml:"max_rate"`
	// MaxLease is the longest that a worker may hold a task, with all renewals.
	MaxLease Duration `json:"max_lease,omitempty" yaml:"max_lease"`
	// MaxJobs caps its jobs that have not ended.
	MaxJobs     int `json:"max_jobs,omitempty" yaml:"max_jobs"`
	MaxDatasets int `json:"max_datasets,omitempty" yaml:"max_datasets"`
	// MaxFiles caps the files of all its datasets together.
	MaxFiles int64 `json:"max_files,omitempty" yaml:"max_files"`
	// MaxListBytes caps what its datasets' listings, and the lists that it has sent, take of the journal.
	MaxListBytes Bytes `json:"max_list_bytes,omitempty" yaml:"max_list_bytes"`
}

// Usage is what an account has used of a site.
type Usage struct {
	Account   string `json:"account"`
	Suspended bool   `json:"suspended"`

	// These totals only rise. They outlast restarts, and the jobs and datasets that they came from.
	TasksDone   int64   `json:"tasks_done"`
	TasksFailed int64   `json:"tasks_failed"`
	Consumed    Bytes   `json:"consumed"`
	BusySeconds float64 `json:"busy_seconds"`
	Fetched     Bytes   `json:"fetched"`

	// These say what it has now, in the terms of its Limits.
	Jobs      int   `json:"jobs"`
	Running   int   `json:"running"`
	Held      Bytes `json:"held"`
	Datasets  int   `json:"datasets"`
	Files     int64 `json:"files"`
	ListBytes Bytes `json:"list_bytes"`

	Limits AccountLimits `json:"limits"`
}

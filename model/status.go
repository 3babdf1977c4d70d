package model

import "time"

// SiteStatus is a snapshot of a running engine. Counters marked "so far" only
// rise while the engine runs, so the difference of two snapshots gives a rate.
type SiteStatus struct {
	Time   time.Time `json:"time"`
	Budget Bytes     `json:"budget"`
	Used   Bytes     `json:"used"` // reserved against the budget
	Peak   Bytes     `json:"peak"`
	// DiskFull says that the disk has less room than the budget, and that work waits for it.
	DiskFull bool `json:"disk_full,omitempty"`
	// DiskFullSince is set while that holds, and also while the site's disk is full and no work waits for it.
	DiskFullSince time.Time `json:"disk_full_since,omitzero"`

	Draining  bool `json:"draining,omitempty"`
	Slots     int  `json:"slots"`
	BusySlots int  `json:"busy_slots"`

	Datasets []DatasetStatus `json:"datasets"`
	Jobs     []JobStatus     `json:"jobs"`
	Hosts    []HostStatus    `json:"hosts"`
	Nodes    []NodeStatus    `json:"nodes,omitempty"`

	FailingSensors []SensorFailure `json:"failing_sensors,omitempty"`
}

// DatasetStatus is a snapshot of one dataset.
type DatasetStatus struct {
	ID      DatasetID `json:"id"`
	Name    string    `json:"name"`
	Owner   string    `json:"owner,omitempty"`
	Listing bool      `json:"listing"` // more files may still be found
	Error   string    `json:"error,omitempty"`
	Files   int64     `json:"files"`

	ErrorSince time.Time `json:"error_since,omitzero"`
	// Outages has the servers in trouble that it is being listed from, or that its jobs fetch from.
	Outages []Outage `json:"outages,omitempty"`

	Stock   Bytes `json:"stock"`   // in flight, waiting or in use
	Waiting Bytes `json:"waiting"` // staged, for tasks that have not started
	InUse   Bytes `json:"in_use"`
	Filling bool  `json:"filling"`
	Limits
	Pinned       Limits   `json:"pinned"`
	LimitsReason string   `json:"limits_reason,omitempty"`
	Cover        Duration `json:"cover"`
	// CoverGiven says that the user chose Cover. Otherwise the tuner may hold more or less.
	CoverGiven bool `json:"cover_given,omitempty"`

	// Demand is what its running jobs consume when no slot waits for data,
	// in the units of stock. It is zero until a task has ended.
	Demand Rate `json:"demand"`
	// ByteDemand is Demand in the bytes that cross the network, without the rounding to disk blocks.
	ByteDemand Rate `json:"byte_demand"`
	// Slots is how many tasks on it can run at once, and TaskSize their mean stock.
	Slots    int   `json:"slots"`
	TaskSize Bytes `json:"task_size"`
	// Lead is the mean time from a file's first request to its last byte.
	Lead    Duration `json:"lead"`
	Hosts   []string `json:"hosts,omitempty"` // the origins that it fetches from
	Streams int      `json:"streams"`         // busy with its files now
	Fetched Bytes    `json:"fetched"`         // so far
}

// JobStatus is a snapshot of one job.
type JobStatus struct {
	ID       JobID      `json:"id"`
	Name     string     `json:"name"`
	Owner    string     `json:"owner,omitempty"`
	Datasets []string   `json:"datasets"`
	State    JobState   `json:"state"`
	Tasks    TaskCounts `json:"tasks"`
	Planning bool       `json:"planning"` // Tasks.Total may still rise
	// Reason says what the job is waiting for, or why it failed.
	Reason string `json:"reason,omitempty"`
	// Outages has the servers in trouble that it needs, and DiskFull says that it waits for free space.
	Outages  []Outage `json:"outages,omitempty"`
	DiskFull bool     `json:"disk_full,omitempty"`
	// HeldSince is set while the job starts nothing until someone does what Reason says.
	HeldSince time.Time `json:"held_since,omitzero"`
	// NodeTroubleSince is set, in the status of a site, while any of the job's nodes is in trouble.
	NodeTroubleSince time.Time `json:"node_trouble_since,omitzero"`
	// FailingSince is when the first of its failed tasks failed, if that is known.
	FailingSince time.Time `json:"failing_since,omitzero"`

	Slots    int `json:"slots"`
	Weight   int `json:"weight"`
	Running  int `json:"running"`
	Ready    int `json:"ready"`    // staged, and waiting for a slot
	Fetching int `json:"fetching"` // admitted, and waiting for files
	// Parked counts the tasks near the front that are set aside because their host is slow or in trouble.
	Parked int `json:"parked,omitempty"`
	// Recall is the zero value unless the job has met files on tape.
	Recall RecallStatus `json:"recall,omitzero"`

	// Consumed and BusySeconds are the input and the slot time of the attempts
	// that have ended so far. Their ratio is the rate of one busy slot.
	Consumed    Bytes   `json:"consumed"`
	BusySeconds float64 `json:"busy_seconds"`
	// QueuedSeconds is the part of BusySeconds spent in a batch system's queue.
	QueuedSeconds float64 `json:"queued_seconds,omitempty"`
	// StarvedSeconds is the slot time so far that stood idle for want of data.
	StarvedSeconds float64 `json:"starved_seconds"`
	// Kept counts the files that tasks left beside their inputs.
	Kept int64 `json:"kept,omitempty"`

	Started  time.Time `json:"started"`
	Finished time.Time `json:"finished,omitzero"`
}

// HostStatus is a snapshot of the transfers from one server.
type HostStatus struct {
	Origin  string `json:"origin"`
	Owner   string `json:"owner,omitempty"`
	Streams int    `json:"streams"` // connections open
	Busy    int    `json:"busy"`    // of those, transferring now
	// Allowed is how many connections the server lets us open, once it has refused one.
	Allowed int    `json:"allowed,omitempty"`
	Trouble string `json:"trouble,omitempty"` // why it is being waited for

	TroubleKind  TroubleKind `json:"trouble_kind,omitempty"`
	TroubleSince time.Time   `json:"trouble_since,omitzero"`

	// Received and BusySeconds are the bytes so far, and the time so far
	// during which any stream had work. Their ratio is the link's rate.
	Received    Bytes   `json:"received"`
	BusySeconds float64 `json:"busy_seconds"`
	// StreamRate is what one busy stream has recently carried.
	StreamRate Rate `json:"stream_rate"`
}

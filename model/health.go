package model

import (
	"cmp"
	"slices"
	"time"
)

// Health is the one account of how a site is doing. The dashboard, the command
// line, the metrics and the log all show this, and judge nothing themselves.
type Health struct {
	Verdict Verdict `json:"verdict"`
	// Alarms has the errors before the warnings. Of each, lasting conditions come before failed work, and then the latest first.
	Alarms []Alarm `json:"alarms"`
}

// A Verdict sums up a site's health.
type Verdict string

// The verdicts. Any alarm makes it NeedsAttention.
const (
	NeedsAttention Verdict = "needs attention"
	ShuttingDown   Verdict = "shutting down"
	Healthy        Verdict = "healthy"
	// Busy says that only tasks of a paused job are running, or of a job that the status leaves out.
	Busy Verdict = "busy"
	Idle Verdict = "idle"
)

// An Alarm is something that a person should look at. It lasts as long as its cause.
type Alarm struct {
	Kind     AlarmKind `json:"kind"`
	Severity Severity  `json:"severity"`
	// Subject is the origin of the server, or the name of the dataset, job or sensor.
	Subject string    `json:"subject,omitempty"`
	Owner   string    `json:"owner,omitempty"`
	Since   time.Time `json:"since"`
	// HoldsUp names the jobs that are slowed or stopped just now.
	HoldsUp []string `json:"holds_up,omitempty"`

	// The rest is for people. Each is a sentence without its capital and its full stop.
	What   string `json:"what"`
	Cause  string `json:"cause,omitempty"`
	Effect string `json:"effect"`
	Remedy string `json:"remedy"`
}

// rank keeps a pile of failed jobs from hiding an outage.
func (a Alarm) rank() (rank int) {
	if a.Severity == SeverityWarning {
		rank += 2
	}
	if a.Kind.IsFailure() {
		rank++
	}
	return rank
}

// An AlarmKind says what an Alarm is about.
type AlarmKind string

// The kinds of alarm.
const (
	AlarmDisk    AlarmKind = "disk"
	AlarmServer  AlarmKind = "server"
	AlarmListing AlarmKind = "listing"
	AlarmJob     AlarmKind = "job"
	AlarmTasks   AlarmKind = "tasks"
	AlarmHold    AlarmKind = "hold"
	AlarmNodes   AlarmKind = "nodes"
	AlarmSensor  AlarmKind = "sensor"
)

// AlarmKinds lists every kind.
var AlarmKinds = []AlarmKind{AlarmDisk, AlarmServer, AlarmListing, AlarmJob, AlarmTasks, AlarmHold, AlarmNodes, AlarmSensor}

// IsFailure says whether the alarm is about work that has failed, and so stays until someone acts.
func (k AlarmKind) IsFailure() bool { return k == AlarmListing || k == AlarmJob || k == AlarmTasks }

// Severity says whether an alarm's cause has stopped any work.
type Severity string

// The severities.
const (
	SeverityError   Severity = "error"
	SeverityWarning Severity = "warning"
)

// A TroubleKind classes what is wrong with a server, by what can be done about it.
type TroubleKind string

// The kinds of trouble.
const (
	TroubleUnreachable TroubleKind = "unreachable" // it refuses connections, or says nothing
	TroubleErrors      TroubleKind = "errors"      // it answers with errors of its own
	TroubleLogin       TroubleKind = "login"       // it no longer takes the credentials
	TroubleThrottled   TroubleKind = "throttled"   // it asks to be left alone
)

// An Outage is the trouble of a server that a dataset or a job needs.
type Outage struct {
	Origin string `json:"origin"`
	// Owner is the account as which the server is asked.
	Owner string      `json:"owner,omitempty"`
	Kind  TroubleKind `json:"kind"`
	Since time.Time   `json:"since"`
}

// Health judges a snapshot. It speaks only of the datasets and jobs that the snapshot has.
func (s SiteStatus) Health() Health {
	alarms := slices.Concat(s.diskAlarms(), s.serverAlarms(), s.listingAlarms(), s.jobAlarms(), s.nodeAlarms(), s.sensorAlarms())
	slices.SortStableFunc(alarms, func(a, b Alarm) int { return cmp.Or(a.rank()-b.rank(), b.Since.Compare(a.Since)) })
	switch {
	case len(alarms) > 0:
		return Health{NeedsAttention, alarms}
	case s.Draining:
		return Health{ShuttingDown, []Alarm{}}
	case slices.ContainsFunc(s.Jobs, func(j JobStatus) bool { return j.State == JobRunning }):
		return Health{Healthy, []Alarm{}}
	case s.BusySlots > 0:
		return Health{Busy, []Alarm{}}
	}
	return Health{Idle, []Alarm{}}
}

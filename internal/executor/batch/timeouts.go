package batch

import (
	"cmp"
	"time"
)

// timeouts say how long trouble may last. Only tests change them.
type timeouts struct {
	// Vanished is how long a job may be out of the queue with no result.
	// A shared filesystem can be slow to show one.
	Vanished time.Duration
	// Heartbeat is the time between a running job's heartbeats.
	Heartbeat time.Duration
	// Silent is how long a job that has started may be both unlisted and without a heartbeat.
	Silent time.Duration
	// Held is how long a job may be held.
	Held time.Duration
	// Refused is how long submissions may be refused, if none has ever been accepted.
	Refused time.Duration
	// Idle is how long a pilot waits for a task.
	Idle time.Duration
	// Validation is how long the check of a job's settings may take.
	Validation time.Duration
}

var defaultTimeouts = timeouts{
	Vanished:   15 * time.Second,
	Heartbeat:  10 * time.Second,
	Silent:     time.Minute,
	Held:       2 * time.Minute,
	Refused:    2 * time.Minute,
	Idle:       time.Minute,
	Validation: 5 * time.Second,
}

func (t timeouts) withDefaults() timeouts {
	return timeouts{
		Vanished:   cmp.Or(t.Vanished, defaultTimeouts.Vanished),
		Heartbeat:  cmp.Or(t.Heartbeat, defaultTimeouts.Heartbeat),
		Silent:     cmp.Or(t.Silent, defaultTimeouts.Silent),
		Held:       cmp.Or(t.Held, defaultTimeouts.Held),
		Refused:    cmp.Or(t.Refused, defaultTimeouts.Refused),
		Idle:       cmp.Or(t.Idle, defaultTimeouts.Idle),
		Validation: cmp.Or(t.Validation, defaultTimeouts.Validation),
	}
}

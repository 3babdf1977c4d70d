package scheduler

import (
	"fmt"
	"slices"
)

// A phase is where a jobRun stands.
//
//	starting ──> running ──────────────────────────> finalizing ──> ended
//	   │            │                                   ^  ^  ^
//	   │            ├──> stopping ──────────────────────┘  │  │
//	   │            │       v                              │  │
//	   │            └──> suspending ───────────────────────┘  │
//	   └──────────────────────────────────────────────────────┘
type phase int

const (
	// starting: its executor is being made, and the policy does not know the job yet.
	starting phase = iota
	// running: its tasks are loaded and, unless the job is paused, started.
	running
	// stopping: it has failed or been cancelled, and waits for the attempts that have started.
	stopping
	// suspending: the engine is closing, and a later process will carry the job on.
	suspending
	// finalizing: no attempt is left. Its executor is being closed, and its end recorded.
	finalizing
	// ended: the engine has let go of it.
	ended
)

var nextPhases = [...][]phase{
	starting:   {running, finalizing},
	running:    {stopping, suspending, finalizing},
	stopping:   {suspending, finalizing},
	suspending: {finalizing},
	finalizing: {ended},
	ended:      nil,
}

func (p phase) String() string {
	return [...]string{"starting", "running", "stopping", "suspending", "finalizing", "ended"}[p]
}

// scheduled says whether the policy knows a job in this phase.
func (p phase) scheduled() bool { return p == running || p == stopping || p == suspending }

// enter is the only way in which a run changes its phase.
func (r *jobRun) enter(next phase) {
	if !slices.Contains(nextPhases[r.phase], next) {
		panic(fmt.Sprintf("scheduler: job %q cannot go from %v to %v", r.Name, r.phase, next))
	}
	r.phase = next
	if next != running {
		r.loader.stop()
	}
}

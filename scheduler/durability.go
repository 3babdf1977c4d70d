package scheduler

import (
	"slices"
	"time"
)

// unsafeAge is how long a task's output may wait to reach the disk.
const unsafeAge = time.Minute

// A durabilityWindow follows which finished tasks a power cut could still undo.
// The journal knows tasks by their wall-clock stamps, but that clock can jump,
// so their ages are taken from the monotonic clock.
type durabilityWindow struct{ seconds []commitSecond }

// A commitSecond has the earliest stamp among the tasks that were committed in one second.
type commitSecond struct {
	at    time.Duration // since the engine started
	stamp time.Time
}

// add records a commit, made that long after the engine started.
func (w *durabilityWindow) add(at time.Duration, stamp time.Time) {
	stamp = stamp.Round(0) // this drops the monotonic reading
	at = at.Truncate(time.Second) + time.Second
	last := len(w.seconds) - 1
	if last < 0 || w.seconds[last].at != at {
		w.seconds = append(w.seconds, commitSecond{at, stamp})
	} else if stamp.Before(w.seconds[last].stamp) {
		w.seconds[last].stamp = stamp
	}
}

// unsafeSince returns the stamp from which tasks are not safe yet, or zero if all are.
func (w *durabilityWindow) unsafeSince(now time.Duration) (earliest time.Time) {
	w.seconds = slices.DeleteFunc(w.seconds, func(s commitSecond) bool { return now-s.at > unsafeAge })
	for _, s := range w.seconds {
		if earliest.IsZero() || s.stamp.Before(earliest) {
			earliest = s.stamp
		}
	}
	return earliest
}

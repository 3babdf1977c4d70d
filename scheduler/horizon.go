package scheduler

import (
	"slices"
	"time"
)

// unsafeAge is how long a task's output may wait to reach the disk.
const unsafeAge = time.Minute

// A horizon follows which finished tasks a power cut could still undo. Their
// ages are real ones and their stamps are the calendar's, which can jump.
type horizon struct{ marks []mark }

// A mark has the earliest stamp among the tasks that were committed in one second.
type mark struct {
	at    time.Duration // since the engine started
	stamp time.Time
}

func (h *horizon) note(at time.Duration, stamp time.Time) {
	stamp = stamp.Round(0) // compare by the calendar
	at = at.Truncate(time.Second) + time.Second
	if last := len(h.marks) - 1; last < 0 || h.marks[last].at != at {
		h.marks = append(h.marks, mark{at, stamp})
	} else if stamp.Before(h.marks[last].stamp) {
		h.marks[last].stamp = stamp
	}
}

// since returns the stamp from which tasks are not safe yet, or zero if all are.
func (h *horizon) since(now time.Duration) (earliest time.Time) {
	h.marks = slices.DeleteFunc(h.marks, func(m mark) bool { return now-m.at > unsafeAge })
	for _, m := range h.marks {
		if earliest.IsZero() || m.stamp.Before(earliest) {
			earliest = m.stamp
		}
	}
	return earliest
}

package scheduler

import (
	"math/rand/v2"
	"testing"
	"time"
)

func TestTheLastMinuteIsCoveredHoweverTheClockJumps(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var h durabilityWindow
		var tasks []commitSecond
		var now time.Duration
		calendar, steady := time.Unix(2e9, 0), seed%2 == 0
		for range 300 {
			step := time.Duration(random.ExpFloat64() * float64(2*time.Second))
			now += step
			calendar = calendar.Add(step)
			if !steady && random.IntN(20) == 0 {
				calendar = calendar.Add(time.Duration(random.NormFloat64() * float64(time.Hour)))
			}
			h.add(now, calendar)
			tasks = append(tasks, commitSecond{now, calendar})
			since := h.unsafeSince(now)
			for _, task := range tasks {
				age, redone := now-task.at, !task.stamp.Before(since)
				if age <= unsafeAge && !redone || steady && age > unsafeAge+time.Second && redone {
					t.Fatalf("seed %d: a task that ended %v ago would be redone: %t", seed, age, redone)
				}
			}
		}
		if since := h.unsafeSince(now + 2*unsafeAge); !since.IsZero() {
			t.Fatalf("seed %d: after two idle minutes, tasks since %v would be redone", seed, since)
		}
	}
}

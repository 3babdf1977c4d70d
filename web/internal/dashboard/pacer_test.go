package dashboard

import (
	"slices"
	"testing"
	"time"
)

// watch plays pages that each come back when they are told to. It returns the
// share of the time spent drawing them, and the last wait.
func watch(pages int, cost time.Duration) (share float64, wait time.Duration) {
	var p pacer
	start := time.Unix(0, 0)
	due := slices.Repeat([]time.Time{start}, pages)
	now, drawing := start, time.Duration(0)
	for now.Sub(start) < 10*time.Minute {
		began := slices.MaxFunc([]time.Time{now, due[0]}, time.Time.Compare)
		now = began.Add(cost)
		drawing += cost
		wait = p.nextRefresh(began, now)
		due[0] = now.Add(wait)
		slices.SortFunc(due, time.Time.Compare)
	}
	return drawing.Seconds() / now.Sub(start).Seconds(), wait
}

func TestOpenPagesShareTwoPercentOfACore(t *testing.T) {
	for _, pages := range []int{1, 5, 20} {
		for _, cost := range []time.Duration{time.Millisecond, 5 * time.Millisecond, 12 * time.Millisecond} {
			if share, _ := watch(pages, cost); share > 0.021 {
				t.Errorf("%d pages of %v take %.1f%% of the time", pages, cost, 100*share)
			}
		}
	}
}

func TestPagesRefreshWithinBounds(t *testing.T) {
	if _, wait := watch(1, 5*time.Millisecond); wait != minRefresh {
		t.Errorf("a lone page waits %v, want %v", wait, minRefresh)
	}
	if _, wait := watch(50, 20*time.Millisecond); wait != maxRefresh {
		t.Errorf("one of a crowd waits %v, want %v", wait, maxRefresh)
	}
}

package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

func TestOnAHugeBudgetStockIsModestAndOutlastsAnOutage(t *testing.T) {
	const size, slots, task = 400e3, 2, 4 * time.Second
	need := slots * size * (1 + model.DefaultCover.Std().Seconds()/task.Seconds())
	for name, refusing := range map[string]bool{"silent": false, "refusing": true} {
		t.Run(name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				n := &network{rtt: 40 * time.Millisecond, linkRate: 20e6, streamRate: 2e6, sizes: slices.Repeat([]model.Bytes{size}, 200)}
				s := openSite(t, t.TempDir(), scheduler.Capacity{Budget: 1e12, Slots: slots}, n, &sleeper{fixed: task})
				s.addDataset("d")
				s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
				time.Sleep(2 * time.Minute)
				// The worst moment is just as a refill is ordered.
				for before := s.Status().Datasets[0].Stock; s.Status().Datasets[0].Stock <= before; time.Sleep(10 * time.Millisecond) {
					before = s.Status().Datasets[0].Stock
				}
				if peak := s.Status().Peak; float64(peak) > 2*need {
					t.Errorf("stock reached %v, and the cover and the running tasks need %v", peak, model.Bytes(need))
				}
				starved := s.Status().Jobs[0].StarvedSeconds
				n.cut(model.DefaultCover.Std()-time.Second, refusing)
				if idle := s.finish("j", model.JobDone).StarvedSeconds - starved; idle > 0.01 {
					t.Errorf("the outage idled slots for %.2f s", idle)
				}
				// A host that has been down for a minute gets two more minutes of cover.
				if peak := s.Status().Peak; float64(peak) < 2.5*need || float64(peak) > 4*need {
					t.Errorf("after the outage stock reached %v, and a minute needs %v", peak, model.Bytes(need))
				}
			})
		})
	}
}

func TestBeforeARateIsKnownStockGrowsWithDistanceButNotPastAPin(t *testing.T) {
	for name, c := range map[string]struct {
		rtt   time.Duration
		upper model.Bytes
		// The stock is between these numbers of files.
		least, most model.Bytes
	}{
		"near":           {time.Millisecond, 0, 4, 6},
		"far":            {400 * time.Millisecond, 0, 16, 16},
		"far and pinned": {400 * time.Millisecond, 11e6, 5, 5},
	} {
		t.Run(name, func(t *testing.T) {
			testbed.Bubble(t, func(t *testing.T) {
				n := &network{rtt: c.rtt, linkRate: 20e6, streamRate: 2e6, sizes: slices.Repeat([]model.Bytes{2e6}, 40)}
				s := openSite(t, t.TempDir(), scheduler.Capacity{Budget: 1e12, Slots: 2}, n, &sleeper{fixed: time.Hour})
				_, err := s.Datasets().Add(t.Context(), model.Dataset{DatasetSpec: model.DatasetSpec{Name: "d", Sources: []string{"http://server.test/"}, Limits: model.Limits{Upper: c.upper}}})
				must(t, err)
				s.submit(model.JobSpec{Name: "j", Datasets: []string{"d"}})
				time.Sleep(time.Minute)
				if _, carried := n.counts(); carried < 2e6*c.least || carried > 2e6*c.most {
					t.Errorf("%v were fetched, want %d to %d files of 2 MB", carried, c.least, c.most)
				}
			})
		})
	}
}

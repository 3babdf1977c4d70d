package predictor

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/sluice/sluice/model"
)

// deliver plays seconds in which a host with a backlog sends that multiple of its jobs' demand.
func deliver(t *DipTracker, seconds int, multiple float64) {
	const demand = 1e6
	for range seconds {
		t.Observe(Delivery{Seconds: 1, Busy: 1, Bytes: multiple * demand, Demand: demand, Backlog: true, Tolerance: 2})
	}
}

// afterOutages returns a tracker that has seen an outage of 30 s after each gap, and then 20 s of good service.
func afterOutages(gaps ...int) *DipTracker {
	t := NewDipTracker(model.DipHistory{})
	for _, gap := range gaps {
		deliver(t, gap, 3)
		deliver(t, 30, 0)
	}
	deliver(t, 20, 3)
	return t
}

func TestADipIsMeasuredByTheCoverThatItWouldTake(t *testing.T) {
	for name, tc := range map[string]struct {
		seconds  int
		multiple float64
		want     []model.Dip
	}{
		"an outage":                  {40, 0, []model.Dip{{Start: 100, Length: 40, Shortfall: 40}}},
		"a quarter of the demand":    {40, 0.25, []model.Dip{{Start: 100, Length: 40, Shortfall: 30}}},
		"slower, but still enough":   {40, 1.1, nil},
		"a gap within the tolerance": {2, 0, nil},
	} {
		tracker := NewDipTracker(model.DipHistory{})
		deliver(tracker, 100, 3)
		deliver(tracker, tc.seconds, tc.multiple)
		deliver(tracker, 20, 3)
		if got := tracker.History().Dips; len(got) != len(tc.want) || len(got) > 0 && got[0] != tc.want[0] {
			t.Errorf("%s: got %+v, want %+v", name, got, tc.want)
		}
	}
}

func TestAHostThatIsAlwaysSlowOrIsAskedForLittleHasNoDips(t *testing.T) {
	slow := NewDipTracker(model.DipHistory{})
	deliver(slow, 1000, 0.3)
	asked := NewDipTracker(model.DipHistory{})
	deliver(asked, 10, 5)
	for range 1000 {
		asked.Observe(Delivery{Seconds: 1, Busy: 1, Bytes: 1e5, Demand: 1e6, Tolerance: 2})
	}
	if slow.Unsteady() || asked.Unsteady() {
		t.Errorf("the slow host has %+v, and the other %+v", slow.History(), asked.History())
	}
}

func TestTheForecastFollowsHowOftenAndHowLong(t *testing.T) {
	f := afterOutages(170, 170, 170, 170, 170, 170).Forecast()
	if cover := f.CoverFor(0.5 / 200); math.Abs(cover-30) > 3 {
		t.Errorf("half of the outages outlast %.1f s, want 30", cover)
	}
	if cover := f.CoverFor(2.0 / 200); cover != 0 {
		t.Errorf("outages come every 200 s, and %.1f s are outlasted twice as often", cover)
	}
	steady := NewDipTracker(model.DipHistory{Watched: f.History.Watched}).Forecast()
	if cover := steady.CoverFor(0.1 / 200); cover != 0 || steady.CoverFor(1e-5) == 0 {
		t.Errorf("a steady host wants %.1f s at a high price, and %.1f s at a low one", cover, steady.CoverFor(1e-5))
	}
}

func TestDrawnFuturesHaveTheForecastRate(t *testing.T) {
	f := afterOutages(20, 400, 60, 700, 30, 150).Forecast()
	random := rand.New(rand.NewPCG(1, 0))
	const futures, horizon, cover = 400, 2000, 30
	outlasting := 0.0
	for i := range futures {
		for _, dip := range f.Draw(random, (float64(i)+0.5)/futures, horizon) {
			if dip.Shortfall > cover {
				outlasting++
			}
		}
	}
	if got := f.CoverFor(outlasting / futures / horizon); math.Abs(got-cover) > 1.5 {
		t.Errorf("dips outlast %v s at the rate that is forecast for %.1f s", cover, got)
	}
}

func TestOnlyRegularOutagesAreTakenForASchedule(t *testing.T) {
	regular := afterOutages(170, 171, 169, 170)
	if s := regular.Forecast().Schedule; s.Confidence < 0.95 || math.Abs(s.Next-150) > 2 {
		t.Errorf("an outage began 50 s ago, and they come every 200 s: %+v", s)
	}
	if s := NewDipTracker(regular.History()).Forecast().Schedule; s.Confidence > 0 {
		t.Errorf("an unknown time has passed since the last run: %+v", s)
	}
	deliver(regular, 200, 3)
	if s := regular.Forecast().Schedule; s.Confidence > 0 {
		t.Errorf("the outage that was due did not come: %+v", s)
	}

	random := rand.New(rand.NewPCG(1, 0))
	var confidence float64
	const hosts = 50
	for range hosts {
		gaps := make([]int, 8)
		for i := range gaps {
			gaps[i] = 15 + int(200*random.ExpFloat64())
		}
		confidence += afterOutages(gaps...).Forecast().Schedule.Confidence / hosts
	}
	if confidence > 0.05 {
		t.Errorf("random outages are taken for a schedule with a mean confidence of %.2f", confidence)
	}
}

func TestAHistoryIsBoundedKeepsItsWorstDipAndFades(t *testing.T) {
	tracker := afterOutages(100)
	for range 2 * maxDips {
		deliver(tracker, 3, 0)
		deliver(tracker, 5, 3)
	}
	if f := tracker.Forecast(); len(f.History.Dips) != maxDips || f.Deepest() != 30 {
		t.Errorf("it has %d dips, the deepest of %v s", len(f.History.Dips), f.Deepest())
	}
	tracker.Observe(Delivery{Seconds: DipMemory + 1, Busy: 1, Bytes: 3e6, Demand: 1e6})
	if f := tracker.Forecast(); f.Deepest() != 0 {
		t.Errorf("after two steady days it still has %+v", f.History)
	}
}

package sensors

import (
	"math"
	"testing"
	"time"
)

func TestAMeterIgnoresIdleTimeAndFollowsChange(t *testing.T) {
	var m Meter
	now := time.Unix(0, 0)
	for range 10 {
		now = now.Add(time.Hour)
		m.Add(now, 2000, 2*time.Second)
	}
	if rate := float64(m.Rate()); math.Abs(rate-1000) > 1e-6 {
		t.Errorf("a job that was mostly kept waiting has a rate of %v", rate)
	}
	for range 200 {
		now = now.Add(time.Second)
		m.Add(now, 5000, time.Second)
	}
	if m.Rate() < 4900 {
		t.Errorf("after speeding up, it has %v", m.Rate())
	}
}

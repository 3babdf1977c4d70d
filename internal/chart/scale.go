package chart

import "math"

// A scale is an axis whose range is settled.
type scale struct {
	Axis
	step float64 // between ticks
}

type tick struct {
	at    float64
	label string
}

// An extent is the range of the finite values that it has been given.
type extent struct {
	low, high float64
	seen      bool
}

func (e *extent) include(values ...float64) {
	for _, v := range values {
		switch {
		case !finite(v):
		case e.seen:
			e.low, e.high = min(e.low, v), max(e.high, v)
		default:
			*e = extent{v, v, true}
		}
	}
}

// These are the most intervals between ticks. Six labels of a clock's width still fit across a phone.
const xTicks, yTicks = 5, 5

func newXScale(a Axis, data extent) scale {
	if a.Min >= a.Max {
		a.Min, a.Max = data.low, data.high
	}
	if a.Min == a.Max {
		a.Max += max(1, math.Abs(a.Max)/1e9)
	}
	return scale{a, a.Unit.roundStep((a.Max - a.Min) / xTicks)}
}

// newYScale ends an axis that has no range of its own on a tick.
func newYScale(a Axis, data extent) scale {
	if a.Min < a.Max {
		return scale{a, a.Unit.roundStep((a.Max - a.Min) / yTicks)}
	}
	if !a.OmitZero || data.low == data.high {
		data.include(0)
	}
	if data.low == data.high {
		data.high = 1
	}
	step := a.Unit.roundStep((data.high - data.low) / yTicks)
	a.Min = math.Floor(data.low/step) * step
	a.Max = math.Ceil(data.high/step) * step
	return scale{a, step}
}

// share is how far along the scale v lies, from 0 to 1.
func (s scale) share(v float64) float64 { return (v - s.Min) / (s.Max - s.Min) }

func (s scale) contains(v float64) bool { return s.Min <= v && v <= s.Max }

var clockSteps = []float64{
	5, 10, 15, 30, minute, 2 * minute, 5 * minute, 10 * minute, 15 * minute, 30 * minute,
	hour, 2 * hour, 3 * hour, 6 * hour, 12 * hour, day, 2 * day, 7 * day, 14 * day,
}

// roundStep returns the smallest round step, such as 5 or 15 minutes, that is no less than least.
func (u Unit) roundStep(least float64) float64 {
	if (u == Time || u == Seconds) && least > 2 {
		for _, step := range clockSteps {
			if step >= least {
				return step
			}
		}
		return day * Count.roundStep(least/day)
	}
	if u == Count || u == Bytes || u == Rate || u == Time {
		least = max(least, 1)
	}
	decade := math.Pow(10, math.Floor(math.Log10(least)))
	for _, multiple := range []float64{1, 2, 5} {
		if multiple*decade >= least*(1-epsilon) {
			return multiple * decade
		}
	}
	return 10 * decade
}

// epsilon forgives rounding, so that a tick at the very end of an axis is kept.
const epsilon = 1e-9

func (s scale) ticks() (ticks []tick) {
	// The offset of the time zone puts ticks on the local hour and midnight.
	var offset float64
	if s.Unit == Time {
		_, seconds := timeAt(s.Max).Zone()
		offset = float64(seconds)
	}
	first := math.Ceil((s.Min+offset)/s.step - epsilon)
	for i := range max(xTicks, yTicks) + 2 {
		if at := (first+float64(i))*s.step - offset; at <= s.Max+epsilon*s.step {
			ticks = append(ticks, tick{at, s.label(at)})
		}
	}
	return ticks
}

func (s scale) label(at float64) string {
	switch {
	case s.Unit != Time && at == 0:
		return "0"
	case s.Unit != Time:
		return s.Unit.Format(at)
	case s.step >= day:
		// Noon is on the same date whichever way the clocks have changed since.
		return timeAt(at + day/2).Format("Jan 2")
	case s.step >= minute:
		return timeAt(at).Format("15:04")
	default:
		return timeAt(at).Format("15:04:05")
	}
}

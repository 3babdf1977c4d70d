package chart

import (
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice/model"
)

// A Unit is what an axis measures.
type Unit string

// A metric's model.Unit converts to the Unit of the same name.
const (
	Number  Unit = ""
	Count        = Unit(model.UnitCount) // a Number whose ticks are whole
	Bytes        = Unit(model.UnitBytes)
	Rate         = Unit(model.UnitRate)
	Percent      = Unit(model.UnitPercent)
	Seconds Unit = "seconds"
	Time    Unit = "time" // see At; shown in the local zone
)

// Format writes v for people to read.
func (u Unit) Format(v float64) string {
	if v < 0 && u != Time {
		return "−" + u.Format(-v)
	}
	switch u {
	case Bytes:
		return model.Bytes(v).String()
	case Rate:
		return model.Rate(v).String()
	case Percent:
		return rounded(v) + "%"
	case Seconds:
		return formatDuration(v)
	case Time:
		return timeAt(v).Format("Jan 2 15:04:05")
	default:
		return rounded(v)
	}
}

// rounded keeps three digits, or all those before the point.
func rounded(v float64) string {
	if v >= 100 {
		return humanize.Commaf(math.Round(v))
	}
	return strconv.FormatFloat(v, 'g', 3, 64)
}

const minute, hour, day = 60, 3600, 86400

func formatDuration(seconds float64) string {
	switch {
	case seconds < 2*minute:
		return rounded(seconds) + " s"
	case seconds < 2*hour:
		return humanize.FtoaWithDigits(seconds/minute, 1) + " min"
	case seconds < 2*day:
		return humanize.FtoaWithDigits(seconds/hour, 1) + " h"
	default:
		return humanize.FtoaWithDigits(seconds/day, 1) + " d"
	}
}

func timeAt(x float64) time.Time { return time.UnixMilli(int64(math.Round(x * 1000))) }

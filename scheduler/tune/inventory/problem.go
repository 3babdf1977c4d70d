// Package inventory chooses the limits of several datasets that share a disk:
// by a closed form, and by a genetic search that starts from it. It is pure,
// and works in bytes and seconds.
package inventory

import (
	"math"

	"gonum.org/v1/gonum/floats"
	"gonum.org/v1/gonum/stat"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
)

// A Problem is the forecasts that limits are chosen for.
type Problem struct {
	Needs []Need
	Links []Signal // the bandwidth of each, while it is busy
	Space float64
}

// A Need is what one dataset asks of the disk.
type Need struct {
	Demand Signal
	Link   int
	Slots  float64
	Weight int     // of its jobs; zero means 1
	Task   float64 // the stock of one
	Lead   float64 // from a file's first request to its last byte
	Cover  float64
	Pinned model.Limits
}

// A Signal is a rate: its forecast, which is above zero, and how it has varied.
type Signal struct {
	Level float64
	Shape
}

// A Shape is a history, a sample a second, as a multiple of its mean. The zero Shape is steady.
type Shape struct {
	relative      []float64
	spread, hurst float64
}

// ShapeOf does not keep the history.
func ShapeOf(history []float64) Shape {
	total := floats.Sum(history)
	if total <= 0 {
		return Shape{}
	}
	s := Shape{relative: floats.ScaleTo(make([]float64, len(history)), float64(len(history))/total, history), hurst: 1}
	s.spread = stat.PopStdDev(s.relative, nil)
	// Until it is known, memory is taken to be the longest: a dip may last for good.
	if h, ok := predictor.Hurst(history); ok {
		s.hurst = min(1, max(0.5, h))
	}
	return s
}

// deviation is that of the signal's total over some seconds. Long memory makes
// it grow faster than their square root.
func (s Signal) deviation(seconds float64) float64 {
	return s.Level * s.spread * min(seconds, math.Pow(seconds, s.hurst))
}

// Prices are in shares of all the slots' time.
const (
	outagesPerSecond = 0.01
	// storagePrice is for holding, each second, one second of the whole site's demand.
	storagePrice = 0.002
	// startPrice is for one refill of every dataset.
	startPrice = 0.5
)

// totals returns the site's demand and stakes, and the demand on each link.
func (p Problem) totals() (demand, stakes float64, load []float64) {
	load = make([]float64, len(p.Links))
	for _, n := range p.Needs {
		demand, stakes = demand+n.Demand.Level, stakes+n.stake()
		load[n.Link] += n.Demand.Level
	}
	return demand, stakes, load
}

// round is the stock of the tasks that run at once.
func (n Need) round() float64 { return n.Slots * n.Task }

func (n Need) weight() float64 { return float64(max(1, n.Weight)) }

// stake is how much it matters that its slots wait.
func (n Need) stake() float64 { return n.Slots * n.weight() }

// Package inventory chooses the limits of several datasets that share a disk:
// by a closed form, and by a genetic search that adjusts it. It is pure, and
// works in bytes and seconds.
package inventory

import (
	"math"

	"gonum.org/v1/gonum/stat"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
)

// A Problem is the forecasts that limits are chosen for.
type Problem struct {
	Datasets []Dataset
	Links    []Link
	Space    float64
}

// A Dataset is what the jobs on one dataset ask of the disk.
type Dataset struct {
	Demand   Signal
	Link     int // an index into Problem.Links
	Slots    float64
	Weight   int     // of its jobs; zero means 1
	TaskSize float64 // the stock of one task
	Lead     float64 // the time from a file's first request to its last byte
	Staged   float64 // the stock that has arrived, just now
	Pinned   model.Limits
	// Joined lists the datasets that tasks read together with this one, itself included. It is nil if there are none.
	Joined []int

	Cover float64
	// CoverGiven says that the user chose Cover. It then comes before the other
	// datasets' covers, and is not raised for an unsteady host.
	CoverGiven bool
}

// A Link is the host or hosts that some datasets are fetched from.
type Link struct {
	Bandwidth Signal  // while it is busy
	Capacity  float64 // what it delivers between dips
	Dips      predictor.DipForecast
}

// A Signal is the forecast of a rate, which is above zero, and how the rate has varied.
type Signal struct {
	Level float64
	Variability
}

// Variability describes a series of one sample a second. The zero value describes a constant.
type Variability struct {
	spread float64 // the standard deviation over the mean
	hurst  float64
}

// VariabilityOf measures a series.
func VariabilityOf(series []float64) Variability {
	mean, deviation := stat.PopMeanStdDev(series, nil)
	if len(series) == 0 || mean <= 0 {
		return Variability{}
	}
	// Until the memory is known it is taken to be the longest, since a change may be permanent.
	v := Variability{spread: deviation / mean, hurst: 1}
	if h, ok := predictor.Hurst(series); ok {
		v.hurst = min(1, max(0.5, h))
	}
	return v
}

// deviation is the standard deviation of the signal's total over some seconds.
// Long memory makes it grow faster than their square root.
func (s Signal) deviation(seconds float64) float64 {
	return s.Level * s.spread * min(seconds, math.Pow(seconds, s.hurst))
}

// Loads returns the demand on each link.
func (p Problem) Loads() []float64 {
	loads := make([]float64, len(p.Links))
	for _, d := range p.Datasets {
		loads[d.Link] += d.Demand.Level
	}
	return loads
}

// join returns the datasets that must have the same cover as the given one, itself included.
func (p Problem) join(dataset int) []int {
	if joined := p.Datasets[dataset].Joined; joined != nil {
		return joined
	}
	return []int{dataset}
}

// WeakestLink returns the link whose dips set a dataset's cover: in a join, the one that has fallen furthest behind.
func (p Problem) WeakestLink(dataset int) int {
	weakest := p.Datasets[dataset].Link
	for _, i := range p.Datasets[dataset].Joined {
		if link := p.Datasets[i].Link; p.Links[link].Dips.Deepest() > p.Links[weakest].Dips.Deepest() {
			weakest = link
		}
	}
	return weakest
}

// round is the stock of the tasks that run at once.
func (d *Dataset) round() float64 { return d.Slots * d.TaskSize }

// overhead is the part of a limit that gives no cover. On average the running
// tasks are half done and half a task does not fit. One lead's worth is in
// flight when an outage begins, and another passes after it before a file lands.
func (d *Dataset) overhead() float64 { return (d.round()+d.TaskSize)/2 + 2*d.Lead*d.Demand.Level }

// CoverUnder is how long an outage the jobs can expect to survive under a lower limit.
func (d *Dataset) CoverUnder(lower model.Bytes) float64 {
	return max(0, float64(lower)-d.overhead()) / d.Demand.Level
}

func (d *Dataset) weight() float64 { return float64(max(1, d.Weight)) }

// weightedSlots is what it costs, each second, to leave the dataset's jobs without data.
func (d *Dataset) weightedSlots() float64 { return d.Slots * d.weight() }

// Package chart draws the dashboard's charts and the docs' figures as SVG.
//
// A plot is laid out in shares of its box, so it fits any width without being
// drawn again and without stretching its text. It is styled by class alone,
// which a strict content security policy allows.
package chart

import (
	"math"
	"time"
)

// A Chart is some series on one pair of axes.
type Chart struct {
	Title  string
	X, Y   Axis
	Series []Series
	Marks  []Mark
}

// An Axis spans Min to Max if they differ. Otherwise it spans the data, and a
// Y axis takes in zero as well, unless OmitZero is set.
type Axis struct {
	Label    string
	Unit     Unit
	Min, Max float64
	OmitZero bool
}

// A Kind is a way to draw a series.
type Kind int

// The kinds of series.
const (
	Line  Kind = iota
	Step       // holds each value until the next
	Area       // a line, shaded down to zero
	Stack      // an area on top of the Stack series before it, matched by X
	Band       // a line, shaded from Low to High
	Level      // a rule across the plot at its first point's Y
)

// A Series is points in rising order of X.
type Series struct {
	Name   string
	Kind   Kind
	Points []Point
	Dashed bool
	// Color is from 1 to Colors, or Grey. Zero picks by the series' position.
	Color int
}

// Colors is the size of the palette, whose colours suit light and dark alike.
// Grey is for what is only there to compare with.
const (
	Colors = 8
	Grey   = Colors + 1
)

// A Point whose Y is not a finite number is a gap. Only a Band reads Low and High.
type Point struct{ X, Y, Low, High float64 }

// A Mark notes something that happened at X.
type Mark struct {
	X    float64
	Text string
}

// At is the position of t on an axis whose unit is Time.
func At(t time.Time) float64 { return float64(t.UnixMilli()) / 1000 }

// Sampled returns values as points that start at zero and are dx apart.
func Sampled(dx float64, values []float64) []Point {
	points := make([]Point, len(values))
	for i, y := range values {
		points[i] = Point{X: float64(i) * dx, Y: y}
	}
	return points
}

// Gap returns a point that breaks a line at x.
func Gap(x float64) Point { return Point{X: x, Y: math.NaN()} }

// IsGap says whether p breaks a line.
func (p Point) IsGap() bool { return !finite(p.X) || !finite(p.Y) }

func finite(v float64) bool { return !math.IsNaN(v) && !math.IsInf(v, 0) }

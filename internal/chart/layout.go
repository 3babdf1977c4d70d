package chart

import (
	"cmp"
	"slices"
)

// A layout is a chart with its scales, colours and stacking settled.
type layout struct {
	title  string
	x, y   scale
	layers []layer
	marks  []Mark
}

// A layer is a series, and where it is drawn.
type layer struct {
	Series
	// shape has a point for each point of the series. The line is at Y, and the shading runs from Low to High.
	shape []Point
}

func (c Chart) layOut() layout {
	l := layout{title: c.Title}
	var xExtent, yExtent extent
	stacked := map[float64]float64{}
	for i, s := range c.Series {
		s.Color = cmp.Or(s.Color, i%Colors+1)
		if s.Kind != Level && c.X.Min < c.X.Max {
			s.Points = slices.DeleteFunc(slices.Clone(s.Points), func(p Point) bool { return p.X < c.X.Min || p.X > c.X.Max })
		}
		shape := make([]Point, len(s.Points))
		for j, p := range s.Points {
			shape[j] = shade(s.Kind, p, stacked)
			if p.IsGap() {
				continue
			}
			yExtent.include(shape[j].Y, shape[j].Low, shape[j].High)
			if s.Kind != Level {
				xExtent.include(p.X)
			}
		}
		l.layers = append(l.layers, layer{s, shape})
	}
	l.x = newXScale(c.X, xExtent)
	l.y = newYScale(c.Y, yExtent)
	l.marks = slices.DeleteFunc(slices.Clone(c.Marks), func(m Mark) bool { return !l.x.contains(m.X) })
	return l
}

// shade gives p its place in a layer's shape, and adds it to stacked if it stacks.
func shade(kind Kind, p Point, stacked map[float64]float64) Point {
	switch {
	case p.IsGap():
		return p
	case kind == Stack:
		floor := stacked[p.X]
		stacked[p.X] += p.Y
		return Point{p.X, floor + p.Y, floor, floor + p.Y}
	case kind == Band && finite(p.Low) && finite(p.High):
		return p
	case kind == Area:
		return Point{p.X, p.Y, 0, p.Y}
	default:
		return Point{p.X, p.Y, p.Y, p.Y}
	}
}

// segments splits the layer's shape at its gaps.
func (l layer) segments() (segments [][]Point) {
	for rest := l.shape; len(rest) > 0; {
		end := slices.IndexFunc(rest, Point.IsGap)
		if end < 0 {
			return append(segments, rest)
		}
		if end > 0 {
			segments = append(segments, rest[:end])
		}
		rest = rest[end+1:]
	}
	return segments
}

func (l layout) empty() bool {
	return !slices.ContainsFunc(l.layers, func(s layer) bool { return s.Kind != Level && s.segments() != nil })
}

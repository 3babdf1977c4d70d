package chart

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"
	"strconv"
	"strings"
	"unicode"
)

// gridSize is the width and the height of the grid that paths are drawn on.
const gridSize = 2000

// plot writes what goes inside an svg element that is the size of the data's
// box. The labels hang outside that box.
func (l layout) plot(out *bytes.Buffer) {
	for _, t := range l.y.ticks() {
		y := 100 * (1 - l.y.share(t.at))
		fmt.Fprintf(out, `<line class="rule" x2="100%%" y1="%.2f%%" y2="%.2[1]f%%"/>`, y)
		fmt.Fprintf(out, `<text class="tick" x="-8" y="%.2f%%" dy="4" text-anchor="end">%s</text>`, y, escape(t.label))
	}
	for _, t := range l.x.ticks() {
		fmt.Fprintf(out, `<text class="tick" x="%.2f%%" y="100%%" dy="18" text-anchor="middle">%s</text>`,
			100*l.x.share(t.at), escape(t.label))
	}
	if l.x.Label != "" {
		fmt.Fprintf(out, `<text class="tick" x="50%%" y="100%%" dy="36" text-anchor="middle">%s</text>`, escape(l.x.Label))
	}
	for _, m := range l.marks {
		fmt.Fprintf(out, `<line class="mark" x1="%.2f%%" x2="%.2[1]f%%" y2="100%%"/>`, 100*l.x.share(m.X))
	}
	fmt.Fprintf(out, `<svg class="data" viewBox="0 0 %d %[1]d" preserveAspectRatio="none">`, gridSize)
	for _, s := range l.layers {
		fmt.Fprintf(out, `<g class="%s">`, s.class())
		l.draw(out, s)
		out.WriteString(`</g>`)
	}
	out.WriteString(`</svg>`)
	if l.empty() {
		out.WriteString(`<text class="tick" x="50%" y="45%" text-anchor="middle">Nothing measured in this range</text>`)
	}
}

var kindClasses = [...]string{Line: "line", Step: "line", Area: "area", Stack: "stack", Band: "band", Level: "line"}

func (s layer) class() string {
	class := fmt.Sprintf("c%d %s", s.Color, kindClasses[s.Kind])
	if s.Dashed {
		class += " dashed"
	}
	return class
}

func (l layout) draw(out *bytes.Buffer, s layer) {
	fill := pathBuilder{x: l.x, y: l.y}
	stroke, dots := fill, fill
	for _, run := range s.segments() {
		if len(run) == 1 && s.Kind != Level {
			dots.trace(run, false)
			continue
		}
		switch s.Kind {
		case Level:
			stroke.trace([]Point{{X: l.x.Min, Y: run[0].Y}, {X: l.x.Max, Y: run[0].Y}}, false)
		case Area, Stack, Band:
			fill.outline(run)
			stroke.trace(run, false)
		case Line, Step:
			stroke.trace(run, s.Kind == Step)
		}
	}
	fill.write(out, "fill")
	stroke.write(out, "stroke")
	dots.write(out, "stroke dots")
}

// A pathBuilder gathers the commands of one path.
type pathBuilder struct {
	x, y scale
	path []byte
}

// to adds a command with its point. It clamps the point to the box, so that
// a value beyond a fixed axis runs along its edge.
func (p *pathBuilder) to(command byte, x, y float64) {
	onGrid := func(share float64) int64 { return int64(math.Round(gridSize * min(max(share, 0), 1))) }
	p.path = strconv.AppendInt(append(p.path, command), onGrid(p.x.share(x)), 10)
	p.path = strconv.AppendInt(append(p.path, ' '), onGrid(1-p.y.share(y)), 10)
}

// trace draws a line through run. A lone point is a line of no length, whose round cap shows.
func (p *pathBuilder) trace(run []Point, stepped bool) {
	p.to('M', run[0].X, run[0].Y)
	for i, at := range run {
		if stepped && i > 0 {
			p.to('L', at.X, run[i-1].Y)
		}
		p.to('L', at.X, at.Y)
	}
}

// outline goes out along the highs of run and back along its lows.
func (p *pathBuilder) outline(run []Point) {
	p.to('M', run[0].X, run[0].Low)
	for _, at := range run {
		p.to('L', at.X, at.High)
	}
	for _, at := range slices.Backward(run) {
		p.to('L', at.X, at.Low)
	}
}

func (p *pathBuilder) write(out *bytes.Buffer, class string) {
	if len(p.path) > 0 {
		fmt.Fprintf(out, `<path class="%s" d="%s"/>`, class, p.path)
	}
}

// escape also replaces the characters that XML cannot hold in any form.
func escape(text string) string {
	return html.EscapeString(strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || r == 0xFFFE || r == 0xFFFF {
			return unicode.ReplacementChar
		}
		return r
	}, text))
}

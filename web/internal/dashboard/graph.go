package dashboard

import (
	"fmt"

	"github.com/sluice/sluice/model"
)

// The measures of a pipeline's graph, in pixels.
const (
	boxWidth, boxHeight   = 190, 84
	columnPitch, rowPitch = boxWidth + 110, boxHeight + 18
	labelInset            = 8
)

// A graph is a pipeline's stages in columns, upstream on the left.
type graph struct {
	Width, Height       int
	BoxWidth, BoxHeight int
	Boxes               []box
	Links               []link
}

type box struct {
	model.StageStatus
	X, Y int
}

type link struct {
	model.StreamStatus
	Path string
	// Label is nil if both ends of the link are shared with other links.
	Label *label
}

type label struct {
	X, Y   int
	Anchor string
}

func layOutGraph(p model.PipelineStatus) graph {
	g := graph{BoxWidth: boxWidth, BoxHeight: boxHeight}
	rows, tallest := map[int]int{}, 0
	for _, s := range p.Stages {
		rows[s.Depth]++
		tallest = max(tallest, rows[s.Depth])
	}
	placed, boxes := map[int]int{}, map[string]box{}
	for _, s := range p.Stages {
		b := box{s, s.Depth * columnPitch, (tallest-rows[s.Depth])*rowPitch/2 + placed[s.Depth]*rowPitch}
		placed[s.Depth]++
		boxes[s.Name] = b
		g.Boxes = append(g.Boxes, b)
		g.Width = max(g.Width, b.X+boxWidth)
		g.Height = max(g.Height, b.Y+boxHeight)
	}

	leaving, arriving := map[string]int{}, map[string]int{}
	for _, s := range p.Streams {
		leaving[s.From]++
		arriving[s.To]++
	}
	for _, s := range p.Streams {
		from, known := boxes[s.From]
		to, alsoKnown := boxes[s.To]
		if !known || !alsoKnown {
			continue
		}
		x1, y1 := from.X+boxWidth, from.Y+boxHeight/2
		x2, y2 := to.X, to.Y+boxHeight/2
		middle := (x1 + x2) / 2
		l := link{StreamStatus: s, Path: fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x1, y1, middle, y1, middle, y2, x2, y2)}
		if leaving[s.From] == 1 {
			l.Label = &label{X: x1 + labelInset, Y: labelBaseline(y1, y2), Anchor: "start"}
		} else if arriving[s.To] == 1 {
			l.Label = &label{X: x2 - labelInset, Y: labelBaseline(y2, y1), Anchor: "end"}
		}
		g.Links = append(g.Links, l)
	}
	return g
}

// labelBaseline is the baseline for a label at one end of a link, on the side that the link bends away from.
func labelBaseline(y, otherEnd int) int {
	if otherEnd < y {
		return y + 15
	}
	return y - 6
}

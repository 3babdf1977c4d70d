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
	Path   string
	X, Y   int    // of its label
	Anchor string // empty if no end of it is clear of other links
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
		g.Width, g.Height = max(g.Width, b.X+boxWidth), max(g.Height, b.Y+boxHeight)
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
		x1, y1, x2, y2 := from.X+boxWidth, from.Y+boxHeight/2, to.X, to.Y+boxHeight/2
		l := link{StreamStatus: s, Path: fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x1, y1, (x1+x2)/2, y1, (x1+x2)/2, y2, x2, y2)}
		if leaving[s.From] == 1 {
			l.X, l.Y, l.Anchor = x1+labelInset, beside(y1, y2), "start"
		} else if arriving[s.To] == 1 {
			l.X, l.Y, l.Anchor = x2-labelInset, beside(y2, y1), "end"
		}
		g.Links = append(g.Links, l)
	}
	return g
}

// beside is the baseline for a label at one end of a link, on the side that the link bends away from.
func beside(y, otherEnd int) int {
	if otherEnd < y {
		return y + 15
	}
	return y - 6
}

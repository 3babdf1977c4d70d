package chart

import (
	"bytes"
	"fmt"
	"unicode/utf8"
)

// The measures of a figure, in pixels.
const (
	figureWidth = 880
	panelHeight = 290
	lineHeight  = 18
	letterWidth = 7 // generous, since the reader's font is not known
)

// SVG draws charts in a grid, as a file that stands alone and follows the
// reader's choice of light or dark.
func SVG(columns int, charts ...Chart) []byte {
	columns = max(1, min(columns, len(charts)))
	width, height := figureWidth/columns, panelHeight*((len(charts)+columns-1)/columns)
	var out bytes.Buffer
	fmt.Fprintf(&out, `<svg xmlns="http://www.w3.org/2000/svg" class="chart figure" role="img" `+
		`width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">`, figureWidth, height)
	fmt.Fprintf(&out, "\n<style>\n%s</style>\n"+`<rect class="paper" width="100%%" height="100%%" rx="8"/>`+"\n", plotStyle)
	for i, c := range charts {
		fmt.Fprintf(&out, `<g transform="translate(%d %d)">`, i%columns*width, i/columns*panelHeight)
		c.layOut().panel(&out, width)
		out.WriteString("</g>\n")
	}
	out.WriteString("</svg>\n")
	return out.Bytes()
}

func (l layout) panel(out *bytes.Buffer, width int) {
	const margin, left, right = 16, 80, 28
	fmt.Fprintf(out, `<text class="title" x="%d" y="26">%s</text>`, margin, escape(l.title))
	x, y := margin, 26+lineHeight+2
	for _, s := range l.legend() {
		entryWidth := 36 + letterWidth*utf8.RuneCountInString(s.Name)
		if x > margin && x+entryWidth > width {
			x, y = margin, y+lineHeight
		}
		fmt.Fprintf(out, `<g transform="translate(%d %d)">%s<text x="22" y="10">%s</text></g>`,
			x, y-10, s.swatch(), escape(s.Name))
		x += entryWidth
	}
	top, bottom := y+lineHeight, panelHeight-32
	if l.x.Label != "" {
		bottom -= lineHeight
	}
	if l.y.Label != "" {
		fmt.Fprintf(out, `<text class="tick" transform="translate(%d %d) rotate(-90)" text-anchor="middle">%s</text>`,
			margin+2, (top+bottom)/2, escape(l.y.Label))
	}
	fmt.Fprintf(out, `<svg class="plot" x="%d" y="%d" width="%d" height="%d">`, left, top, width-left-right, bottom-top)
	l.plot(out)
	out.WriteString(`</svg>`)
}

// legend returns the layers that have a name.
func (l layout) legend() (named []layer) {
	for _, s := range l.layers {
		if s.Name != "" {
			named = append(named, s)
		}
	}
	return named
}

// swatch is a sample of the layer, 16 pixels by 12.
func (s layer) swatch() string {
	shape := `<path class="stroke" d="M1 6H15"/>`
	switch s.Kind {
	case Area, Stack:
		shape = `<path class="fill" d="M1 2H15V11H1Z"/><path class="stroke" d="M1 2H15"/>`
	case Band:
		shape += `<path class="fill" d="M1 1H15V11H1Z"/>`
	case Line, Step, Level:
	}
	return `<g class="` + s.class() + `">` + shape + `</g>`
}

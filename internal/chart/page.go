package chart

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"math"
	"strconv"
)

// Assets holds what a page of charts must load: plot.css, page.css and the module hover.js.
//
//go:embed plot.css page.css hover.js
var Assets embed.FS

//go:embed plot.css
var plotStyle string

// HTML draws c as a figure that fills the width of its place in a page.
func (c Chart) HTML() template.HTML {
	l := c.layOut()
	var out bytes.Buffer
	fmt.Fprintf(&out, `<figure class="chart"><figcaption>%s <span>%s</span></figcaption>`, escape(l.title), escape(l.y.Label))
	class := "frame"
	if l.x.Label != "" {
		class += " labelled"
	}
	fmt.Fprintf(&out, `<div class="%s" tabindex="0" role="group" aria-label="%s. The arrow keys read its values."`,
		class, escape(l.title))
	l.writeReadings(&out)
	out.WriteString(`><svg class="plot" aria-hidden="true">`)
	l.plot(&out)
	out.WriteString(`</svg></div><ul class="legend">`)
	for _, s := range l.legend() {
		out.WriteString(`<li`)
		l.writeValues(&out, s)
		fmt.Fprintf(&out, `><svg width="16" height="12" aria-hidden="true">%s</svg><span>%s</span></li>`,
			s.swatch(), escape(s.Name))
	}
	for _, m := range l.marks {
		fmt.Fprintf(&out, `<li hidden data-mark="%d">%s: %s</li>`, l.position(m.X), l.nameOf(m.X), escape(m.Text))
	}
	out.WriteString(`</ul></figure>`)
	return template.HTML(out.String())
}

// position names an X to hover.js, in ten-thousandths of the width.
func (l layout) position(x float64) int { return int(math.Round(10000 * l.x.share(x))) }

// writeReadings lists every position that has a value, with its name. Values
// reach the page as finished text, so that the script knows nothing of units.
func (l layout) writeReadings(out *bytes.Buffer) {
	seen := map[int]bool{}
	out.WriteString(` data-readings="`)
	for _, s := range l.legend() {
		for _, p := range s.Points {
			if at := l.position(p.X); s.Kind != Level && !p.IsGap() && !seen[at] {
				seen[at] = true
				writeEntry(out, at, l.nameOf(p.X))
			}
		}
	}
	out.WriteByte('"')
}

func (l layout) nameOf(x float64) string {
	if l.x.Label != "" {
		return escape(l.x.Label) + " " + l.x.Unit.Format(x)
	}
	return l.x.Unit.Format(x)
}

func (l layout) writeValues(out *bytes.Buffer, s layer) {
	format := l.y.Unit.Format
	if s.Kind == Level && len(s.Points) > 0 {
		fmt.Fprintf(out, ` data-level="%s"`, format(s.Points[0].Y))
		return
	}
	out.WriteString(` data-values="`)
	for _, p := range s.Points {
		if p.IsGap() {
			continue
		}
		text := format(p.Y)
		if s.Kind == Band && p.Low < p.High {
			text += " (" + format(p.Low) + " to " + format(p.High) + ")"
		}
		writeEntry(out, l.position(p.X), text)
	}
	out.WriteByte('"')
}

// writeEntry writes one line of a list, which escaped text cannot break.
func writeEntry(out *bytes.Buffer, position int, text string) {
	out.WriteString(strconv.Itoa(position))
	out.WriteByte(' ')
	out.WriteString(text)
	out.WriteByte('\n')
}

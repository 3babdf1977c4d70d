package trace

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// maxMagnitude keeps squares and their sums finite.
const maxMagnitude = 1e100

// A notation is one way to write numbers.
type notation struct {
	pattern    *regexp.Regexp
	plainChars string // ParseFloat reads a number of only these characters as it is
	toPlain    *strings.Replacer
}

var (
	decimalPoint = newNotation(".", ",")
	decimalComma = newNotation(",", ".")
)

func newNotation(decimalMark, groupMark string) notation {
	const otherGroupMarks = " \u00a0\u202f'’"
	replacements := []string{decimalMark, ".", groupMark, "", "−", "-"}
	for _, mark := range otherGroupMarks {
		replacements = append(replacements, string(mark), "")
	}
	const format = `^[-+−]?([1-9]\d{0,2}([%s]\d{3})+|\d*)([%s]\d*)?([eE][-+]?\d+)?$`
	return notation{
		pattern:    regexp.MustCompile(fmt.Sprintf(format, groupMark+otherGroupMarks, decimalMark)),
		plainChars: "0123456789+-eE" + strings.Trim(decimalMark, ","),
		toPlain:    strings.NewReplacer(replacements...),
	}
}

func (n notation) parse(text string) (float64, bool) {
	if strings.TrimLeft(text, n.plainChars) != "" {
		if !n.pattern.MatchString(text) {
			return 0, false
		}
		text = n.toPlain.Replace(text)
	}
	x, err := strconv.ParseFloat(text, 64)
	return x, err == nil && math.Abs(x) <= maxMagnitude
}

func isNumber(text string) bool {
	_, point := decimalPoint.parse(text)
	_, comma := decimalComma.parse(text)
	return point || comma
}

// A parsedColumn is a column in one notation, up to the first cell that is not in it.
type parsedColumn struct {
	samples  []float64
	firstBad line
}

func (p *parsedColumn) valid() bool { return p.firstBad.number == 0 }

func (p *parsedColumn) add(n notation, cell line) {
	if !p.valid() {
		return
	}
	if x, ok := n.parse(cell.text); ok {
		p.samples = append(p.samples, x)
	} else {
		p.firstBad = cell
	}
}

// A column is parsed in both notations, because the one that all its cells share may not be known until the last.
type column struct {
	withPoint, withComma parsedColumn
	firstComma           line
}

// add reports whether some notation still fits all the cells.
func (c *column) add(cell line) bool {
	if c.firstComma.number == 0 && strings.Contains(cell.text, ",") {
		c.firstComma = cell
	}
	c.withPoint.add(decimalPoint, cell)
	c.withComma.add(decimalComma, cell)
	return c.withPoint.valid() || c.withComma.valid()
}

func (c *column) samples() ([]float64, error) {
	best := c.withPoint
	if comma := c.firstComma; comma.number > 0 {
		if c.withPoint.valid() && c.withComma.valid() {
			return nil, fmt.Errorf("line %d: the comma in %q could mark decimals or thousands: save the numbers without it",
				comma.number, comma.text)
		}
		if len(c.withComma.samples) > len(best.samples) {
			best = c.withComma
		}
	}
	if !best.valid() {
		return nil, fmt.Errorf("line %d: %.40q is not a number like 12.5, of a size up to %g: correct it, or remove the line",
			best.firstBad.number, best.firstBad.text, maxMagnitude)
	}
	return best.samples, nil
}

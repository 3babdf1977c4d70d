package trace

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

// largest keeps squares and their sums finite.
const largest = 1e100

// A notation is one way to write numbers.
type notation struct {
	pattern *regexp.Regexp
	simple  string // the characters of numbers that ParseFloat reads as they are
	plain   *strings.Replacer
}

func newNotation(decimal, group string) notation {
	const spaces = " \u00a0\u202f'’"
	pairs := []string{decimal, ".", group, "", "−", "-"}
	for _, space := range spaces {
		pairs = append(pairs, string(space), "")
	}
	pattern := fmt.Sprintf(`^[-+−]?([1-9]\d{0,2}([%s]\d{3})+|\d*)([%s]\d*)?([eE][-+]?\d+)?$`, group+spaces, decimal)
	return notation{regexp.MustCompile(pattern), "0123456789+-eE" + strings.Trim(decimal, ","), strings.NewReplacer(pairs...)}
}

var decimalPoint, decimalComma = newNotation(".", ","), newNotation(",", ".")

func (n notation) parse(text string) (float64, bool) {
	if strings.TrimLeft(text, n.simple) != "" {
		if !n.pattern.MatchString(text) {
			return 0, false
		}
		text = n.plain.Replace(text)
	}
	x, err := strconv.ParseFloat(text, 64)
	return x, err == nil && math.Abs(x) <= largest
}

func isNumber(text string) bool {
	_, point := decimalPoint.parse(text)
	_, comma := decimalComma.parse(text)
	return point || comma
}

// A reading is a column in one notation, up to the first cell that is not in it.
type reading struct {
	samples []float64
	bad     line
}

func (r *reading) sound() bool { return r.bad.number == 0 }

func (r *reading) add(n notation, cell line) {
	if !r.sound() {
		return
	}
	if x, ok := n.parse(cell.text); ok {
		r.samples = append(r.samples, x)
	} else {
		r.bad = cell
	}
}

// A column is read in the one notation that all its cells share, which may not be known until the last.
type column struct {
	withPoint, withComma reading
	firstComma           line
}

// add reports whether the cells so far still make sense.
func (c *column) add(cell line) bool {
	if c.firstComma.number == 0 && strings.Contains(cell.text, ",") {
		c.firstComma = cell
	}
	c.withPoint.add(decimalPoint, cell)
	c.withComma.add(decimalComma, cell)
	return c.withPoint.sound() || c.withComma.sound()
}

func (c *column) samples() ([]float64, error) {
	best := c.withPoint
	if comma := c.firstComma; comma.number > 0 {
		if best.sound() && c.withComma.sound() {
			return nil, fmt.Errorf("line %d: the comma in %q could mark decimals or thousands: save the numbers without it", comma.number, comma.text)
		}
		if len(c.withComma.samples) > len(best.samples) {
			best = c.withComma
		}
	}
	if !best.sound() {
		return nil, fmt.Errorf("line %d: %.40q is not a number like 12.5, of a size up to %g: correct it, or remove the line", best.bad.number, best.bad.text, largest)
	}
	return best.samples, nil
}

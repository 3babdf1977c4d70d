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
	plain   *strings.Replacer
}

func newNotation(decimal, group string) notation {
	const spaces = " \u00a0\u202f'’"
	pairs := []string{decimal, ".", group, "", "−", "-"}
	for _, space := range spaces {
		pairs = append(pairs, string(space), "")
	}
	pattern := fmt.Sprintf(`^[-+−]?([1-9]\d{0,2}([%s]\d{3})+|\d*)([%s]\d*)?([eE][-+]?\d+)?$`, group+spaces, decimal)
	return notation{regexp.MustCompile(pattern), strings.NewReplacer(pairs...)}
}

var decimalPoint, decimalComma = newNotation(".", ","), newNotation(",", ".")

func (n notation) parse(text string) (float64, bool) {
	x, err := strconv.ParseFloat(n.plain.Replace(text), 64)
	return x, err == nil && math.Abs(x) <= largest && n.pattern.MatchString(text)
}

// parseAll returns the samples up to the first that is not in this notation.
func (n notation) parseAll(cells []line) []float64 {
	samples := make([]float64, 0, len(cells))
	for _, cell := range cells {
		x, ok := n.parse(cell.text)
		if !ok {
			break
		}
		samples = append(samples, x)
	}
	return samples
}

func isNumber(text string) bool {
	_, point := decimalPoint.parse(text)
	_, comma := decimalComma.parse(text)
	return point || comma
}

// parseNumbers reads a column in the one notation that all its cells share.
func parseNumbers(cells []line) ([]float64, error) {
	withPoint, withComma := decimalPoint.parseAll(cells), []float64(nil)
	for _, cell := range cells {
		if strings.Contains(cell.text, ",") {
			if withComma = decimalComma.parseAll(cells); len(withPoint) == len(cells) && len(withComma) == len(cells) {
				return nil, fmt.Errorf("line %d: the comma in %q could mark decimals or thousands: save the numbers without it", cell.number, cell.text)
			}
			break
		}
	}
	samples := withPoint
	if len(withComma) > len(samples) {
		samples = withComma
	}
	if len(samples) < len(cells) {
		bad := cells[len(samples)]
		return nil, fmt.Errorf("line %d: %.40q is not a number like 12.5, of a size up to %g: correct it, or remove the line", bad.number, bad.text, largest)
	}
	return samples, nil
}

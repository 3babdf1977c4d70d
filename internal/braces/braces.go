// Package braces expands patterns such as {a,b} and {000..999}, as bash does.
package braces

import (
	"fmt"
	"iter"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// MaxCount bounds the texts that one pattern may stand for.
const MaxCount = 10_000_000

// rangePattern matches what is inside the braces of {0..9}, {000..100..5} or {a..f}.
var rangePattern = regexp.MustCompile(`^(?:(\d{1,18})\.\.(\d{1,18})|([a-z])\.\.([a-z])|([A-Z])\.\.([A-Z]))(?:\.\.([1-9]\d{0,8}))?$`)

// A sequence counts from one number or letter to another, up or down, as in bash.
type sequence struct {
	first, step, count int64
	// format writes a member, with any leading zeros.
	format string
}

func parseRange(inner string) (sequence, bool) {
	parts := rangePattern.FindStringSubmatch(inner)
	if parts == nil {
		return sequence{}, false
	}
	r := sequence{step: 1, format: "%d"}
	var last int64
	if from, to := parts[1], parts[2]; from != "" {
		// The pattern allows only numbers that parse.
		r.first, _ = strconv.ParseInt(from, 10, 64)
		last, _ = strconv.ParseInt(to, 10, 64)
		if hasLeadingZero(from) || hasLeadingZero(to) {
			r.format = fmt.Sprintf("%%0%dd", max(len(from), len(to)))
		}
	} else {
		r.first, last = int64(inner[0]), int64(inner[len("a..")])
		r.format = "%c"
	}
	if parts[7] != "" {
		r.step, _ = strconv.ParseInt(parts[7], 10, 64)
	}
	if last < r.first {
		r.step = -r.step
	}
	r.count = (last-r.first)/r.step + 1
	return r, true
}

func hasLeadingZero(number string) bool { return len(number) > 1 && number[0] == '0' }

func (r sequence) members(yield func(string) bool) {
	for i := range r.count {
		if !yield(fmt.Sprintf(r.format, r.first+i*r.step)) {
			return
		}
	}
}

// A group is the first braces in a text that stand for several things.
type group struct {
	before, after string
	// It is either a range or some alternatives, which may have braces of their own.
	span         sequence
	alternatives []string
}

// findGroup returns false if a text has no range and no alternatives.
// In a query, commas between braces are data, so only ranges count there.
func findGroup(text string) (group, bool) {
	var opens []int
	for i := range len(text) {
		switch {
		case text[i] == '{':
			opens = append(opens, i)
		case text[i] == '}' && len(opens) > 0:
			open := opens[len(opens)-1]
			opens = opens[:len(opens)-1]
			inQuery := strings.Contains(text[:open], "?")
			if len(opens) > 0 && !inQuery {
				continue // the outer braces are expanded first
			}
			g := group{before: text[:open], after: text[i+1:]}
			var isRange bool
			g.span, isRange = parseRange(text[open+1 : i])
			if isRange {
				return g, true
			}
			g.alternatives = splitAlternatives(text[open+1 : i])
			if len(g.alternatives) > 1 && !inQuery {
				return g, true
			}
		}
	}
	return group{}, false
}

// splitAlternatives cuts a text at the commas that are outside any braces.
func splitAlternatives(inner string) []string {
	var alternatives []string
	depth, start := 0, 0
	for i := range len(inner) {
		switch inner[i] {
		case '{':
			depth++
		case '}':
			depth--
		case ',':
			if depth == 0 {
				alternatives = append(alternatives, inner[start:i])
				start = i + 1
			}
		}
	}
	return append(alternatives, inner[start:])
}

// Has says whether a text has any braces that Expand would replace.
func Has(text string) bool {
	_, found := findGroup(text)
	return found
}

// Expand yields each text that a pattern stands for, in order.
func Expand(pattern string) iter.Seq[string] {
	return func(yield func(string) bool) { yieldExpansions(pattern, yield) }
}

func yieldExpansions(pattern string, yield func(string) bool) bool {
	g, found := findGroup(pattern)
	if !found {
		return yield(pattern)
	}
	members := slices.Values(g.alternatives)
	if g.alternatives == nil {
		members = g.span.members
	}
	for member := range members {
		if !yieldExpansions(g.before+member+g.after, yield) {
			return false
		}
	}
	return true
}

// Count is how many texts a pattern stands for. It stops counting once it is past MaxCount.
func Count(pattern string) int64 {
	g, found := findGroup(pattern)
	if !found {
		return 1
	}
	count := g.span.count
	for _, alternative := range g.alternatives {
		count += Count(alternative)
	}
	after := g.after
	if strings.Contains(g.before, "?") {
		after = "?" + after // it is still the query
	}
	return min(min(count, MaxCount+1)*Count(after), MaxCount+1)
}

var innermostBraces = regexp.MustCompile(`\{[^{}]*\}`)

// HasRange says whether a pattern has a range, such as {0..9}.
func HasRange(pattern string) bool {
	return slices.ContainsFunc(innermostBraces.FindAllString(pattern, -1), func(braces string) bool {
		return rangePattern.MatchString(strings.Trim(braces, "{}"))
	})
}

// MaxGlobRange bounds a range that is matched against a listing, as each member is tried in turn.
const MaxGlobRange = 10_000

// RangesAsAlternatives rewrites the ranges of a glob in the only way that a glob can say them.
func RangesAsAlternatives(pattern string) (rewritten string, ok bool) {
	ok = true
	rewritten = innermostBraces.ReplaceAllStringFunc(pattern, func(braces string) string {
		r, isRange := parseRange(strings.Trim(braces, "{}"))
		ok = ok && r.count <= MaxGlobRange
		if !isRange || !ok {
			return braces
		}
		return "{" + strings.Join(slices.Collect(r.members), ",") + "}"
	})
	return rewritten, ok
}

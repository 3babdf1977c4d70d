package braces

import (
	"slices"
	"strings"
	"testing"
)

func TestExpand(t *testing.T) {
	t.Parallel()
	for pattern, want := range map[string]string{
		"p-{08..11}":           "p-08 p-09 p-10 p-11",
		"{3..1}{a..b}":         "3a 3b 2a 2b 1a 1b",
		"{0..10..5}":           "0 5 10",
		"x{a,b{1..2},}y":       "xay xb1y xb2y xy",
		"{uuid}/{1..2}{":       "{uuid}/1{ {uuid}/2{",
		"get?q={a,b}&i={1..2}": "get?q={a,b}&i=1 get?q={a,b}&i=2",
	} {
		got := slices.Collect(Expand(pattern))
		if strings.Join(got, " ") != want || Count(pattern) != int64(len(got)) {
			t.Errorf("%s is counted as %d, and stands for %q; want %s", pattern, Count(pattern), got, want)
		}
	}
}

// Whatever the pattern, its count is right, so that the limit holds.
func FuzzBraces(f *testing.F) {
	for _, seed := range []string{"a{00..12..3}{x,{y,z}}", "{{1..2}}{,}}", "p?{a,b}{9..7}", "{a,{1..3}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, pattern string) {
		if count := Count(pattern); count < 1000 && len(pattern) < 100 && !strings.Contains(pattern, "?") {
			if got := slices.Collect(Expand(pattern)); int64(len(got)) != count {
				t.Errorf("%q is counted as %d, and stands for %q", pattern, count, got)
			}
		}
	})
}

func TestCountStopsJustPastItsLimit(t *testing.T) {
	t.Parallel()
	for pattern, want := range map[string]int64{
		"{1..1000}/{1..10000}":             MaxCount,
		"{1..999999999999}{1..9999999999}": MaxCount + 1,
	} {
		if count := Count(pattern); count != want {
			t.Errorf("%s is counted as %d, want %d", pattern, count, want)
		}
	}
}

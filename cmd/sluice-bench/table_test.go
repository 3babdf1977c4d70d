package main

import (
	"strings"
	"testing"
)

func TestATableGivesTheMedianAndTheRange(t *testing.T) {
	results := newTable("%d cases", 4)
	for _, seconds := range []float64{9, 1, 2} {
		results.add("odd", secondsColumn, seconds)
		results.add("odd", memoryColumn, 40+seconds/100)
	}
	for _, seconds := range []float64{4, 1, 2, 100} {
		results.add("even", secondsColumn, seconds)
	}
	results.add("once", memoryColumn, 7)
	results.add("slow", secondsColumn, 3)
	results.note("slow", secondsColumn, "stopped\nat last")

	var got strings.Builder
	results.print(&got)
	want := `4 cases

|  | Seconds | Memory, MB |
|---|---|---|
| odd | 2.00 (1.00 to 9.00) | 40 |
| even | 3.00 (1.00 to 100.00) |  |
| once |  | 7 |
| slow | stopped at last |  |

`
	if got.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &got, want)
	}
}

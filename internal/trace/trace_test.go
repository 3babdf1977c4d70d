package trace

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"
)

func TestATraceReadsTheSameHoweverItWasSaved(t *testing.T) {
	want := []float64{1.5, -2, 1234.25}
	for name, text := range map[string]string{
		"clean":               "value\n1.5\n-2\n1234.25\n",
		"no header":           "1.5\n-2\n1.23425e3",
		"Windows":             "\ufeffValue\r\n1.5\r\n-2\r\n1234.25\r\n\r\n",
		"old Mac":             "value\r1.5\r-2\r1234.25\r",
		"UTF-16":              "\xff\xfe" + strings.Join(strings.Split("1.5\n-2\n1234.25\n", ""), "\x00") + "\x00",
		"title and comment":   "Link 7,2027\n,,\n# bytes\nvalue,,\n1.5,,\n-2,,\n\"1,234.25\",,\n",
		"title and header":    "Link 7\neth0\n1.5\n-2\n1234.25\n",
		"times":               "timestamp,cpu\n1,1.5\n2,-2\n3,1234.25\n",
		"a row of units":      "time,cpu\n,-\n1,1.5\n2,-2\n3,1234.25\n",
		"dates":               "when\tcpu\n2027-01-01\t1.5\n2027-01-02\t-2\n2027-01-03\t1234.25\n",
		"semicolons":          "t;value\n1;1,5\n2;−2\n3;1.234,25\n",
		"lone decimal commas": "value\n1,5\n-2\n1 234,25\n",
	} {
		if got, err := Read(strings.NewReader(text), ""); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %v, %v", name, got, err)
		}
	}
	if got, err := Read(strings.NewReader("in,out\n0,1.5\n0,-2\n0,1234.25\n"), "OUT"); err != nil || !slices.Equal(got, want) {
		t.Errorf("a named column: got %v, %v", got, err)
	}
}

func TestALongTraceWithOldMacEndings(t *testing.T) {
	if got, err := Read(strings.NewReader("value\r"+strings.Repeat("12\r", 50_000)), ""); err != nil || len(got) != 50_000 {
		t.Errorf("got %d samples, %v", len(got), err)
	}
}

func TestABadTraceIsRefusedWithTheCause(t *testing.T) {
	for text, want := range map[string]string{
		"":                               "no numbers",
		"value\n":                        "no numbers",
		"value\n1\nNaN\n":                `line 3: "NaN"`,
		"value\n1\n1e200\n":              "line 3",
		"value\n1\n0x10\n":               "line 3",
		"value\n1.5\n2,5\n":              "line 3",
		"value\n1,234\n17\n":             "decimals or thousands",
		"t,value\n1,2\n2,\n":             "line 3 has no sample",
		"t,value\n1,2,5\n":               "line 2 has 3 cells",
		"t,value\n1,2\nTotal,2\n":        "line 3 is a total",
		"time,cpu\n10:00,n/a\n10:01,2\n": `line 2: "n/a"`,
		"cpu\nNaN\n2\n":                  `line 2: "NaN"`,
		"in,out\n1,2\n":                  "`column`",
		"1,2\n3,4\n":                     "no header",
		strings.Repeat("1", 100_000):     "longer than",
	} {
		if _, err := Read(strings.NewReader(text), ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.30q: got %v, want %q", text, err, want)
		}
	}
}

func TestOneBadCellIsRefusedByItsLine(t *testing.T) {
	for header, prefix := range map[string]string{"value": "", "cpu": "", "t,cpu": "7,", "when;cpu": "10:00;"} {
		for _, bad := range []string{`""`, "-", "?", "n/a", "#DIV/0!", "about 1.5", "~3", "1.5 MB", "1.2.3", "１２"} {
			for row := range 4 {
				lines := []string{header, prefix + "1.5", prefix + "2", prefix + "3.25", prefix + "4"}
				lines[1+row] = prefix + bad
				text := strings.Join(lines, "\n")
				_, err := Read(strings.NewReader(text), "")
				if want := fmt.Sprint("line ", row+2); err == nil || !strings.HasPrefix(err.Error(), want) {
					t.Errorf("%q: got %v, want an error about %s", text, err, want)
				}
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	f.Add("t;value\n1;1,5\n", "")
	f.Add("a,\"b\"\n1,\"2\"\n", "b")
	f.Fuzz(func(t *testing.T, text, column string) {
		samples, err := Read(strings.NewReader(text), column)
		outOfRange := func(x float64) bool { return !(math.Abs(x) <= maxMagnitude) }
		if err == nil && (len(samples) == 0 || slices.ContainsFunc(samples, outOfRange)) {
			t.Errorf("accepted %v", samples)
		}
	})
}

package builtin

import (
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/gates"
)

func asMap(t *countTable) map[string]int64 {
	counts := map[string]int64{}
	for value, count := range t.all() {
		counts[string(value)] += count
	}
	return counts
}

func TestACountTableAgreesWithAMap(t *testing.T) {
	random, got, want := rand.New(rand.NewPCG(1, 2)), newCountTable(0), map[string]int64{}
	for range 100_000 {
		value := make([]byte, random.IntN(12))
		for i := range value {
			value[i] = []byte{0, 1, 0xff}[random.IntN(3)]
		}
		got.add(value, 2)
		want[string(value)] += 2
	}
	if !maps.Equal(asMap(got), want) || got.size != len(want) {
		t.Errorf("the table has %d values that differ from the map's %d", got.size, len(want))
	}
}

// A rig is a counter that feeds a merger.
type rig struct {
	t       *testing.T
	counter *counter
	merger  *merger
	view    gates.View
}

func newRig(t *testing.T, size float64, footprint int) *rig {
	r, summary := &rig{t: t}, new(gates.Parameter)
	summary.Suggest(size)
	merge, _ := newMerger(t.Context(), &gates.Env{Show: func(v gates.View) { r.view = v }})
	count, err := newCounter(t.Context(), &gates.Env{
		Settings:   map[string]string{"footprint": strconv.Itoa(footprint)},
		Parameters: map[string]*gates.Parameter{"summary": summary},
		Outputs: map[string]*gates.Output{"": gates.NewOutput(func(b gates.Batch) int {
			if err := merge.Process(t.Context(), b); err != nil {
				t.Fatal(err)
			}
			return 0
		})},
	})
	if err != nil {
		t.Fatal(err)
	}
	r.counter, r.merger = count.(*counter), merge.(*merger)
	return r
}

func (r *rig) count(values ...string) []string {
	var in gates.Batch
	for _, value := range values {
		in.Append([]byte(value))
	}
	if err := r.counter.Process(r.t.Context(), in); err != nil {
		r.t.Fatal(err)
	}
	r.counter.send()
	return r.merger.rank()
}

func TestCountsAreExactWhileTheyFit(t *testing.T) {
	r := newRig(t, 10, 10)
	got := r.count("b", " a", "", "new york", "a\t", "  ", "b", "a")
	if want := []string{"a 3", "b 2", "new york 1"}; !slices.Equal(got, want) || r.view.Note != "" {
		t.Errorf("got %q with the note %q, want %q and none", got, r.view.Note, want)
	}
}

func TestShortAndLongValuesCountAsInAMap(t *testing.T) {
	random, want := rand.New(rand.NewPCG(4, 4)), map[string]int64{}
	values := make([]string, 30_000)
	for i := range values {
		values[i] = strings.Repeat("x", []int{0, 5, 20, 20, 20, 20, 200}[random.IntN(7)]) + strconv.Itoa(random.IntN(2000))
		want[values[i]]++
	}
	r := newRig(t, 10, len(values))
	r.count(values...)
	if !maps.Equal(asMap(r.counter.sample.counts), want) {
		t.Errorf("the counter holds %d values that differ from the map's %d", r.counter.sample.counts.size, len(want))
	}
}

func TestAShortSummaryStatesItsError(t *testing.T) {
	r := newRig(t, 2, 10)
	if got := r.count(strings.Fields("a a a b b c c d")...); len(got) != 2 || got[0] != "a 3" ||
		!strings.Contains(r.view.Note, "up to 2 too low") {
		t.Errorf("got %q with the note %q", got, r.view.Note)
	}
}

func TestAFullFootprintGivesCloseUnbiasedEstimates(t *testing.T) {
	const footprint, trials = 500, 10
	var bias float64
	for seed := range uint64(trials) {
		zipf, truth := rand.NewZipf(rand.New(rand.NewPCG(seed, 0)), 1.1, 1, 1e6), map[string]float64{}
		values := make([]string, 50_000)
		for i := range values {
			values[i] = strconv.FormatUint(zipf.Uint64(), 10)
			truth[values[i]]++
		}
		r := newRig(t, footprint, footprint)
		r.counter.sample.random = rand.New(rand.NewPCG(seed, 1))
		lines, threshold := r.count(values...), r.counter.sample.threshold
		if size := r.counter.sample.counts.size; size > footprint || !strings.Contains(r.view.Note, "estimates") {
			t.Fatalf("%d values are held, and the note is %q", size, r.view.Note)
		}
		for _, line := range lines {
			value, text, _ := strings.Cut(line, " ")
			count, _ := strconv.ParseFloat(text, 64)
			if math.Abs(count-truth[value]) > 8*threshold {
				t.Errorf("seed %d: %s, and the true count is %v", seed, line, truth[value])
			}
			bias += (count - truth[value]) / threshold / float64(trials*len(lines))
		}
	}
	if math.Abs(bias) > 0.3 { // three standard errors; with no correction it would be -1
		t.Errorf("the mean error is %.2f thresholds", bias)
	}
}

func TestTheSameInputGivesTheSameEstimates(t *testing.T) {
	values := make([]string, 5000)
	for i := range values {
		values[i] = strconv.Itoa(i * i % 997)
	}
	first, second := newRig(t, 50, 50).count(values...), newRig(t, 50, 50).count(values...)
	if len(first) == 0 || !slices.Equal(first, second) {
		t.Errorf("one run gave %q, and the next %q", first, second)
	}
}

func TestACounterResumes(t *testing.T) {
	first, second := newRig(t, 3, 3), newRig(t, 3, 3)
	want := first.count(strings.Fields(strings.Repeat("a b a c-is-a-long-value a d e ", 50))...)
	state, err := first.counter.Save()
	if err == nil {
		err = second.counter.Restore(state)
	}
	if got := second.count(); err != nil || len(got) == 0 || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func FuzzSummary(f *testing.F) {
	counts := newCountTable(0)
	counts.add([]byte("value"), 300)
	s := summarize(counts, 1)
	f.Add(s.encode())
	f.Add([]byte("a line of text"))
	f.Fuzz(func(t *testing.T, record []byte) {
		s, err := decodeSummary(record)
		if err != nil {
			return
		}
		total := newCountTable(0)
		s.addTo(total, s.missed)
		if held := len(asMap(total)); held > s.entries.Len() {
			t.Errorf("%d entries made %d values", s.entries.Len(), held)
		}
	})
}

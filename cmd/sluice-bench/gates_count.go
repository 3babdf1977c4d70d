package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/gates/launch"
)

// centralised is count-samps with every value sent over the links, and counted in one place.
const centralised = `<application>
	<setting name="link"/><node name="site"/><dataset name="values"/>
	<stage name="send" builtin="sample" copies="4" node="site">
		<input from="values"/><parameter name="sampling" min="0" max="1"/>
	</stage>
	<stage name="count" builtin="count">
		<input from="send" link="${link}"/><parameter name="summary" min="1" max="250000"/>
	</stage>
	<stage name="merge" builtin="merge"><input from="count"/></stage>
</application>`

// subStreams is the paper's input: four files of 25,000 integers.
type subStreams struct {
	tasks  []launch.Task
	counts map[string]float64
}

// newSubStreams picks a distribution, since the paper names none. Values follow Zipf's
// law, with each one's weight at each source off by a random factor, so that sources disagree on the top.
func newSubStreams(dir string) (*subStreams, error) {
	s := &subStreams{counts: map[string]float64{}}
	for source := range 4 {
		random := rand.New(rand.NewPCG(uint64(source), 0))
		limits := make([]float64, 10_000)
		total := 0.0
		for i := range limits {
			total += math.Exp(random.NormFloat64()) / float64(i+1)
			limits[i] = total
		}
		var text []byte
		for range 25_000 {
			rank, _ := slices.BinarySearch(limits, total*random.Float64())
			value := strconv.Itoa(rank * 7919 % len(limits)) // so that frequent values are no shorter than others
			s.counts[value]++
			text = append(append(text, value...), '\n')
		}
		path := filepath.Join(dir, strconv.Itoa(source))
		if err := os.WriteFile(path, text, 0o600); err != nil {
			return nil, err
		}
		s.tasks = append(s.tasks, launch.Task{Number: int64(source), Files: []launch.File{{Name: path, Path: path}}})
	}
	return s, nil
}

// accuracy scores each of the true top ten by how near its reported count is, or 0 if it is missing.
func (s *subStreams) accuracy(result string) (mean float64) {
	reported := map[string]float64{}
	for line := range strings.Lines(result) {
		value, count, _ := strings.Cut(strings.TrimSpace(line), " ")
		reported[value], _ = strconv.ParseFloat(count, 64)
	}
	top := slices.SortedFunc(maps.Keys(s.counts), func(a, b string) int {
		return cmp.Or(cmp.Compare(s.counts[b], s.counts[a]), cmp.Compare(a, b))
	})[:10]
	for _, value := range top {
		mean += max(1-math.Abs(reported[value]/s.counts[value]-1), 0) / float64(len(top))
	}
	return mean
}

type countOutcome struct{ seconds, accuracy float64 }

// count times a whole launch.
func (s *subStreams) count(ctx context.Context, description string, settings map[string]string) (countOutcome, error) {
	a, err := loadExample(ctx, description, settings, nil)
	if err != nil {
		return countOutcome{}, err
	}
	var result strings.Builder
	start := time.Now()
	run := a.Start(ctx, launch.Options{Placer: launch.Processes{}, Result: &result})
	var feeding errgroup.Group
	for _, task := range s.tasks {
		feeding.Go(func() error { return run.Feed(ctx, task) })
	}
	err = feeding.Wait()
	run.EndFiles()
	if err = cmp.Or(run.Wait(), err); err != nil {
		return countOutcome{}, err
	}
	return countOutcome{time.Since(start).Seconds(), s.accuracy(result.String())}, nil
}

func (p *paperRun) countSamps(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "sluice-bench-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	input, err := newSubStreams(dir)
	if err != nil {
		return err
	}
	if err := p.figure5(ctx, input); err != nil {
		return err
	}
	return p.figures6And7(ctx, input)
}

func (p *paperRun) figure5(ctx context.Context, input *subStreams) error {
	central, err := input.count(ctx, centralised, map[string]string{"link": "100kB"})
	if err != nil {
		return err
	}
	spread, err := input.count(ctx, "count-samps.xml", map[string]string{"link": "100kB", "summary": "100"})
	if err != nil {
		return err
	}
	return p.table("Figure 5: four sources on links of 100 kB/s", "\tseconds\taccuracy\tpaper's seconds\tpaper's accuracy",
		fmt.Sprintf("centralised\t%.2f\t%.3f\t257.5\t0.99", central.seconds, central.accuracy),
		fmt.Sprintf("distributed\t%.2f\t%.3f\t180.8\t0.97", spread.seconds, spread.accuracy),
		fmt.Sprintf("speed-up\t%.1fx\t\t1.42x\t", central.seconds/spread.seconds))
}

func (p *paperRun) figures6And7(ctx context.Context, input *subStreams) error {
	links, sizes := []string{"1kB", "10kB", "100kB", "1MB"}, []string{"40", "80", "120", "160", "adaptive"}
	paper := [4][5]countOutcome{
		{{462.3, .891}, {612.9, .962}, {459.9, .981}, {671, .987}, {463.5, .986}},
		{{187.7, .896}, {193.3, .963}, {509.1, .983}, {302.1, .992}, {234.9, .986}},
		{{246.4, .887}, {466.7, .957}, {296.2, .979}, {371.6, .988}, {387.1, .974}},
		{{240.4, .879}, {298.8, .963}, {307.7, .983}, {478.0, .989}, {399.9, .988}},
	}
	var ours [4][5]countOutcome
	var cases errgroup.Group
	for i, link := range links {
		for j, size := range sizes {
			cases.Go(func() (err error) {
				settings := map[string]string{"link": link, "summary": size, "rate": "12kB"}
				ours[i][j], err = input.count(ctx, "count-samps.xml", settings)
				return err
			})
			time.Sleep(100 * time.Millisecond) // the cases mostly wait, but starting them takes CPU
		}
	}
	if err := cases.Wait(); err != nil {
		return err
	}
	rows := []string{"link\t" + strings.Join(sizes, "\t")}
	for i, link := range links {
		row := []string{link + "/s"}
		for j := range sizes {
			row = append(row, fmt.Sprintf("%.1f s, %.3f (%.0f s, %.3f)",
				ours[i][j].seconds, ours[i][j].accuracy, paper[i][j].seconds, paper[i][j].accuracy))
		}
		rows = append(rows, strings.Join(row, "\t"))
	}
	return p.table("Figures 6 and 7: time and accuracy by size of summary, "+
		"with sources of 12 kB/s (the paper's in brackets)", rows...)
}

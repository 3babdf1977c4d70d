package launch_test

import (
	"context"
	"encoding/csv"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/internal/adapt"
	"github.com/sluice/sluice/gates/internal/builtin"
	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// These tests run the real runtime on a virtual clock, where stages that sleep take exactly as long as they mean to.
// Events of one instant come in any order, so rates and costs are a hair off round, which keeps
// the stages off the controller's beat and each other's, and makes every run the same.

const hair = 7 * time.Nanosecond

func init() {
	testStages["simulate"] = func(ctx context.Context, env *gates.Env) (gates.Stage, error) {
		simulate, err := builtin.Stages()["simulate"](ctx, env)
		start := sync.OnceFunc(func() { time.Sleep(time.Duration(env.Copy)) })
		return gates.Func(func(ctx context.Context, in gates.Batch) error {
			start()
			return simulate.Process(ctx, in)
		}), err
	}
}

// trace runs an application for a while, and returns the values of its first parameter: one for each period.
func trace(t *testing.T, a *launch.Application, length time.Duration) (values []float64) {
	t.Helper()
	var text lockedBuffer
	r := a.Start(t.Context(), launch.Options{Trace: &text})
	time.Sleep(length + hair)
	rows, err := csv.NewReader(strings.NewReader(text.String())).ReadAll()
	r.Stop()
	if r.Wait() != nil || err != nil {
		t.Fatal(r.Wait(), err)
	}
	if header := strings.Join(rows[0], ","); header != "seconds,stage,parameter,value,queue" {
		t.Errorf("the trace begins %q", header)
	}
	for _, row := range rows[1:] {
		if row[1] == rows[1][1] {
			value, _ := strconv.ParseFloat(row[3], 64)
			values = append(values, value)
		}
	}
	return values
}

func steps(d time.Duration) int { return int(d / adapt.Period) }

// wantSettled checks that every value from some time on is near the optimum.
func wantSettled(t *testing.T, values []float64, after time.Duration, optimum, tolerance float64) {
	t.Helper()
	for i := len(values) - 1; i >= steps(after); i-- {
		if math.Abs(values[i]/optimum-1) > tolerance {
			t.Fatalf("after %v the value is %.4f, want %.4f within %v\n%.3f", time.Duration(i)*adapt.Period,
				values[i], optimum, tolerance, values)
		}
	}
}

var algorithms = []struct {
	name          string
	cold, changed time.Duration
	tolerance     float64
}{
	{"model", 5 * time.Second, 25 * time.Second, 0.03},
	{"queues", 120 * adapt.Period, 100 * adapt.Period, 0.05},
}

func TestCompSteerFindsTheOptimum(t *testing.T) {
	for _, tc := range []struct {
		rate, cost, link, start string
		optimum                 float64
	}{
		{"160", "1ms", "", "0.13", 1}, {"160", "5ms", "", "0.13", 1}, {"160", "8ms", "", "0.13", 0.78125},
		{"160", "10ms", "", "0.13", 0.625}, {"160", "20ms", "", "0.13", 0.3125},
		{"5KB", "", "10KB", "0.01", 1}, {"10KB", "", "10KB", "0.01", 1}, {"20KB", "", "10KB", "0.01", 0.5},
		{"40KB", "", "10KB", "0.01", 0.25}, {"80KB", "", "10KB", "0.01", 0.125},
	} {
		for _, algorithm := range algorithms {
			t.Run(fmt.Sprint(algorithm.name, tc), func(t *testing.T) {
				t.Parallel()
				testbed.Bubble(t, func(t *testing.T) {
					settings := map[string]string{"rate": tc.rate, "cost": tc.cost + hair.String(), "link": tc.link,
						"start": tc.start, "adaptation": algorithm.name}
					values := trace(t, example(t, "comp-steer.xml", settings, nil), algorithm.cold+15*time.Second)
					wantSettled(t, values, algorithm.cold, tc.optimum, algorithm.tolerance)
				})
			})
		}
	}
}

// costly makes a stage that takes cost(env) for each byte.
func costly(cost func(*gates.Env) time.Duration) gates.Maker {
	return func(_ context.Context, env *gates.Env) (gates.Stage, error) {
		return gates.Stateless(func(_ context.Context, in gates.Batch) error {
			time.Sleep((cost(env) + hair) * time.Duration(len(in.Bytes())))
			return nil
		}), nil
	}
}

func TestAChangeOfLoad(t *testing.T) {
	const change = 100 * time.Second // long enough for counts from the start to hold a controller back
	for _, tc := range []struct{ before, after time.Duration }{{10, 20}, {20, 10}, {5, 20}} {
		for _, algorithm := range algorithms {
			t.Run(fmt.Sprint(algorithm.name, tc), func(t *testing.T) {
				t.Parallel()
				testbed.Bubble(t, func(t *testing.T) {
					start := time.Now()
					analyze := costly(func(*gates.Env) time.Duration {
						if time.Since(start) < change {
							return tc.before * time.Millisecond
						}
						return tc.after * time.Millisecond
					})
					a := example(t, "comp-steer.xml", map[string]string{"adaptation": algorithm.name},
						map[string]gates.Maker{"analyze": analyze})
					values := trace(t, a, change+time.Minute)[steps(change):]
					wantSettled(t, values, algorithm.changed, 1000/160.0/float64(tc.after), algorithm.tolerance)
				})
			})
		}
	}
}

func TestOtherShapesOfParameter(t *testing.T) {
	const source = `<stage name="n" builtin="simulate" rate="1000"/>`
	const sampler = `builtin="sample"><parameter name="sampling" min="0.01" max="1"/>`
	for _, tc := range []struct {
		name, body string
		cost       func(value float64) float64 // in milliseconds a byte
		optimum    float64
	}{
		{"its own cost", `<parameter name="p" min="1" max="100"/>`, func(p float64) float64 { return p / 20 }, 20},
		{"higher is faster", `<parameter name="p" min="1" max="100" higher="faster"/>`,
			func(p float64) float64 { return 8 / p }, 8},
		{"a range from zero", `<parameter name="p" min="0" max="10"/>`, func(p float64) float64 { return 0.5 + p/10 }, 5},
		{"a square law", `<parameter name="p" min="1" max="10" initial="2"/>`,
			func(p float64) float64 { return p * p / 16 }, 4},
		{"two samplers in series", `<stage name="s1" ` + sampler + `<input from="n"/></stage>
			<stage name="s2" ` + sampler + `<input from="s1"/></stage>
			<stage name="a" builtin="analyze"><input from="s2"/><set name="cost" value="4ms7ns"/></stage>`, nil, 0.5},
		{"four samplers side by side", `<stage name="m" builtin="simulate" rate="1000" copies="4"/>
			<stage name="s" copies="4" ` + sampler + `<input from="m"/></stage>
			<stage name="a" builtin="analyze"><input from="s"/><set name="cost" value="1ms7ns"/></stage>`, nil, 0.25},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			testbed.Bubble(t, func(t *testing.T) {
				body := tc.body
				if tc.cost != nil {
					body = `<stage name="w" builtin="work"><input from="n"/>` + body + `</stage>`
				}
				work := costly(func(env *gates.Env) time.Duration {
					return time.Duration(tc.cost(env.Parameters["p"].Value()) * 1e6)
				})
				values := trace(t, load(t, source+body, map[string]gates.Maker{"work": work}), 70*time.Second)
				wantSettled(t, values, 50*time.Second, tc.optimum, 0.05)
			})
		})
	}
}

func TestASourceThatSetsItsOwnPace(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		instrument := func(_ context.Context, env *gates.Env) (gates.Stage, error) {
			next := time.Now().Add(1)
			return gates.Func(func(context.Context, gates.Batch) error {
				next = next.Add(10 * time.Millisecond)
				time.Sleep(time.Until(next))
				env.Out().Emit([]byte("123456789"))
				return nil
			}), nil
		}
		a := load(t, `<stage name="n" builtin="instrument" rate="live"/>
			<stage name="s" builtin="sample"><input from="n"/><parameter name="sampling" min="0.01" max="1"/></stage>
			<stage name="a" builtin="analyze"><input from="s"/><set name="cost" value="2.5ms7ns"/></stage>`,
			map[string]gates.Maker{"instrument": instrument})
		wantSettled(t, trace(t, a, 45*time.Second), 25*time.Second, 0.4, 0.03)
	})
}

func TestADeadlineBuysTheBestAccuracyThatMeetsIt(t *testing.T) {
	const lines = 12000 // two minutes of analysis
	for _, tc := range []struct {
		deadline    time.Duration
		files       int
		copies      string
		least, most float64 // the share of the records that are analyzed
	}{{time.Minute, 6, "1", 0.45, 0.5}, {time.Minute, 2000, "2", 0.45, 0.5}, {10 * time.Minute, 6, "1", 0.99, 1}} {
		for _, algorithm := range algorithms {
			t.Run(fmt.Sprint(algorithm.name, tc), func(t *testing.T) {
				t.Parallel()
				testbed.Bubble(t, func(t *testing.T) {
					a := loadWith(t, `adaptation="`+algorithm.name+`"`,
						`<dataset name="d" deadline="`+tc.deadline.String()+`"/>
						<stage name="s" builtin="sample" copies="`+tc.copies+`">
						<input from="d"/><parameter name="sampling" min="0.01" max="1"/></stage>
						<stage name="a" builtin="analyze"><input from="s"/><set name="cost" value="1ms7ns"/></stage>`, nil)
					files := tasks(t, strings.Repeat("123456789\n", lines/tc.files))[0].Files
					all := make([]launch.Task, tc.files)
					for i := range all {
						all[i] = launch.Task{Number: int64(i), Files: files}
					}
					start := time.Now()
					size := func() model.Bytes { return model.Bytes(10 * lines) }
					result, r, err := run(t.Context(), a, launch.Options{Size: size}, all...)
					var readings float64
					_, _ = fmt.Sscanf(result, "readings %f", &readings)
					share, took := readings/lines, time.Since(start)
					if err != nil || took > tc.deadline || share < tc.least || share > tc.most {
						t.Fatalf("analyzed %.3f of the records in %v (%v); want %v to %v", share, took, err, tc.least,
							tc.most)
					}
					var stated float64
					notes := r.Status().Notes
					_, _ = fmt.Sscanf(notes[0], "s: sampling adapted, and was %f", &stated)
					if math.Abs(stated-share) > 0.002 {
						t.Errorf("notes = %q, and the share was %.3f", notes, share)
					}
				})
			})
		}
	}
}

func TestSummariesAreAsLargeAsTheLinkAllows(t *testing.T) {
	// five digits, a count and a length come to 7 or 8 bytes
	for link, entries := range map[string]float64{"1kB": 1000 / 8, "10kB": 10000 / 8} {
		t.Run(link, func(t *testing.T) {
			t.Parallel()
			testbed.Bubble(t, func(t *testing.T) {
				a := example(t, "count-samps.xml", map[string]string{"rate": "3kB", "link": link, "sources": "1"}, nil)
				start := time.Now()
				// 30 s of values that are all new
				_, r, err := run(t.Context(), a, launch.Options{}, tasks(t, numbers(10000, 24999))...)
				if took := time.Since(start); err != nil || took > 33*time.Second {
					t.Errorf("it took %v (%v), want little over 30s", took, err)
				}
				if sizes := r.Status().Stages[1].Parameters[0].History[10:]; slices.Min(sizes) < 0.85*entries ||
					slices.Max(sizes) > 1.25*entries {
					t.Errorf("sizes = %.0f, want about %v", sizes, entries)
				}
			})
		})
	}
}

func TestAccuracyIsNotGivenUpForNothing(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		// The sampler itself cannot keep up, and sampling less would not help it.
		slow := costly(func(*gates.Env) time.Duration { return 20 * time.Millisecond })
		a := example(t, "comp-steer.xml", map[string]string{"cost": "1ms"}, map[string]gates.Maker{"sample": slow})
		wantSettled(t, trace(t, a, 20*time.Second), 10*time.Second, 1, 0)
	})
}

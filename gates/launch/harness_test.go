package launch_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/launch"
)

// The test binary doubles as a node, and as a program made of any of the test stages.
func TestMain(m *testing.M) {
	switch os.Args[min(1, len(os.Args)-1)] {
	case "node":
		ticket, _ := io.ReadAll(os.Stdin)
		if err := launch.Join(context.Background(), ticket, launch.Library{Stages: testStages}); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
	case "stage":
		gates.Main(testStages[os.Args[2]])
	default:
		os.Setenv("GORACE", "atexit_sleep_ms=0 halt_on_error=1")
		goleak.VerifyTestMain(m)
	}
}

var testStages = map[string]gates.Maker{
	// numbers counts from 1 to its setting "to".
	"numbers": func(_ context.Context, env *gates.Env) (gates.Stage, error) {
		to, err := strconv.Atoi(env.Settings["to"])
		n := 0
		return gates.Func(func(context.Context, gates.Batch) error {
			n++
			if n > to {
				return io.EOF
			}
			env.Out().Emit(strconv.AppendInt(nil, int64(n), 10))
			return nil
		}), err
	},
	// pass fails, panics or kills its process at a record that tells it to.
	"pass": func(_ context.Context, env *gates.Env) (gates.Stage, error) {
		return gates.Stateless(func(_ context.Context, in gates.Batch) error {
			for record := range in.Records() {
				switch string(record) {
				case "fail":
					return fmt.Errorf("a bad record from %s", in.From)
				case "panic":
					panic("a worse record")
				case "end":
					return io.EOF
				case "exit":
					os.Exit(7)
				}
				env.Out().Emit(record)
			}
			return nil
		}), nil
	},
	// split sends odd numbers to its output "odd".
	"split": func(_ context.Context, env *gates.Env) (gates.Stage, error) {
		odd, err := env.Output("odd")
		return gates.Stateless(func(_ context.Context, in gates.Batch) error {
			for record := range in.Records() {
				[]*gates.Output{env.Out(), odd}[record[len(record)-1]%2].Emit(record)
			}
			return nil
		}), err
	},
	"sum": func(_ context.Context, env *gates.Env) (gates.Stage, error) { return &sum{out: env.Out()}, nil },
}

type sum struct {
	out   *gates.Output
	total int
}

func (s *sum) Process(_ context.Context, in gates.Batch) error {
	for record := range in.Records() {
		n, err := strconv.Atoi(string(record))
		if err != nil {
			return err
		}
		s.total += n
	}
	return nil
}

func (s *sum) Finish() error         { s.out.Emit([]byte(strconv.Itoa(s.total))); return nil }
func (s *sum) Save() ([]byte, error) { return []byte(strconv.Itoa(s.total)), nil }
func (s *sum) Restore(state []byte) (err error) {
	s.total, err = strconv.Atoi(string(state))
	return err
}

func library(more map[string]gates.Maker) launch.Library {
	stages := maps.Clone(testStages)
	maps.Copy(stages, more)
	return launch.Library{Stages: stages}
}

// load reads an application with the given body, in which ${self} is the test binary.
func load(t testing.TB, body string, more map[string]gates.Maker) *launch.Application {
	t.Helper()
	return loadWith(t, "", body, more)
}

// loadWith is load for an <application> with more attributes.
func loadWith(t testing.TB, attributes, body string, more map[string]gates.Maker) *launch.Application {
	t.Helper()
	a, err := tryLoad(t, attributes, body, more)
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func tryLoad(t testing.TB, attributes, body string, more map[string]gates.Maker) (*launch.Application, error) {
	t.Helper()
	self, _ := os.Executable()
	text := `<application checkpoint="1ms" ` + attributes + `><setting name="self"/><node name="a"/><node name="b"/>` +
		body + `</application>`
	return launch.Load(t.Context(), write(t, "app.xml", text), map[string]string{"self": self}, library(more))
}

func example(t *testing.T, name string, settings map[string]string, more map[string]gates.Maker) *launch.Application {
	t.Helper()
	a, err := launch.Load(t.Context(), filepath.Join("../../configs/gates", name), settings, library(more))
	if err != nil {
		t.Fatal(err)
	}
	return a
}

func write(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// tasks makes a task of each text.
func tasks(t *testing.T, texts ...string) (all []launch.Task) {
	t.Helper()
	for i, text := range texts {
		name := fmt.Sprintf("file-%d", i)
		all = append(all, launch.Task{Number: int64(i), Files: []launch.File{{Name: name, Path: write(t, name, text)}}})
	}
	return all
}

// numbers returns the lines from first to last.
func numbers(first, last int) string {
	var text []byte
	for n := first; n <= last; n++ {
		text = append(strconv.AppendInt(text, int64(n), 10), '\n')
	}
	return string(text)
}

// run sees an application through all its tasks, and returns its result.
func run(ctx context.Context, a *launch.Application, options launch.Options, tasks ...launch.Task) (string, *launch.Run, error) {
	var result bytes.Buffer
	options.Result, options.SaveAtEnd = &result, true
	r := a.Start(ctx, options)
	var feeding errgroup.Group
	feeding.SetLimit(4) // as an engine has only so many slots
	for _, task := range tasks {
		feeding.Go(func() error { return r.Feed(ctx, task) })
	}
	if feeding.Wait() == nil {
		r.EndFiles()
	}
	err := r.Wait()
	return result.String(), r, err
}

func mustRun(t testing.TB, a *launch.Application, options launch.Options, tasks ...launch.Task) string {
	t.Helper()
	result, _, err := run(t.Context(), a, options, tasks...)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

var apart = launch.Options{Placer: launch.Processes{}}

func sorted(text string) string { return strings.Join(slices.Sorted(strings.Lines(text)), "") }

func wantError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Errorf("error = %v, want one that says %q", err, phrase)
		}
	}
}

// A placerFunc places nodes on loopback.
type placerFunc func(context.Context, gates.Node) error

func (placerFunc) Host() string                                  { return "127.0.0.1" }
func (f placerFunc) Run(ctx context.Context, n gates.Node) error { return f(ctx, n) }

type lockedBuffer struct {
	sync.Mutex
	text strings.Builder
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

package launch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/testbed"
)

func TestRecordsKeepTheirOrderAcrossNodes(t *testing.T) {
	a := load(t, `
		<stage name="n" builtin="numbers" node="b"><set name="to" value="5000"/></stage>
		<stage name="p" builtin="pass" node="a"><input from="n"/></stage>
		<stage name="q" builtin="pass" node="launcher"><input from="p"/></stage>
		<stage name="r" builtin="pass" node="b"><input from="q"/></stage>`, nil)
	if got := mustRun(t, a, apart); got != numbers(1, 5000) {
		t.Errorf("got %d bytes that are not the numbers 1 to 5000", len(got))
	}
}

func TestNamedOutputs(t *testing.T) {
	for name, code := range map[string]string{"built in": `builtin="split">`,
		"program": `><program command="${self}"><arg>stage</arg><arg>split</arg></program>`} {
		t.Run(name, func(t *testing.T) {
			a := load(t, `<dataset name="d"/>
				<stage name="s" `+code+`<input from="d"/></stage>
				<stage name="odds" builtin="sum"><input from="s" output="odd"/></stage>
				<stage name="evens" builtin="sum"><input from="s"/></stage>`, nil)
			if got := sorted(mustRun(t, a, launch.Options{}, tasks(t, numbers(1, 100))...)); got != "2500\n2550\n" {
				t.Errorf("sums = %q, want 2500 and 2550", got)
			}
		})
	}
}

// randomGraph has passing stages with random inputs, copies and nodes, all of
// which one sum reads. It returns by how many paths each record reaches the sum.
func randomGraph(random *rand.Rand) (body string, paths int) {
	body, reach := `<dataset name="s0"/>`, []int{1}
	var inputs string
	for i := 1; i <= 4; i++ {
		body += fmt.Sprintf(`<stage name="s%d" builtin="pass" copies="%d" node="%s">`, i, 1+random.IntN(3),
			[]string{"", "a", "b"}[random.IntN(3)])
		reach = append(reach, 0)
		for _, from := range random.Perm(i)[:1+random.IntN(i)] {
			body += fmt.Sprintf(`<input from="s%d"/>`, from)
			reach[i] += reach[from]
		}
		body, inputs, paths = body+`</stage>`, inputs+fmt.Sprintf(`<input from="s%d"/>`, i), paths+reach[i]
	}
	return body + `<stage name="total" builtin="sum">` + inputs + `</stage>`, paths
}

func TestEveryCheckpointHoldsExactlyItsTasks(t *testing.T) {
	const files, perFile = 24, 200
	var texts []string
	for i := range files {
		texts = append(texts, numbers(i*perFile, (i+1)*perFile-1))
	}
	all := tasks(t, texts...)
	sumOf := func(file int) int { return (2*file*perFile + perFile - 1) * perFile / 2 }
	inProcess := placerFunc(func(ctx context.Context, n gates.Node) error {
		return launch.Join(ctx, n.Ticket, launch.Library{Stages: testStages})
	})
	for seed := range uint64(8) {
		body, paths := randomGraph(rand.New(rand.NewPCG(seed, 0)))
		a := load(t, body, nil)
		var saved []launch.Checkpoint
		options := launch.Options{Placer: inProcess, Save: func(c launch.Checkpoint) error {
			saved = append(saved, c)
			return nil
		}}
		want := fmt.Sprintln(paths * (files*perFile - 1) * files * perFile / 2)
		if got := mustRun(t, a, options, all...); got != want || len(saved) == 0 {
			t.Fatalf("seed %d: sum = %q with %d checkpoints, want %q and some\n%s", seed, got, len(saved), want, body)
		}
		for _, c := range saved {
			held := 0
			for file := range files {
				if c.Done.Has(int64(file)) {
					held += paths * sumOf(file)
				}
			}
			if got := string(c.States["total"]); got != strconv.Itoa(held) {
				t.Errorf("seed %d: a checkpoint holds a sum of %s, and its tasks come to %d", seed, got, held)
			}
		}
		var rest []launch.Task
		for _, task := range all {
			if !saved[0].Done.Has(task.Number) {
				rest = append(rest, task)
			}
		}
		if got := mustRun(t, a, launch.Options{Resume: saved[0]}, rest...); got != want {
			t.Errorf("seed %d: after resuming, sum = %q, want %q", seed, got, want)
		}
	}
}

func TestAStageThatCannotSaveMeansNoCheckpoint(t *testing.T) {
	a := load(t, `<dataset name="d"/><stage name="s"><filter command="cat"/><input from="d"/></stage>`, nil)
	mustRun(t, a, launch.Options{Save: func(launch.Checkpoint) error { return errors.New("there must be none") }},
		tasks(t, "1\n", "2\n")...)
}

func TestATaskIsNeverReadTwice(t *testing.T) {
	task := tasks(t, "1\n")[0]
	_, _, err := run(t.Context(), load(t, `<dataset name="d"/>`, nil), launch.Options{}, task, task)
	if !errors.Is(err, launch.ErrRepeated) {
		t.Errorf("error = %v, want ErrRepeated", err)
	}
}

func TestFeedWaitsForTheLastStage(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		release := make(chan struct{})
		a := load(t, `<dataset name="d"/>
			<stage name="quick" builtin="sum"><input from="d"/></stage>
			<stage name="p" builtin="pass"><input from="d"/></stage>
			<stage name="held" builtin="held"><input from="p"/></stage>`, map[string]gates.Maker{
			"held": func(context.Context, *gates.Env) (gates.Stage, error) {
				return gates.Func(func(context.Context, gates.Batch) error { <-release; return nil }), nil
			},
		})
		r, task, fed := a.Start(t.Context(), launch.Options{}), tasks(t, "1\n")[0], make(chan error, 1)
		go func() { fed <- r.Feed(t.Context(), task) }()
		time.Sleep(time.Minute)
		if len(fed) > 0 {
			t.Error("Feed returned while a stage still held its record")
		}
		close(release)
		err := <-fed
		r.EndFiles()
		if errors.Join(err, r.Wait()) != nil {
			t.Error(err, r.Wait())
		}
	})
}

func TestBackPressureBoundsQueuesAndDropsNothing(t *testing.T) {
	testbed.Bubble(t, func(t *testing.T) {
		a := load(t, `
			<stage name="n" builtin="numbers"><set name="to" value="20000"/></stage>
			<stage name="s" builtin="sample">
			<input from="n"/><parameter name="sampling" min="0.01" max="1" initial="0.1"/></stage>
			<stage name="a" builtin="analyze"><input from="s"/><set name="cost" value="1ms"/></stage>`, nil)
		result, r, err := run(t.Context(), a, launch.Options{})
		if err != nil || !strings.HasPrefix(result, "readings 20000\n") {
			t.Errorf("got %q, %v; want all 20000 readings", result, err)
		}
		// A quarter of a second's work is 250 bytes, or at most 125 records.
		if most := slices.Max(r.Status().Stages[2].QueueHistory); most == 0 || most > 130 {
			t.Errorf("the longest queue held %d records, want 1 to 130", most)
		}
	})
}

func TestAStageThatDiesFailsTheRun(t *testing.T) {
	const program = `><program command="${self}"><arg>stage</arg><arg>pass</arg></program>`
	for _, tc := range []struct{ name, stage, record, want string }{
		{"error", `builtin="pass">`, "fail", "stage p failed: a bad record from d"},
		{"panic", `builtin="pass">`, "panic", "stage p failed: panic: a worse record"},
		{"error on a node", `builtin="pass" node="a">`, "fail", "stage p failed: a bad record from d"},
		{"node exits", `builtin="pass" node="a">`, "exit", "node a"},
		{"error in a program", program, "fail", "stage p failed: a bad record from d"},
		{"program ends as if it were a source", program, "end", "as only a source may"},
		{"program panics", program, "panic", "a worse record"},
		{"program exits", program, "exit", "exit status 7"},
		{"filter exits", `><filter command="sh"><arg>-c</arg><arg>read x; echo no luck >&amp;2; exit 3</arg></filter>`, "1", "exit status 3; its error output ended with:\nno luck"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			a := load(t, `<dataset name="d"/><stage name="p" `+tc.stage+`<input from="d"/></stage>
				<stage name="total" builtin="sum"><input from="p"/></stage>`, nil)
			result, _, err := run(t.Context(), a, apart, tasks(t, numbers(1, 1000)+tc.record+"\n")...)
			wantError(t, err, tc.want)
			if result != "" {
				t.Errorf("a failed run gave the result %q", result)
			}
		})
	}
}

func TestANodeThatCannotSeeAFileReadsItThroughTheLauncher(t *testing.T) {
	a := load(t, `<dataset name="d"/><stage name="total" builtin="sum" node="a"><input from="d"/></stage>`, nil)
	for _, dir := range []string{"elsewhere", "."} { // the node has another file of the same name
		if dir == "elsewhere" {
			t.Chdir(t.TempDir())
		}
		if err := errors.Join(os.MkdirAll(dir, 0o700),
			os.WriteFile(dir+"/data", []byte(numbers(1, 100000*len(dir))), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
	task := launch.Task{Files: []launch.File{{Name: "data", Path: "data"}}}
	if got := mustRun(t, a, launch.Options{Placer: launch.Processes{Dir: "elsewhere"}}, task); got != "5000050000\n" {
		t.Errorf("sum = %q, want that of the launcher's file", got)
	}
}

func TestAStageIsGivenWholeFiles(t *testing.T) {
	sizes := map[string]gates.Maker{"sizes": func(_ context.Context, env *gates.Env) (gates.Stage, error) {
		return gates.Stateless(func(_ context.Context, in gates.Batch) error {
			for path := range in.Records() {
				content, err := os.ReadFile(string(path))
				if err != nil {
					return err
				}
				env.Out().Emit(fmt.Append(nil, len(content)))
			}
			return nil
		}), nil
	}}
	const dataset = `<dataset name="d" records="files"/>`
	a := load(t, dataset+`<stage name="s" builtin="sizes" copies="2"><input from="d"/></stage>`, sizes)
	if got := sorted(mustRun(t, a, launch.Options{}, tasks(t, "a\nb\n", "", "\x1f\x8b\x08")...)); got != "0\n3\n4\n" {
		t.Errorf("the files had the sizes %q", got)
	}
	_, err := tryLoad(t, "", dataset+`<stage name="s"><filter command="cat"/><input from="d"/></stage>`, nil)
	wantError(t, err, `a <filter> cannot read records="files"`)
}

func TestAStreamedFileThatBreaksOffFailsTheRunOnAnyNode(t *testing.T) {
	for _, node := range []string{"", "a"} {
		a := load(t, `<dataset name="d"/><stage name="s" builtin="sum" node="`+node+`"><input from="d"/></stage>`, nil)
		streamed := func(r io.Reader) launch.Task {
			open := func() (io.ReadCloser, error) { return io.NopCloser(r), nil }
			return launch.Task{Files: []launch.File{{Name: "f", Path: "/streamed/f", Open: open}}}
		}
		if got := mustRun(t, a, apart, streamed(strings.NewReader("1\n2\n"))); got != "3\n" {
			t.Errorf("the sum is %q", got)
		}
		broken := io.MultiReader(strings.NewReader("1\n"), iotest.ErrReader(errors.New("a wrong digest")))
		_, _, err := run(t.Context(), a, apart, streamed(broken))
		wantError(t, err, "a wrong digest")
	}
}

func TestNeedsThatNoMachineMeets(t *testing.T) {
	for needs, want := range map[string]string{`cpus="60000"`: "60000 CPUs", `memory="900TB"`: "900 TB of memory",
		`hosts="far.invalid"`: "the host far.invalid"} {
		a := load(t, `<node name="big" `+needs+`/><stage name="s" builtin="simulate" node="big"/>`, nil)
		_, _, err := run(t.Context(), a, apart)
		wantError(t, err, "node big", want, "`on`")
	}
}

func TestATicketIsGoodOnce(t *testing.T) {
	tickets := make(chan []byte, 1)
	r := load(t, `<stage name="s" builtin="simulate" node="a" rate="100"/>`, nil).Start(t.Context(), launch.Options{
		Placer: placerFunc(func(ctx context.Context, n gates.Node) error {
			tickets <- n.Ticket
			return launch.Join(ctx, n.Ticket, launch.Library{})
		}),
	})
	<-r.Started()
	wantError(t, launch.Join(t.Context(), <-tickets, launch.Library{}), "ticket has been used")
	r.Stop()
	if r.Wait() != nil {
		t.Errorf("the second node disturbed the run: %v", r.Wait())
	}
}

func TestWaitingForAMachineIsVisibleAndCanBeGivenUp(t *testing.T) {
	r := load(t, `<stage name="s" builtin="simulate" node="a"/>`, nil).Start(t.Context(), launch.Options{
		Placer: placerFunc(func(ctx context.Context, _ gates.Node) error { <-ctx.Done(); return ctx.Err() }),
	})
	testbed.Await(t, "the status names the node", func() bool { return r.Status().Waiting == "a machine for a" })
	r.Stop()
	if !errors.Is(r.Wait(), launch.ErrStopped) {
		t.Errorf("error = %v, want ErrStopped", r.Wait())
	}
}

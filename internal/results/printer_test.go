package results_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
)

// redirect sends the next runs' output to a file, as > does, or >> if flag is os.O_APPEND.
func (p *project) redirect(name string, flag int) *os.File {
	file, err := os.OpenFile(p.path(name), os.O_WRONLY|os.O_CREATE|flag, 0o666)
	p.must(err)
	p.t.Cleanup(func() { _ = file.Close() })
	p.stdout = file
	return file
}

func TestAPipeGetsWhatDoneTasksPrinted(t *testing.T) {
	p := newProject(t, 4, sluice.Job{Shell: "cat {}"})
	want := func(o outcome, lines string) {
		t.Helper()
		if sorted(o.printed) != lines {
			t.Errorf("it printed %q, want %s", o.printed, lines)
		}
	}
	want(p.run("1 2", first(2)), "1 2")
	want(p.run("3 4"), "1 2 3 4")
	want(p.run("", first(3)), "1 2 3")

	p.must(os.Remove(p.path("in/1")))
	p.write("in/2", "two\n")
	want(p.run("2"), "3 4 two")
	want(p.run(""), "3 4 two")
}

// However a run is cut into starts, and however each is redirected, the file ends up with each line once.
func TestAFileHoldsEachResultOnce(t *testing.T) {
	for seed := range uint64(4) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			const inputs = 6
			random := rand.New(rand.NewPCG(seed, 0))
			p := newProject(t, inputs, sluice.Job{Shell: "cat {}"})
			want, header := "", ""
			for done := 1; done <= inputs; done++ {
				switch random.IntN(3) {
				case 0:
					p.redirect("all", os.O_APPEND)
				case 1:
					header = ""
					p.redirect("all", os.O_TRUNC)
				case 2:
					header = "#\n"
					_, err := p.redirect("all", os.O_TRUNC).WriteString(header)
					p.must(err)
				}
				p.request.Job.KeepOrder = random.IntN(2) == 0
				p.run(fmt.Sprint(done), first(int64(done)))
				want += fmt.Sprintln(done)
				if got := p.read("all"); sorted(got) != sorted(header+want) {
					t.Fatalf("after %d tasks the file holds %q", done, got)
				}
			}
		})
	}
}

func TestWhatIsTooMuchToKeepIsPrintedByRunningAgain(t *testing.T) {
	const size = 4_000_001
	p := newProject(t, 2, sluice.Job{Shell: fmt.Sprintf("if [ {/} = 1 ]; then head -c %d /dev/zero; else echo; fi", size)})
	p.run("1 2")
	if o := p.run("1"); len(o.printed) != size+1 || len(o.notices) != 1 {
		t.Errorf("it printed %d bytes, with the notices %q", len(o.printed), o.notices)
	}
	if o := p.run("", keepDone); o.printed != "\n" || len(o.notices) != 1 {
		t.Errorf("it printed %q, with the notices %q", o.printed, o.notices)
	}

	// An unattended run that resumes into a new log must get on with its work.
	_, err := p.redirect("log", os.O_TRUNC).WriteString("the batch script has started\n")
	p.must(err)
	p.run("")
	null, err := os.OpenFile(os.DevNull, os.O_WRONLY, 0)
	p.must(err)
	defer null.Close()
	p.stdout = null
	p.run("")
}

// untilFourthHasEnded makes the first task the last to end.
const untilFourthHasEnded = `if [ {/} = 1 ]; then until [ -e fourth ]; do sleep 0.01; done; fi; cat {}; cat {}; [ {/} != 4 ] || touch fourth`

func TestKeepOrder(t *testing.T) {
	p := newProject(t, 4, sluice.Job{Shell: untilFourthHasEnded, KeepOrder: true})
	if o := p.run("1 2 3 4"); o.printed != "1\n1\n2\n2\n3\n3\n4\n4\n" {
		t.Errorf("it printed %q", o.printed)
	}
	p.write("in/3", "three\n")
	p.write("in/0", "0\n")
	if o := p.run("0 3"); o.printed != "0\n0\n1\n1\n2\n2\nthree\nthree\n4\n4\n" {
		t.Errorf("with old and new tasks, it printed %q", o.printed)
	}
}

func TestKeepOrderPrintsOnlyTheLastAttemptOfATask(t *testing.T) {
	p := newProject(t, 3, sluice.Job{Shell: `echo {/}; [ {/} != 2 ]`, KeepOrder: true, Retries: 1})
	if o := p.try(); !errors.Is(o.err, sluice.ErrTasksFailed) || o.ran != "1 2 2 3" || o.printed != "1\n2\n3\n" {
		t.Errorf("got %+v", o)
	}
}

func TestOutputThatIsHeldBackSurvivesAnInterruption(t *testing.T) {
	p := newProject(t, 3, sluice.Job{Shell: `[ {/} != 1 ] || [ -e go ] || sleep 600; cat {}`, KeepOrder: true})
	p.redirect("all", os.O_APPEND)
	ctx, interrupt := context.WithCancel(t.Context())
	go func() {
		defer interrupt()
		testbed.Await(t, "the later tasks are done", func() bool { return p.countDone() == 2 })
	}()
	if o := p.tryUntil(ctx); !errors.Is(o.err, context.Canceled) || p.read("all") != "" {
		t.Fatalf("got %+v, and the file holds %q", o, p.read("all"))
	}
	p.write("go", "")
	p.run("1")
	if p.read("all") != "1\n2\n3\n" {
		t.Errorf("the file holds %q", p.read("all"))
	}
}

// countDone looks at the site from outside, while it is in use.
func (p *project) countDone() int64 {
	if p.read("ran") == "" {
		return 0
	}
	dir, err := sluice.OpenDirectory(p.t.Context(), p.path(".sluice"))
	if err != nil {
		return 0
	}
	defer dir.Close()
	var done int64
	for _, err := range dir.Tasks(p.t.Context(), sluice.RunID(p.resolved()), "done") {
		if err == nil {
			done++
		}
	}
	return done
}

func (p *project) resolved() sluice.Request {
	request, _ := p.request.Resolve() // it has been run already
	return request
}

// A stalledWriter is a pipe that nobody reads.
type stalledWriter struct {
	entered  func()
	released <-chan struct{}
}

func (w stalledWriter) Write([]byte) (int, error) {
	w.entered()
	<-w.released
	return 0, os.ErrClosed
}

func TestAReplayThatFailsOrIsBlockedIsNoSuccess(t *testing.T) {
	p := newProject(t, 2, sluice.Job{Shell: "cat {}"})
	p.run("1 2")

	p.must(p.redirect("closed", os.O_TRUNC).Close())
	if o := p.try(); !errors.Is(o.err, os.ErrClosed) {
		t.Errorf("with standard output closed, got %+v", o)
	}
	ctx, interrupt := context.WithCancel(t.Context())
	p.stdout = stalledWriter{interrupt, t.Context().Done()}
	if o := p.tryUntil(ctx); !errors.Is(o.err, context.Canceled) {
		t.Errorf("with standard output blocked, got %+v", o)
	}
}

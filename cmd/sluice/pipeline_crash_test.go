package main

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
)

// holdLastFile serves the user's folder of values, but not its last file until release
// is called, so that a pipeline cannot end before the test has interrupted it.
func holdLastFile(u *user) (url string, release func()) {
	u.t.Helper()
	entries, err := os.ReadDir(u.path("values"))
	if err != nil {
		u.t.Fatal(err)
	}
	files, released := http.FileServer(http.Dir(u.path("values"))), make(chan struct{})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/"+entries[len(entries)-1].Name() {
			<-released
		}
		files.ServeHTTP(w, r)
	}))
	release = sync.OnceFunc(func() { close(released) })
	u.t.Cleanup(func() { release(); server.Close() })
	return server.URL + "/", release
}

var resumedTasks = regexp.MustCompile(`; [1-9]\d* tasks? done already`)

func TestAnInterruptedPipelineCarriesOn(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	_, want := writeValues(u.write, 30, 1000)
	url, release := holdLastFile(u)
	args := []string{"launch", exampleApp(t, "count-samps.xml"), "--set", "input=" + url, "--set", "sources=1",
		"--set", "rate=25kB", "--current", "now.txt"}
	p := u.start(args...)
	testbed.Await(t, "there are top values to read", func() bool { return strings.HasPrefix(u.read("now.txt"), "0 ") })
	p.signal(syscall.SIGINT)
	wantResult(p.wait(130), "")
	release()
	p = wantResult(u.run(0, args...), want)
	if !resumedTasks.MatchString(p.stderr.String()) {
		t.Errorf("it started again from the first file:\n%s", &p.stderr)
	}
}

func TestTheDaemonRunsAPipelineThroughACrash(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "environment: {"+actAsSluice+": node}") // nodes get the jobs' environment
	_, want := writeValues(s.write, 40, 1000)
	url, release := holdLastFile(s.user)
	s.write("app.xml", fmt.Sprintf(killableApp, url, ""))
	s.admin.NewDataset("d", url)
	s.admin.NewJob("j", "d", fmt.Sprintf(`"pipeline": {"app": %q}, "stdout": %q`, s.path("app.xml"), s.path("top.txt")))
	status := func() model.PipelineStatus {
		return apitest.Decode[model.PipelineStatus](t, s.admin.Send(200, "GET /jobs/j/pipeline", ""))
	}
	testbed.Await(t, "there is a checkpoint", func() bool { return !status().Checkpoint.IsZero() })
	s.kill()
	release()
	s.restart()
	s.admin.AwaitEnd("j", model.JobDone)
	if got := s.read("top.txt"); got != want {
		t.Errorf("the result is\n%swant\n%s", got, want)
	}
}

// killableApp copies its lines to the result as it goes, and counts them too.
const killableApp = `<application checkpoint="20ms">
	<node name="site"/>
	<dataset name="d" url="%s" rate="60kB"/>
	<stage name="count" builtin="count" copies="2" node="site">
	<input from="d"/><parameter name="summary" min="1" max="9999" value="9999"/></stage>
	<stage name="merge" builtin="merge"><input from="count"/></stage>
	%s
</application>`

func TestKillingAPipelineLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	const files, lines = 45, 1000
	for name, copier := range map[string]string{
		"from a checkpoint": `<stage name="copy" builtin="sample">
			<input from="d"/><parameter name="sampling" min="0.1" max="1" value="1"/></stage>`,
		"from the first file": `<stage name="copy"><filter command="cat"/><input from="d"/></stage>`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, random, resumes := newUser(t), rand.New(rand.NewPCG(2, 2)), name == "from a checkpoint"
			values, top := writeValues(u.write, files, lines)
			url, release := holdLastFile(u)
			u.write("app.xml", fmt.Sprintf(killableApp, url, copier))
			kills, resumed := 0, false
			// launch runs the pipeline until it ends or wait returns, and says whether it has ended.
			launch := func(wait func()) bool {
				p := u.start("launch", "app.xml", "--budget", "64kB")
				if wait != nil {
					wait()
					p.signal(syscall.SIGKILL)
				}
				<-p.exited
				if p.cmd.ProcessState.ExitCode() < 0 {
					kills++
					return false
				}
				resumed = resumed || resumedTasks.MatchString(p.stderr.String())
				if result := p.wait(0).stdout.String(); countsLast(result) != countsLast(values+top) {
					t.Fatalf("after %d kills the result has %d lines, want each of the %d and\n%s", kills,
						strings.Count(result, "\n"), files*lines, top)
				}
				return true
			}
			if resumes {
				launch(func() {
					testbed.Await(t, "there is a checkpoint", func() bool {
						found, _ := filepath.Glob(u.path(".sluice/*/*/checkpoint.json"))
						return len(found) > 0
					})
				})
			}
			release()
			if resumes {
				launch(nil)
			}
			for kills < testbed.Rounds(4, 200) {
				for range 4 {
					if launch(func() { sleepUpTo(random, 600*time.Millisecond) }) {
						break
					}
				}
				launch(nil)
			}
			if resumed != resumes {
				t.Errorf("resumed = %v, want %v", resumed, resumes)
			}
		})
	}
}

// countsLast sorts lines, with those of the form "value count" after bare values.
func countsLast(text string) string {
	return strings.Join(slices.SortedFunc(strings.Lines(text), func(a, b string) int {
		return cmp.Or(strings.Count(a, " ")-strings.Count(b, " "), cmp.Compare(a, b))
	}), "")
}

func TestTheCodeOfAKilledLaunchIsClearedAway(t *testing.T) {
	t.Parallel()
	u, temporary := newUser(t), t.TempDir()
	u.env = append(u.env, "TMPDIR="+temporary)
	u.write("stage.sh", "#!/bin/sh\ntouch $name; while [ $name != last ] && echo; do sleep 0.1; done\n")
	u.write("app.xml", `<application><setting name="name"/>
		<stage name="s"><filter src="stage.sh"/><set name="name" value="${name}"/></stage></application>`)
	folders := func() []string { found, _ := filepath.Glob(filepath.Join(temporary, "*")); return found }

	u.start("launch", "app.xml", "--set", "name=running")
	u.awaitFile("running")
	want := folders()
	killed := u.start("launch", "app.xml", "--set", "name=killed")
	u.awaitFile("killed")
	killed.signal(syscall.SIGKILL)
	killed.wait(-1)
	u.run(0, "launch", "app.xml", "--set", "name=last")
	if got := folders(); len(want) != 1 || !slices.Equal(got, want) {
		t.Errorf("the temporary folders are %q, want only the running launch's, %q", got, want)
	}
}

package main

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func exampleApp(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../../configs/gates", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// writeValues writes files of skewed values, every third one gzipped, and returns all their lines and the ten that count-samps should print.
func writeValues(write func(name, text string), files, lines int) (all, topTen string) {
	zipf, counts := rand.NewZipf(rand.New(rand.NewPCG(1, 1)), 1.2, 1, 5000), map[string]int{}
	var values strings.Builder
	for i := range files {
		var text, packed bytes.Buffer
		for range lines {
			value := strconv.FormatUint(zipf.Uint64(), 10)
			counts[value]++
			text.WriteString(value + "\n")
		}
		values.Write(text.Bytes())
		if i%3 > 0 {
			write(fmt.Sprintf("values/%03d.txt", i), text.String())
			continue
		}
		w := gzip.NewWriter(&packed)
		_, _ = text.WriteTo(w)
		_ = w.Close()
		write(fmt.Sprintf("values/%03d.txt.gz", i), packed.String())
	}
	var top strings.Builder
	for _, value := range slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })[:10] {
		fmt.Fprintln(&top, value, counts[value])
	}
	return values.String(), top.String()
}

func wantResult(p *process, want string) *process {
	p.t.Helper()
	if got := p.stdout.String(); got != want {
		p.t.Errorf("the result is\n%.500s\nwant\n%.500s\n%s", got, want, &p.stderr)
	}
	return p
}

func checkpoints(u *user) []string {
	found, _ := filepath.Glob(u.path(".sluice/*/*/checkpoint.json"))
	return found
}

func TestLaunchCountsARemoteDatasetLargerThanItsBudget(t *testing.T) {
	t.Parallel()
	u, server := newUser(t), testbed.Nginx(t)
	_, want := writeValues(func(name, text string) { server.Write(t, name, []byte(text)) }, 40, 10000)
	description, err := os.ReadFile(exampleApp(t, "count-samps.xml"))
	if err != nil {
		t.Fatal(err)
	}
	server.Write(t, "count-samps.xml", description)
	for range 2 { // a launch that has ended is run again, not resumed
		p := u.run(0, "launch", server.URL+"count-samps.xml", "--set", "input="+server.URL+"values/", "--budget", "200kB")
		wantResult(p, want).says("0 tasks done already", "40 done", "of 200 kB")
	}
}

func TestLaunchShipsCodeFromARepository(t *testing.T) {
	t.Parallel()
	u, server := newUser(t), testbed.Nginx(t)
	const script = "#!/bin/sh\ntouch ran; tr a-z A-Z\n"
	server.Write(t, "code/upper", []byte(script))
	u.write("in.txt", "gate\n")
	u.write("app.xml", `<application><setting name="sum"/><node name="far"/><dataset name="d" url="in.txt"/>
		<stage name="s" node="far"><input from="d"/>
		<filter src="`+server.URL+`code/upper" sha256="${sum}"/></stage></application>`)
	u.run(2, "launch", "app.xml", "--set", "sum="+strings.Repeat("0", 64)).says("app.xml, line 3", "has the digest")
	if entries, _ := os.ReadDir(u.dir); len(entries) != 2 {
		t.Errorf("a refused launch left %v", entries)
	}
	wantResult(u.run(0, "launch", "app.xml", "--set", fmt.Sprintf("sum=%x", sha256.Sum256([]byte(script)))), "GATE\n")
}

func TestLaunchRefusesWrongRequests(t *testing.T) {
	t.Parallel()
	u, count, steer := newUser(t), exampleApp(t, "count-samps.xml"), exampleApp(t, "comp-steer.xml")
	u.write("values/a", "1\n")
	u.run(2, "launch", "none.xml").says("none.xml", "no such file")
	u.run(2, "launch", count).says("--set input=URL")
	u.run(2, "launch", count, "--set", "input=values", "--set", "top=ten").says("stage merge cannot start", `"ten"`)
	u.run(2, "launch", steer, "--set", "cost=10").says("line", "like 10ms")
	u.run(2, "launch", steer, "--set", "start=2").says("the setting start", "0.01 to 1")
	u.run(2, "run", "values", "--pipeline", steer).says("has no <dataset>")
	u.run(2, "run", "values", "--set", "top=1", "--", "true").says("--pipeline")
}

func TestLaunchSteersUntilItIsStopped(t *testing.T) {
	t.Parallel()
	u, steer := newUser(t), exampleApp(t, "comp-steer.xml")
	p := u.start("launch", steer, "--set", "cost=10ms", "--trace", "trace.csv", "--current", "now.txt")
	testbed.Await(t, "the sampling has moved and a result is shown", func() bool {
		return regexp.MustCompile(`,sample,sampling,0\.[2-9]`).MatchString(u.read("trace.csv")) && strings.HasPrefix(u.read("now.txt"), "readings ")
	})
	p.signal(syscall.SIGINT)
	for _, p := range []*process{p.wait(130), u.run(0, "launch", steer, "--for", "1s")} {
		if p.says("sampling adapted, and was"); !strings.HasPrefix(p.stdout.String(), "readings ") {
			t.Errorf("the result is %q", &p.stdout)
		}
	}
}

func TestLaunchSaysThatAResultIsPartial(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("values/a", strings.Repeat("7\n", 500_000))
	p := u.run(0, "launch", exampleApp(t, "count-samps.xml"), "--set", "input=values", "--set", "rate=1kB", "--for", "1.5s").says("this result is partial")
	if !regexp.MustCompile(`^7 \d{1,5}\n$`).MatchString(p.stdout.String()) {
		t.Errorf("the result is %q", &p.stdout)
	}
}

func TestADamagedFileFailsThePipelineWithNoResult(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	writeValues(u.write, 1, 1000)
	whole := u.read("values/000.txt.gz")
	u.write("values/000.txt.gz", whole[:len(whole)/2])
	wantResult(u.run(1, "launch", exampleApp(t, "count-samps.xml"), "--set", "input=values"), "").says("000.txt.gz", "unexpected EOF")
}

func TestAFinishedPipelineTakesInChanges(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	args := []string{"run", "values", "--pipeline", exampleApp(t, "count-samps.xml"), "--set", "sources=1"}
	u.write("values/a", "x\nx\n")
	wantResult(u.run(0, args...), "x 2\n")
	wantResult(u.run(0, args...), "x 2\n").says("fetched 0 B")
	u.write("values/b", "x\ny\n")
	wantResult(u.run(0, args...), "x 3\ny 1\n").says("1 task done already")

	u.write("values/a", "z\n")
	wantResult(u.run(0, args...), "x 1\ny 1\nz 1\n").says("starts again")
	if err := os.Remove(u.path("values/b")); err != nil {
		t.Fatal(err)
	}
	wantResult(u.run(0, args...), "z 1\n").says("starts again")

	wantResult(u.run(0, append(args, "--stdout", "out/top.txt")...), "")
	if got := u.read("out/top.txt"); got != "z 1\n" {
		t.Errorf("--stdout holds %q", got)
	}
}

func TestAnInterruptedPipelineCarriesOn(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	_, want := writeValues(u.write, 60, 1000)
	args := []string{"launch", exampleApp(t, "count-samps.xml"), "--set", "input=values", "--set", "sources=1", "--set", "rate=25kB", "--current", "now.txt"}
	p := u.start(args...)
	testbed.Await(t, "there are top values to read", func() bool { return strings.HasPrefix(u.read("now.txt"), "0 ") })
	p.signal(syscall.SIGINT)
	wantResult(p.wait(130), "")
	if p = wantResult(u.run(0, args...), want); strings.Contains(p.stderr.String(), "; 0 tasks done already") {
		t.Errorf("it started again from the first file:\n%s", &p.stderr)
	}
}

func TestTheDaemonRunsAPipelineThroughACrash(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "environment: {"+actAsSluice+": node}") // nodes get the jobs' environment
	_, want := writeValues(s.write, 40, 1000)
	s.write("app.xml", fmt.Sprintf(killableApp, ""))
	s.admin.dataset("d", s.path("values"))
	s.admin.job("j", "d", fmt.Sprintf(`"pipeline": {"app": %q}, "stdout": %q`, s.path("app.xml"), s.path("top.txt")))
	status := func() model.PipelineStatus {
		return decoded[model.PipelineStatus](t, s.admin.send(200, "GET /jobs/j/pipeline", ""))
	}
	testbed.Await(t, "there is a checkpoint", func() bool { return !status().Checkpoint.IsZero() })
	s.kill()
	s.restart()
	s.admin.awaitEnd("j", model.JobDone)
	if got := s.read("top.txt"); got != want {
		t.Errorf("the result is\n%swant\n%s", got, want)
	}
}

func TestAPipelineThatIsFinishingCanBeStopped(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("in", "1\n")
	u.write("app.xml", `<application><dataset name="d" url="in"/>
		<stage name="s"><input from="d"/><filter command="sh"><arg>-c</arg><arg>cat; touch finishing; sleep 1000</arg></filter></stage></application>`)
	p := u.start("launch", "app.xml")
	testbed.Await(t, "the stage's input has ended", func() bool { _, err := os.Stat(u.path("finishing")); return err == nil })
	p.signal(syscall.SIGTERM)
	wantResult(p.wait(130), "")
}

func TestADeadlineThatCannotBeMetIsReported(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("in", strings.Repeat("1\n", 2000))
	u.write("app.xml", `<application><dataset name="d" url="in" deadline="1s"/>
		<stage name="s" builtin="sample"><input from="d"/><parameter name="sampling" min="0.25" max="1"/></stage>
		<stage name="a" builtin="analyze"><input from="s"/><set name="cost" value="2ms"/></stage></application>`)
	p := u.run(0, "launch", "app.xml").says("missed its deadline")
	if !regexp.MustCompile(`sampling adapted, and was 0\.\d+ on average`).MatchString(p.stderr.String()) {
		t.Errorf("the sampling did not fall:\n%s", &p.stderr)
	}
}

// killableApp copies its lines to the result as it goes, and counts them too.
const killableApp = `<application checkpoint="20ms">
	<node name="site"/>
	<dataset name="d" url="values" rate="60kB"/>
	<stage name="count" builtin="count" copies="2" node="site"><input from="d"/><parameter name="summary" min="1" max="9999" value="9999"/></stage>
	<stage name="merge" builtin="merge"><input from="count"/></stage>
	%s
</application>`

func TestKillingAPipelineLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	const files, lines = 45, 1000
	for name, copier := range map[string]string{
		"from a checkpoint":   `<stage name="copy" builtin="sample"><input from="d"/><parameter name="sampling" min="0.1" max="1" value="1"/></stage>`,
		"from the first file": `<stage name="copy"><filter command="cat"/><input from="d"/></stage>`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u, random, resumes := newUser(t), rand.New(rand.NewPCG(2, 2)), name == "from a checkpoint"
			values, top := writeValues(u.write, files, lines)
			u.write("app.xml", fmt.Sprintf(killableApp, copier))
			kills, resumed := 0, false
			// launch runs the pipeline until it ends or wait returns, and says whether it has ended.
			launch := func(wait func()) bool {
				p := u.start("launch", "app.xml", "--budget", "64kB")
				if wait != nil {
					wait()
					p.signal(syscall.SIGKILL)
				}
				if <-p.exited; p.cmd.ProcessState.ExitCode() < 0 {
					kills++
					return false
				}
				resumed = resumed || regexp.MustCompile(`; [1-9]\d* tasks? done already`).MatchString(p.stderr.String())
				if result := p.wait(0).stdout.String(); countsLast(result) != countsLast(values+top) {
					t.Fatalf("after %d kills the result has %d lines, want each of the %d and\n%s", kills, strings.Count(result, "\n"), files*lines, top)
				}
				return true
			}
			if resumes {
				launch(func() { testbed.Await(t, "there is a checkpoint", func() bool { return len(checkpoints(u)) > 0 }) })
			}
			for kills < testbed.Rounds(4, 200) {
				for range 4 {
					if launch(func() { time.Sleep(time.Duration(random.IntN(600)) * time.Millisecond) }) {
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

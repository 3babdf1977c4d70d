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

	"github.com/sluice/sluice/internal/testbed"
)

func exampleApp(t *testing.T, name string) string {
	t.Helper()
	path, err := filepath.Abs(filepath.Join("../../configs/gates", name))
	if err != nil {
		t.Fatal(err)
	}
	return path
}

// writeValues writes files of skewed values, every third one gzipped.
// It returns all their lines and the ten that count-samps should print.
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
	for _, value := range slices.SortedFunc(maps.Keys(counts),
		func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) })[:10] {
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
	u.run(2, "run", "values", "--pipeline", steer, "--dry-run").says("has no <dataset>")
	u.run(2, "launch", count, "input=values").says("--set NAME=VALUE")
	u.run(2, "launch", steer, "--current", "/dev/null").says("--current", "not a plain file")
	u.run(2, "run", "values", "--pipeline", count, "--stdout", "out/{/}").says("name one file")
}

func TestCurrentEndsWithTheResult(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("in", "x\n")
	u.write("now.txt", "of an earlier launch\n")
	u.run(0, "launch", exampleApp(t, "count-samps.xml"), "--set", "input=in", "--set", "sources=1", "--current", "now.txt")
	if u.read("now.txt") != "x 1\n" {
		t.Errorf("--current holds %q", u.read("now.txt"))
	}
}

func TestLaunchSteersUntilItIsStopped(t *testing.T) {
	t.Parallel()
	u, steer := newUser(t), exampleApp(t, "comp-steer.xml")
	p := u.start("launch", steer, "--set", "cost=10ms", "--trace", "trace.csv", "--current", "now.txt")
	testbed.Await(t, "the sampling has moved and a result is shown", func() bool {
		return regexp.MustCompile(`,sample,sampling,0\.[2-9]`).MatchString(u.read("trace.csv")) &&
			strings.HasPrefix(u.read("now.txt"), "readings ")
	})
	p.signal(syscall.SIGINT)
	for _, p := range []*process{p.wait(130).says("sampling adapted, and was"),
		u.run(0, "launch", steer, "--for", "100ms")} {
		if !strings.HasPrefix(p.stdout.String(), "readings ") {
			t.Errorf("the result is %q", &p.stdout)
		}
	}
}

func TestLaunchSaysThatAResultIsPartial(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("values/a", strings.Repeat("7\n", 500_000))
	u.write("app.xml", `<application><dataset name="d" url="values" rate="500"/>
		<stage name="a" builtin="analyze"><input from="d"/></stage></application>`)
	p := u.run(0, "launch", "app.xml", "--for", "500ms").says("this result is partial")
	if !regexp.MustCompile(`^readings \d{1,5}\n`).MatchString(p.stdout.String()) {
		t.Errorf("the result is %q", &p.stdout)
	}
}

// The library's tests cover which changes are found. The command then starts again by itself.
func TestAFinishedPipelineTakesInChanges(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	args := []string{"run", "values", "--pipeline", exampleApp(t, "count-samps.xml"), "--set", "sources=1"}
	u.write("values/a", "x\nx\n")
	wantResult(u.run(0, args...), "x 2\n")
	wantResult(u.run(0, args...), "x 2\n").says("fetched 0 B")
	u.write("values/a", "z\n")
	wantResult(u.run(0, args...), "z 1\n").says("starts again")
}

func TestLaunchNamesTheStageThatTimesOut(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("app.xml", `<application><stage name="stuck">
		<filter command="sleep"><arg>600</arg></filter></stage></application>`)
	u.run(1, "launch", "app.xml", "--timeout", "100ms").says("stage stuck timed out")
}

func TestAPipelineThatIsFinishingCanBeStopped(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("in", "1\n")
	u.write("app.xml", `<application><dataset name="d" url="in"/>
		<stage name="s"><input from="d"/><filter command="sh"><arg>-c</arg><arg>cat; touch finishing; sleep 1000</arg></filter></stage></application>`)
	p := u.start("launch", "app.xml")
	testbed.Await(t, "the stage's input has ended", func() bool {
		_, err := os.Stat(u.path("finishing"))
		return err == nil
	})
	p.signal(syscall.SIGTERM)
	wantResult(p.wait(130), "")
}

package sluice_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/pipefeed"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/tape"
	"github.com/sluice/sluice/model"
)

// A streaming is one streamed run on files of a real web server. Each is also under want/ in its working directory.
type streaming struct {
	t       *testing.T
	server  testbed.Server
	options sluice.Options
	request sluice.Request

	// These describe the last run.
	tasks    []model.TaskRecord
	received model.Bytes
}

func newStreaming(t *testing.T, budget model.Bytes, script string) *streaming {
	t.Helper()
	if !pipefeed.Supported {
		t.Skip("this system cannot stream")
	}
	s := &streaming{t: t, server: testbed.Nginx(t), options: sluice.Options{Dir: t.TempDir(), Budget: budget}}
	s.request.Dataset.Sources = []string{s.server.URL}
	s.request.Job = sluice.Job{Stream: true, Shell: script, WorkDir: t.TempDir(), KeepGoing: true}
	return s
}

func (s *streaming) add(name string, size int) []byte {
	content := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(name))).Read(content)
	s.server.Write(s.t, name, content)
	testbed.WriteFile(s.t, s.path("want/"+name), content, 0o644)
	return content
}

func (s *streaming) path(name string) string { return filepath.Join(s.request.Job.WorkDir, name) }

func (s *streaming) list(text string) {
	writeFile(s.t, s.path("list.csv"), text)
	s.request.Dataset = sluice.Dataset{Listing: model.Listing{Lists: []string{s.path("list.csv")}}}
}

// run returns the causes of the tasks that have failed.
func (s *streaming) run() (causes string) {
	t := s.t
	t.Helper()
	site := openSite(t, s.options)
	run := startOn(t, site, s.request)
	runErr := run.Wait(t.Context())
	s.tasks, s.received = nil, 0
	for task, err := range run.Tasks(t.Context(), "") {
		check(t, err)
		s.tasks = append(s.tasks, task)
		causes += task.Cause
	}
	if (runErr == nil) != (causes == "") || len(s.tasks) == 0 {
		t.Fatalf("%d tasks ended with %q, and the run with %v", len(s.tasks), causes, runErr)
	}
	status := site.Status()
	for _, host := range status.Hosts {
		s.received += host.Received
	}
	check(t, site.Close())
	if left := stagedFiles(t, s.options.Dir); len(left) > 0 || status.Peak > status.Budget {
		t.Errorf("the peak was %v of %v, and %q are left", status.Peak, status.Budget, left)
	}
	return causes
}

func (s *streaming) succeeds() {
	s.t.Helper()
	if causes := s.run(); causes != "" {
		s.t.Fatal(causes)
	}
}

func (s *streaming) failsWith(phrase string) {
	s.t.Helper()
	if causes := s.run(); !strings.Contains(causes, phrase) {
		s.t.Fatalf("the tasks ended with %q, want %q", causes, phrase)
	}
}

func TestFilesOfAnySizeAreStreamed(t *testing.T) {
	t.Parallel()
	s := newStreaming(t, 1e6, `test -p {} && test "$(basename {})" = {/} && cmp {} want/{path}`)
	s.request.Job.HashInputs = true
	want := map[string]model.StagedInput{}
	for _, size := range []int{0, 1, 4096, 300e3, 20e6} {
		name := fmt.Sprint("sub/a file of ", size)
		sum := sha256.Sum256(s.add(name, size))
		want[name] = model.StagedInput{Size: model.Bytes(size), Digest: model.NewDigest(model.SHA256, sum[:])}
	}
	s.succeeds()
	for _, task := range s.tasks {
		if got := task.Input(task.Task, 0); got != want[task.Files[0].Path] {
			t.Errorf("%s is recorded as %v", task.Files[0].Path, got)
		}
	}
}

func TestAFileThatIsTooLargeIsOfferedStreaming(t *testing.T) {
	t.Parallel()
	s := newStreaming(t, 1e6, "cmp {} want/{path}; echo {/} >> ran")
	s.add("small", 1e3)
	s.add("large", 3e6)
	for _, stream := range []bool{false, true} {
		s.request.Job.Stream = stream
		plan, err := sluice.DryRun(t.Context(), s.options, s.request)
		check(t, err)
		if (plan.TooLarge == 0) != stream {
			t.Errorf("with stream %t, the dry run finds %d too large", stream, plan.TooLarge)
		}
		if !stream {
			s.failsWith("use `stream`")
		}
	}
	s.succeeds()
	if ran, _ := os.ReadFile(s.path("ran")); string(ran) != "small\nlarge\n" {
		t.Errorf("the two runs ran %q", ran)
	}
}

func TestATaskNeverSeesTheEndOfAWrongStream(t *testing.T) {
	t.Parallel()
	// The task outlives the first signal, so it would see the end if its pipe were closed then.
	s := newStreaming(t, 1e6, "trap '' TERM; cat {} > /dev/null; touch ended")
	s.request.Job.Stdout = "out"
	s.add("a", 5e6)
	s.list(fmt.Sprintf("url,sha256\n%sa,%x\n", s.server.URL, sha256.Sum256(nil)))
	s.failsWith("sha256")
	for _, name := range []string{"ended", "out"} {
		if _, err := os.Stat(s.path(name)); err == nil {
			t.Errorf("%q exists", name)
		}
	}
}

func TestAStreamThatChangesFailsAndARetryReadsTheNewVersion(t *testing.T) {
	t.Parallel()
	s := newStreaming(t, 1e6, "")
	s.add("a", 10e6)
	testbed.WriteFile(t, s.path("new"), bytes.Repeat([]byte("n"), 10e6), 0o644)
	check(t, os.Chtimes(filepath.Join(s.server.Dir, "a"), time.Time{}, time.Unix(1e9, 0)))
	s.list("url\n" + s.server.URL + "a\n")
	s.request.Job.Retries = 1
	s.request.Job.Shell = fmt.Sprintf(`if test -e tried; then cmp {} new; else touch tried
		head -c 10 {} > /dev/null; cp new %q; cat {} > /dev/null; touch mixed; fi`, filepath.Join(s.server.Dir, "a"))
	s.succeeds()
	if _, err := os.Stat(s.path("mixed")); err == nil || s.tasks[0].Tries != 2 {
		t.Errorf("it took %d tries, and the first ended: %t", s.tasks[0].Tries, err == nil)
	}
}

func TestTheRestIsNotFetchedForATaskThatStopsReading(t *testing.T) {
	t.Parallel()
	s := newStreaming(t, 2e6, "head -c 100 {} | cmp -n 100 - want/a")
	s.add("a", 30e6)
	s.succeeds()
	if s.received > 5e6 {
		t.Errorf("%v were fetched", s.received)
	}
}

func TestMatesAreReadAtAnyPaceOverOneConnection(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"together":   "paste {1} {2} > got; paste want/x_1 want/x_2 | cmp - got",
		"last first": "cmp {2} want/x_2; cmp {1} want/x_1",
		"only one":   "cmp {2} want/x_2",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newStreaming(t, 2e6, script)
			s.options.MaxStreams = 1
			s.request.Job.Group = "(x)_"
			s.add("x_1", 4e6)
			s.add("x_2", 3e6)
			s.succeeds()
		})
	}
}

func TestAPipeThatIsOpenedAgainIsReadFromItsStart(t *testing.T) {
	t.Parallel()
	s := newStreaming(t, 1e6, "head -c 4 {} > /dev/null; cmp {} want/{/}; cmp {} want/{/}")
	s.add("small", 100)
	s.add("large", 5e6)
	s.succeeds()
}

func TestWhatAPipeCannotDoFailsWithAdvice(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]string{
		`python3 -c 'import sys; open(sys.argv[1], "rb").seek(9)' {}`: "needs to seek, leave out `stream`",
		"exec 3< {}; head -c 1 <&3; cat {}":                           "twice at once",
	} {
		s := newStreaming(t, 1e6, script)
		s.add("a", 5e6)
		s.failsWith(want)
	}
	s := newStreaming(t, 1e6, "cat {} > /dev/null; exit 3")
	s.add("a", 5e6)
	if causes := s.run(); causes != "exit status 3" {
		t.Errorf("a task that read all its input failed with %q", causes)
	}
}

func TestSidecarsAreStagedBesideAPipe(t *testing.T) {
	t.Parallel()
	s := newStreaming(t, 1e6, "test -f {}.bai; cmp {}.bai want/a.bam.bai; cmp {} want/a.bam; echo hi > {.}.txt")
	s.request.Dataset.Sidecar = []string{".bai"}
	s.add("a.bam", 5e6)
	s.add("a.bam.bai", 1e3)
	s.succeeds()
	if kept, _ := filepath.Glob(s.options.Dir + "/kept/*"); len(kept) != 1 || filepath.Base(kept[0]) != "a.txt" {
		t.Errorf("%q are kept", kept)
	}
}

// A cutWriter resets its connection after some bytes.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(data []byte) (int, error) {
	if w.left -= len(data); w.left < 0 {
		panic(http.ErrAbortHandler)
	}
	return w.ResponseWriter.Write(data)
}

func TestResetsAndADeadMirrorAreHiddenFromAStream(t *testing.T) {
	t.Parallel()
	s := newStreaming(t, 4e6, "cmp {} want/a")
	content := s.add("a", 8e6)
	var requests atomic.Int64
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		if requests.Add(1)%3 == 1 {
			w = &cutWriter{ResponseWriter: w, left: 100e3}
		}
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}))
	s.list(fmt.Sprintf("url,mirror,sha256\n%sgone/a,http://%s/a,%x\n", s.server.URL, address, sha256.Sum256(content)))
	s.succeeds()
}

func TestFilesOnTapeAreRecalledAndStreamed(t *testing.T) {
	t.Parallel()
	s := newStreaming(t, 1e6, "test -p {} && grep -qx {/} {}")
	library := newLibrary(t, 6, 4)
	s.request.Dataset = listOf(t, "http://"+serve(t, library.WLCG("", tape.StaySilent))+"/", 6)
	run := startOn(t, openSite(t, s.options), s.request)
	awaitWindow(t, run, 2, 4)
	awaitHeld(t, library, 4)
	library.BringOnline()
	check(t, run.Wait(t.Context()))
	awaitHeld(t, library, 0)
}

func TestStreamingIsRefusedWhereItCannotWork(t *testing.T) {
	t.Parallel()
	site := openSite(t, sluice.Options{Dir: t.TempDir(), Budget: 1e6})
	for name, change := range map[string]func(*sluice.Request){
		"slurm":  func(r *sluice.Request) { r.Job.On = model.Slurm },
		"lease":  func(r *sluice.Request) { r.Job.Command, r.Job.Lease = nil, true },
		"unpack": func(r *sluice.Request) { r.Dataset.Unpack = true },
		"dirs":   func(r *sluice.Request) { r.Dataset.Dirs = true },
	} {
		r := sluice.Request{Dataset: numberedFiles(t, 1), Job: sluice.Job{Stream: true, Command: []string{"cat"}}}
		change(&r)
		if _, err := site.Start(t.Context(), r); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), "`stream`") {
			t.Errorf("%s: %v", name, err)
		}
	}
	r := sluice.Request{Dataset: numberedFiles(t, 1), Job: sluice.Job{Stream: true}}
	_, err := site.Each(t.Context(), r, func(context.Context, sluice.Task) error { return nil })
	if !errors.Is(err, model.ErrInvalid) {
		t.Errorf("Each: %v", err)
	}
}

func TestTheLastBytesOfAStreamOfUnknownLengthWaitForItsDigest(t *testing.T) {
	t.Parallel()
	// This task knows how much to expect, and never asks for the end.
	s := newStreaming(t, 4e6, "head -c 3000001 {} > /dev/null")
	address := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = w.Write(make([]byte, 3000001))
		_ = http.NewResponseController(w).Flush()
		select { // A task that had been given every byte would end meanwhile, and that would end the request.
		case <-r.Context().Done():
		case <-time.After(300 * time.Millisecond):
		}
	}))
	s.list(fmt.Sprintf("url,sha256\nhttp://%s/a,%x\n", address, sha256.Sum256(nil)))
	s.failsWith("digest")
}

package main

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
)

// Each attempt writes different bytes, so only the record of claims can show that a file is the task's own.
func TestUploadSurvivesKills(t *testing.T) {
	testbed.Slow(t)
	toEachDestination(t, link.Shape{RTT: 4 * time.Millisecond, Rate: 5e6}, func(t *testing.T, to destination) {
		u := to.newUser(t)
		// The kills are shared among the destinations.
		kills := testbed.Rounds(24, 200)/len(destinations) + 1
		tasks := 8 * kills
		for i := range tasks {
			u.write(fmt.Sprint("in/f", i), string(seeded(byte(i), 100_000)))
		}
		args := []string{"run", "in", "--jobs", "2", "--scratch", "1MB", "--upload-to", to.url, "--shell", "echo $$ > {out}/{/}.pid; cp {} {out}/{/}"}
		for kill := range kills {
			p := u.start(args...)
			testbed.Await(t, "more has arrived", func() bool { return len(to.files()) > kill*14 })
			p.signal(syscall.SIGKILL)
			<-p.exited
			for name, content := range to.files() {
				if input := u.read("in/" + name); input != "" && content != input {
					t.Fatalf("%s can be seen with %d of its bytes", name, len(content))
				}
			}
		}
		u.run(0, args...)
		files := to.files()
		for i := range tasks {
			if name := fmt.Sprint("f", i); files[name] != u.read("in/"+name) || files[name+".pid"] == "" {
				t.Errorf("the outputs of %s have not arrived", name)
			}
		}
		if len(files) != 2*tasks {
			t.Errorf("the destination has %q", slices.Sorted(maps.Keys(files)))
		}
	})
}

func TestUploadOfOneNameByTwoTasksIsRefused(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("in/a/x", "first")
	u.write("in/b/x", "other")
	u.run(1, "run", "in", "--upload-to", "results", "--overwrite", "--", "cp", "{}", "{out}").says("has written the same name", "1 of 2 tasks failed")
}

func TestUploadMistakesAreNamed(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("in/x", "input")
	u.run(2, "run", "in", "--upload-to", "results", "--", "cat").says("nothing would be uploaded")
	u.run(2, "run", "in", "--overwrite", "--", "cat").says("--upload-to")
	u.run(2, "run", "in", "--upload-to", "gopher://127.0.0.1/", "--", "cp", "{}", "{out}").says("gopher")
	u.run(2, "run", "in", "--upload-to", "results/{/.}", "--", "cp", "{}", "{out}").says("one directory")
	dead := fmt.Sprintf("dav://alice:hush@127.0.0.1:%d/", testbed.FreePort(t))
	u.run(2, "run", "in", "--upload-to", dead, "--shell", "sleep 600; cp {} {out}").says("cannot reach").hides("hush")
}

// memoryServer takes PUTs, once admit lets it, and keeps what that returns.
func memoryServer(t *testing.T, admit func(r *http.Request, content []byte) []byte) (url string, files *sync.Map) {
	files = new(sync.Map)
	return alsoServe(t, func(w http.ResponseWriter, r *http.Request, _ int64) {
		if r.Method == http.MethodPut {
			content, _ := io.ReadAll(r.Body)
			files.Store(r.URL.Path, admit(r, content))
		} else if content, ok := files.Load(r.URL.Path); ok {
			serveVersion(w, r, "v", content.([]byte))
		} else {
			http.NotFound(w, r)
		}
	}), files
}

func TestUploadThatArrivesShortIsNotDone(t *testing.T) {
	t.Parallel()
	url, _ := memoryServer(t, func(_ *http.Request, content []byte) []byte { return content[1:] })
	u := newUser(t)
	u.write("in/x", "input")
	u.run(1, "run", "in", "--upload-to", url, "--overwrite", "--", "cp", "{}", "{out}").says("not the 5 bytes that were sent")
}

func TestUploadToASlowDestinationHoldsTheRunBack(t *testing.T) {
	t.Parallel()
	const tasks, slots = 12, 2
	for name, flags := range map[string][]string{"declared": {"--scratch", "10MB", "--budget", "45MB"}, "undeclared": nil} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			u.plain = true // It moves over 100 MB.
			var arrived, mostAhead atomic.Int64
			var inTurn sync.Mutex
			started := func() int64 { return int64(strings.Count(u.read("started"), "\n")) }
			url, _ := memoryServer(t, func(r *http.Request, content []byte) []byte {
				inTurn.Lock()
				defer inTurn.Unlock()
				// Slots must come free while uploads wait.
				testbed.Await(t, "tasks run ahead of uploads", func() bool {
					return started() >= min(tasks, arrived.Load()+2*slots) || r.Context().Err() != nil
				})
				time.Sleep(50 * time.Millisecond)
				mostAhead.Store(max(mostAhead.Load(), started()-arrived.Load()))
				arrived.Add(1)
				return content
			})
			for i := range tasks {
				u.write(fmt.Sprint("in/f", i), "input")
			}
			u.run(0, append([]string{"run", "in", "--jobs", fmt.Sprint(slots), "--upload-to", url,
				"--shell", "echo >> started; head -c 9000000 /dev/zero > {out}/{/}"}, flags...)...)
			if arrived.Load() != tasks || mostAhead.Load() > 2*slots {
				t.Errorf("%d outputs arrived, and up to %d were on the disk at once", arrived.Load(), mostAhead.Load())
			}
		})
	}
}

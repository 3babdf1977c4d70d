package sluice_test

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/tape"
	"github.com/sluice/sluice/model"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func tapeName(i int) string { return fmt.Sprintf("f%03d", i) }

// newLibrary has files that each hold their own name. The first onTape of them are on tape.
func newLibrary(t *testing.T, files, onTape int) *tape.Library {
	t.Helper()
	library := &tape.Library{Dir: t.TempDir()}
	for i := range files {
		check(t, library.Add(tapeName(i), []byte(tapeName(i)), i < onTape))
	}
	return library
}

func serve(t *testing.T, handler http.Handler) (address string) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// tapeRequest has each task check that its file holds its own name.
func tapeRequest(t *testing.T, dataset sluice.Dataset) sluice.Request {
	return sluice.Request{Dataset: dataset, Job: sluice.Job{Command: []string{"grep", "-qx", "{/}", "{}"}, WorkDir: t.TempDir()}}
}

// listOf names the first files under a base, with no listing of the server.
func listOf(t *testing.T, base string, files int) sluice.Dataset {
	t.Helper()
	var text strings.Builder
	for i := range files {
		fmt.Fprintln(&text, base+tapeName(i))
	}
	list := filepath.Join(t.TempDir(), "list.txt")
	writeFile(t, list, text.String())
	return sluice.Dataset{Listing: model.Listing{Lists: []string{list}}}
}

func startOn(t *testing.T, site *sluice.Site, r sluice.Request) *sluice.Run {
	t.Helper()
	run, err := site.Start(t.Context(), r)
	check(t, err)
	return run
}

// awaitWindow waits until so many tasks are done, and so many files are being recalled.
func awaitWindow(t *testing.T, run *sluice.Run, done int64, recalling int) {
	t.Helper()
	testbed.Await(t, fmt.Sprintf("%d tasks are done and %d files are being recalled", done, recalling), func() bool {
		status := run.Status()
		return status.Tasks.Done == done && status.Recall.Recalling == recalling && status.Running == 0
	})
}

func awaitHeld(t *testing.T, library *tape.Library, files int) {
	t.Helper()
	testbed.Await(t, fmt.Sprintf("the server holds %d files", files), func() bool { return library.Counts().Held == files })
}

func TestFilesAreRecalledInBulkTakenAsTheyComeAndReleased(t *testing.T) {
	t.Parallel()
	library := newLibrary(t, 60, 50)
	api := serve(t, library.WLCG("", nil))
	r := tapeRequest(t, sluice.Dataset{Sources: []string{"dav://" + serve(t, library.WLCG("http://"+api, tape.StaySilent)) + "/"}})

	plan, err := sluice.DryRun(t.Context(), sluice.Options{Dir: t.TempDir(), Budget: 10e6}, r)
	check(t, err)
	if plan.OnTape != (sluice.Amount{Files: 50, Bytes: 200}) || plan.WouldFail != 0 || library.Counts().Recalls != 0 {
		t.Errorf("the dry run gives %+v, after %+v", plan, library.Counts())
	}

	run := startOn(t, openSite(t, sluice.Options{}), r)
	awaitWindow(t, run, 10, 50)
	if status := run.Status(); !strings.Contains(status.Reason, "from tape") || status.Recall.RecallingBytes != 200 {
		t.Errorf("while files are on tape, the status is %+v", status)
	}
	awaitHeld(t, library, 50)
	library.BringOnline(tapeName(49))
	awaitWindow(t, run, 11, 49)
	awaitHeld(t, library, 49)
	library.BringOnline()
	check(t, run.Wait(t.Context()))
	if counts := library.Counts(); counts.Held != 0 || counts.Recalls != 50 || counts.Requests > 10 || counts.EarlyReads != 0 {
		t.Errorf("the server saw %+v; want each file recalled once in bulk, none read early, and all released", counts)
	}
}

func TestTapeBehindPlainHTTPIsFoundHoweverTheServerRefuses(t *testing.T) {
	t.Parallel()
	for _, status := range []int{0, http.StatusAccepted, http.StatusForbidden, http.StatusConflict, http.StatusServiceUnavailable} {
		t.Run(cmp.Or(http.StatusText(status), "silence"), func(t *testing.T) {
			t.Parallel()
			library := newLibrary(t, 24, 22)
			refuse := func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) }
			if status == 0 {
				refuse = tape.StaySilent
			}
			dataset := listOf(t, "http://"+serve(t, library.WLCG("", refuse))+"/", 24)
			run := startOn(t, openSite(t, sluice.Options{Stall: time.Hour}), tapeRequest(t, dataset))
			awaitWindow(t, run, 2, 22)
			awaitHeld(t, library, 22)
			library.BringOnline()
			check(t, run.Wait(t.Context()))
		})
	}
}

// On one connection the host's probe comes before every retry, and it is refused as they are.
func TestAServerThatRefusesFilesOnTapeIsNotTakenToBeDown(t *testing.T) {
	t.Parallel()
	library := newLibrary(t, 1, 1)
	refuse := func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	dataset := listOf(t, "http://"+serve(t, library.WLCG("", refuse))+"/", 1)
	run := startOn(t, openSite(t, sluice.Options{MaxStreams: 1}), tapeRequest(t, dataset))
	awaitHeld(t, library, 1)
	library.BringOnline()
	check(t, run.Wait(t.Context()))
}

func TestRecallsOutliveTheProcessAndEndWithTheirJob(t *testing.T) {
	t.Parallel()
	for name, carryOn := range map[string]func(*testing.T, *tape.Library, *sluice.Site, sluice.Request){
		"resumed": func(t *testing.T, library *tape.Library, site *sluice.Site, r sluice.Request) {
			library.BringOnline()
			check(t, startOn(t, site, r).Wait(t.Context()))
			if recalls := library.Counts().Recalls; recalls != 20 {
				t.Errorf("%d recalls for 20 files", recalls)
			}
		},
		"cancelled": func(t *testing.T, _ *tape.Library, site *sluice.Site, r sluice.Request) {
			run := startOn(t, site, r)
			awaitWindow(t, run, 0, 20)
			check(t, run.Cancel(t.Context()))
			if err := run.Wait(t.Context()); !errors.Is(err, sluice.ErrCancelled) {
				t.Errorf("the run ended with %v", err)
			}
		},
		"begun afresh with fewer files": func(t *testing.T, library *tape.Library, site *sluice.Site, r sluice.Request) {
			r.Fresh = true
			r.Job.First = 1
			run := startOn(t, site, r)
			awaitHeld(t, library, 1)
			library.BringOnline()
			check(t, run.Wait(t.Context()))
		},
		"forgotten by the server": func(t *testing.T, library *tape.Library, site *sluice.Site, r sluice.Request) {
			library.ForgetRequests()
			library.Break(tapeName(3), "the tape is torn")
			run := startOn(t, site, r)
			testbed.Await(t, "a task has failed", func() bool { return run.Status().Tasks.Failed == 1 })
			awaitHeld(t, library, 19)
			library.BringOnline()
			if err := run.Wait(t.Context()); !errors.Is(err, sluice.ErrTasksFailed) || run.Status().Tasks.Done != 19 {
				t.Errorf("the run ended with %v, and %+v", err, run.Status().Tasks)
			}
			for task, err := range run.Tasks(t.Context(), model.TaskFailed) {
				check(t, err)
				if !strings.Contains(task.Cause, "the tape is torn") {
					t.Errorf("the task failed with %q", task.Cause)
				}
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			library := newLibrary(t, 20, 20)
			r := tapeRequest(t, sluice.Dataset{Sources: []string{"dav://" + serve(t, library.WLCG("", tape.StaySilent)) + "/"}})
			options := sluice.Options{Dir: t.TempDir(), Budget: 10e6}
			first, err := sluice.Open(t.Context(), options)
			check(t, err)
			run := startOn(t, first, r)
			awaitHeld(t, library, 20)
			// A request is polled only once its ID is in the journal.
			testbed.Await(t, "every request is polled", func() bool { return library.Counts().Polls > 3*library.Counts().Requests })
			awaitWindow(t, run, 0, 20)
			check(t, first.Close())

			carryOn(t, library, openSite(t, options), r)
			if held := library.Counts().Held; held != 0 {
				t.Errorf("%d files are still held", held)
			}
		})
	}
}

func TestGlacierRestoresOnlyWithConsent(t *testing.T) {
	for _, listed := range []bool{true, false} {
		library := newLibrary(t, 40, 30)
		library.Delay = func(string) time.Duration { return time.Millisecond }
		t.Setenv("AWS_ENDPOINT_URL", "http://"+serve(t, library.Glacier("Bulk")))
		t.Setenv("AWS_ACCESS_KEY_ID", "key")
		t.Setenv("AWS_SECRET_ACCESS_KEY", "secret")
		r := tapeRequest(t, sluice.Dataset{Sources: []string{"s3://bucket/"}})
		want := sluice.Amount{Files: 30, Bytes: 120}
		if !listed {
			r.Dataset = listOf(t, "s3://bucket/", 40)
			want = sluice.Amount{Files: 30, Unknown: 30}
		}
		options := sluice.Options{Dir: t.TempDir(), Budget: 10e6}
		plan, err := sluice.DryRun(t.Context(), options, r)
		check(t, err)
		if plan.NeedRestore != want || plan.WouldFail != 30 {
			t.Errorf("the dry run gives %+v", plan)
		}

		site := openSite(t, options)
		run := startOn(t, site, r)
		err = run.Wait(t.Context())
		if !errors.Is(err, sluice.ErrTasksFailed) || !strings.Contains(err.Error(), "30 files") || run.Status().Tasks.Done != 10 {
			t.Errorf("without consent, the run gives %v and %+v", err, run.Status().Tasks)
		}
		if recalls := library.Counts().Recalls; recalls != 0 {
			t.Errorf("%d objects were restored without consent", recalls)
		}
		check(t, site.Close())

		check(t, options.Restore.Set("bulk"))
		check(t, startOn(t, openSite(t, options), r).Wait(t.Context()))
		if recalls := library.Counts().Recalls; recalls != 30 {
			t.Errorf("%d restores for 30 objects", recalls)
		}
	}
}

func TestARealXRootDStagesFromTape(t *testing.T) {
	t.Parallel()
	if !testbed.Isolate(t) {
		return
	}
	for _, prepare := range []bool{true, false} {
		t.Run(fmt.Sprint("prepare=", prepare), func(t *testing.T) {
			t.Parallel()
			const onTape, files = 56, 60
			server := testbed.XRootDWithTape(t, prepare)
			for i := range files {
				write := server.Write
				if i < onTape {
					write = server.WriteToTape
				}
				write(t, tapeName(i), []byte(tapeName(i)))
			}
			run := startOn(t, openSite(t, sluice.Options{}), tapeRequest(t, listOf(t, server.URL, files)))
			awaitWindow(t, run, files-onTape, onTape)
			server.Mount(t)
			check(t, run.Wait(t.Context()))
			if !prepare {
				return
			}
			if requests, staged := server.Prepared("stage"); staged != onTape || requests > onTape/4 {
				t.Errorf("%d files were staged in %d requests; want %d, in bulk", staged, requests, onTape)
			}
			testbed.Await(t, "every staged file is evicted", func() bool {
				_, evicted := server.Prepared("evict")
				return evicted == onTape
			})
		})
	}
}

package daemon_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// writesUntilStopped never ends by itself, so a test of it does not depend on how soon the meter looks.
const writesUntilStopped = `head -c 3000000 /dev/zero; sleep 600`

func (a *author) awaitHeld(job, phrase string) api.Job {
	a.t.Helper()
	return a.AwaitJob(job, "is held", func(j api.Job) bool { return j.Running == 0 && strings.Contains(j.Reason, phrase) })
}

func TestAnAccountOverItsOutputCapWaitsAlone(t *testing.T) {
	t.Parallel()
	s := serveConfined(t, withCommands+"  max_output: 2MB\nslots: 1\n")
	ann, bob := newAuthor(t, s, "ann", 3), newAuthor(t, s, "bob", 1)
	// Each task writes 0.8 MB. The last cannot end while the others' outputs are there.
	const script = `head -c 800000 /dev/zero; while [ $(ls | wc -l) = 2 ]; do sleep 0.02; done`
	ann.NewJob("big", "d", shell(script)+`, "stdout": "{/}"`)
	held := ann.awaitHeld("big", "take 1.6 MB of the 2.0 MB")
	if held.State != model.JobRunning || held.Tasks.Done != 2 || !strings.Contains(held.Reason, "sluice get big --delete") {
		t.Errorf("got %+v", held)
	}
	ann.Send(200, "GET /site", "", `"verdict":"needs attention"`, "job big is held")
	ann.NewJob("next", "d", `"command": ["true"]`)
	if next := ann.awaitHeld("next", "max_output"); next.Tasks.Done > 0 {
		t.Errorf("a new job ran: %+v", next)
	}
	ann.Send(200, "POST /jobs/next/pause", "")
	bob.run(model.JobDone, shell("head -c 1500000 /dev/zero")+`, "stdout": "{/}"`)

	if _, err := ann.Download(t.Context(), "big", s.Path("got"), client.DownloadOptions{Delete: true}); err != nil {
		t.Fatal(err)
	}
	ann.AwaitEnd("big", model.JobDone)
	if next, err := ann.Job(t.Context(), "next"); err != nil || next.State != model.JobPaused || next.Tasks.Done > 0 {
		t.Errorf("a paused job was resumed with the others: %+v, %v", next, err)
	}
}

func TestATaskThatCanNeverFitTheOutputCapFails(t *testing.T) {
	t.Parallel()
	s := serveConfined(t, withCommands+"  max_output: 2MB\n")
	ann := newAuthor(t, s, "ann", 1)
	apitest.MustContain(t, ann.run(model.JobFailed, shell(writesUntilStopped)+`, "stdout": "{/}"`), "may take (2.0 MB)")
	ann.run(model.JobDone, `"command": ["cat"], "stdout": "{/}"`)
}

func TestTheOutputCapCountsWhatTasksHide(t *testing.T) {
	t.Parallel()
	s := serveConfined(t, withCommands+"  max_output: 2MB\n")
	for account, tc := range map[string]struct{ script, reason string }{
		"closed":   {"(umask 477; mkdir d); touch d/file; fallocate -l 3MB d/file", "take 3.0 MB"},
		"reserved": {"touch file; fallocate --keep-size -l 3MB file", "take 3.0 MB"},
		"deep":     {"mkdir -p " + strings.Repeat("d/", 110), "over 100 deep"},
	} {
		a := newAuthor(t, s, account, 1)
		a.NewJob("j", "d", shell(tc.script+"; sleep 600"))
		a.awaitHeld("j", tc.reason)
		a.Send(200, "POST /jobs/j/cancel", "")
		a.AwaitEnd("j", model.JobCancelled)

		// The outputs count after their job has ended too.
		a.NewJob("next", "d", `"command": ["true"]`)
		a.awaitHeld("next", tc.reason)
		a.Send(204, "DELETE /jobs/j/outputs", "")
		a.AwaitEnd("next", model.JobDone)
	}
}

func TestRaisingTheOutputCapLetsJobsGoOn(t *testing.T) {
	t.Parallel()
	s := serveConfined(t, withCommands+"  max_output: 1MB\n")
	s.Write("outputs/ann/old/file", strings.Repeat("x", 2_000_000))
	ann := newAuthor(t, s, "ann", 1)
	ann.NewJob("j", "d", `"command": ["true"]`)
	ann.awaitHeld("j", "sluice get old")
	s.AwaitLog("is held")
	s.Reload(withCommands)
	ann.AwaitEnd("j", model.JobDone)
}

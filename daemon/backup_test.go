package daemon_test

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/daemon"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestABackupOfABusySiteRestoresItsWorkAndNoToken(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "slots: 1")
	revoked := s.Grant(api.Admin, "leaver")
	s.Admin.NewDataset("d", apitest.Source(t, 4, 2))
	s.Admin.NewJob("early", "d", s.Shell("echo {/} >> ran"))
	s.Admin.AwaitEnd("early", model.JobDone)
	s.Admin.NewJob("later", "d", s.Shell("echo {/} >> ran")+`, "paused": true`)
	// This one keeps the journal changing for as long as the test lasts.
	s.Admin.NewJob("busy", "d", `"command": ["true"], "epochs": 5000`)
	s.Admin.AwaitJob("busy", "is at work", func(j api.Job) bool { return j.Tasks.Done > 0 })

	restored := apitest.New(t, "")
	backup := restored.Path("site/" + model.JournalFile)
	if err := daemon.Backup(t.Context(), s.Path("site"), backup); err != nil {
		t.Fatal(err)
	}
	if info, err := os.Stat(backup); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the backup is %v, %v", info, err)
	}
	if err := daemon.Backup(t.Context(), s.Path("site"), backup); !errors.Is(err, model.ErrInvalid) {
		t.Errorf("a backup over another got %v", err)
	}
	s.Admin.Send(204, "DELETE /tokens/2", "")
	revoked.Send(401, "GET /me", "")
	s.Stop()

	restored.Start()
	restored.As(revoked.Token).Send(401, "GET /me", "")
	busy := restored.Admin.AwaitJob("busy", "is back", func(j api.Job) bool { return j.Tasks.Done > 0 })
	restored.Admin.AwaitJob("busy", "carries on", func(j api.Job) bool { return j.Tasks.Done > busy.Tasks.Done })
	restored.Admin.Send(200, "POST /jobs/busy/cancel", "")
	restored.Admin.Send(200, "POST /jobs/later/resume", "")
	restored.Admin.AwaitEnd("later", model.JobDone)
	restored.Admin.AwaitEnd("early", model.JobDone)
	if ran := strings.Fields(s.Read("ran")); len(ran) != 8 {
		t.Errorf("the two jobs ran on %q", ran)
	}
}

func TestADirectoryThatIsNoSiteHasNoBackup(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	err := daemon.Backup(t.Context(), dir, dir+"/copy")
	if left, _ := os.ReadDir(dir); !errors.Is(err, model.ErrInvalid) || len(left) > 0 {
		t.Errorf("got %v, and left %v", err, left)
	}
}

func TestAMovedSiteKeepsItsTokensAndItsPlace(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", apitest.Source(t, 2, 2))
	s.Admin.NewJob("j", "d", `"lease": true`)
	worker := s.Grant(api.Worker, "j")
	report := func(c *apitest.Caller, l api.Lease) {
		c.Send(204, fmt.Sprintf("POST /jobs/j/leases/%s/report", l.ID), `{"result": "succeeded"}`)
	}
	first := worker.TakeLease("j", 0)
	report(worker, first)
	worker.AwaitJob("j", "has one done and one staged", func(j api.Job) bool { return j.Tasks.Done == 1 && j.Ready == 1 })
	s.Stop()

	moved := apitest.New(t, "")
	if err := os.Rename(s.Path("site"), moved.Path("site")); err != nil {
		t.Fatal(err)
	}
	moved.Start()
	worker = moved.As(worker.Token)
	second := worker.TakeLease("j", 0)
	text, err := os.ReadFile(second.Paths[0])
	if second.Task.Number == first.Task.Number || string(text) != second.Task.Files[0].Path {
		t.Errorf("after task %d came %+v, whose file holds %q (%v)", first.Task.Number, second, text, err)
	}
	report(worker, second)
	worker.AwaitEnd("j", model.JobDone)
}

package daemon_test

import (
	"fmt"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestHangUpAppliesNewSettings(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "budget: 10MB\nslots: 1")
	s.Admin.NewDataset("d", apitest.Source(t, 4, 10))
	s.Admin.NewJob("j", "d", s.Shell(apitest.UntilOpen))
	s.Admin.AwaitJob("j", "runs one task", func(j api.Job) bool { return j.Running == 1 && j.Ready > 0 })
	s.Admin.Send(200, "GET /site", "", `"busy_slots":1`)

	s.Configure("budget: lots")
	s.Signal(syscall.SIGHUP)
	s.AwaitLog("the old one stays in force")
	s.Admin.Send(200, "GET /site", "", `"budget":10000000`)

	s.Reload("budget: 20MB\nslots: 3\nstall: 1m")
	s.Admin.AwaitJob("j", "runs three tasks", func(j api.Job) bool { return j.Running == 3 })
	s.Admin.Send(200, "GET /site", "", `"budget":20000000`)
	s.AwaitLog("only at a restart\" keys=[stall]")
}

func TestHangUpLiftsARateCap(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "max_rate: 20kB/s")
	s.Admin.NewDataset("d", apitest.Source(t, 2, 10_000_000)) // which would take a quarter of an hour
	s.Admin.NewJob("j", "d", `"command": ["true"]`)
	testbed.Await(t, "bytes trickle in", func() bool {
		d, err := s.Admin.Dataset(t.Context(), "d")
		return err == nil && d.Fetched > 30_000
	})
	s.Admin.Send(200, "GET /jobs/j", "", `"done":0`)
	s.Reload("")
	s.Admin.AwaitEnd("j", model.JobDone)
}

func TestAWithdrawnCredentialStopsWorkingAtOnce(t *testing.T) {
	t.Parallel()
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{Password: "hush-hush"})
	server.Write(t, "secret", []byte("x"))
	origin := "ftp://" + server.Address + "/"
	allowing := func(accounts string) string {
		credential := fmt.Sprintf("{origin: %q, user: ftp, password_file: $HERE/password, accounts: [%s]}", origin, accounts)
		return apitest.AllowLoopback + "credentials: [" + credential + "]"
	}
	s := apitest.New(t, allowing("ann"))
	s.Write("password", "hush-hush\n")
	s.Start()
	ann := s.Grant(api.Author, "ann")
	list := func(name string) (d api.Dataset) {
		ann.NewDataset(name, origin)
		testbed.Await(t, name+" has been listed", func() bool {
			d = apitest.Decode[api.Dataset](t, ann.Send(200, "GET /datasets/"+name, ""))
			return !d.Listing
		})
		return d
	}
	// Listing leaves a connection that is logged in.
	if d := list("before"); d.Files != 1 {
		t.Fatalf("with the credential: %+v", d.DatasetStatus)
	}
	s.Reload(allowing(""))
	if d := list("withdrawn"); d.Files != 0 || d.Error == "" {
		t.Errorf("without it: %+v", d.DatasetStatus)
	}
	s.Reload(allowing("ann"))
	if d := list("restored"); d.Files != 1 {
		t.Errorf("with it again: %+v", d.DatasetStatus)
	}
}

func TestAFileThatMayYetAppearIsOnlyAWarning(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, "credentials: [{origin: 'https://private.test', token_file: $HERE/later}]")
	apitest.MustContain(t, s.Log(), "level=WARN", "credentials[0].token_file")
}

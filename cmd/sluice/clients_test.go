package main

import (
	"fmt"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestTheClientCommands(t *testing.T) {
	t.Parallel()
	s, source := serveSite(t, ""), apitest.Source(t, 3, 2)
	events := s.start("events", "scan", "--json")
	events.awaitSaying("following")
	s.run(2, "submit", "--name", "scan", source+"typo/", "--", "no-such-program").says("was not found")
	submit := []string{"submit", "--name", "scan", "--paused", source,
		"--shell", `printf '\033[2Jseen {/}\n'; [ {/} != 01 -o -e mended ]`}
	s.run(0, submit...).shows("job scan is paused")
	s.run(0, submit...)
	s.run(0, "status").shows("JOB", "scan", "paused", "DATASET")
	s.run(0, "dataset", "limits", "scan", "--upper", "1MB").shows("1.0 MB pinned")
	s.run(2, "cancel").says("name the job")
	s.run(0, "resume", "scan")
	s.run(1, "wait", "scan").shows("2/3 done, 1 failed").says("sluice retry scan")
	s.run(0, "tasks", "scan", "--state", "failed").shows(source+"01", "exit status 1")
	logs := s.run(0, "logs", "scan").shows("seen 01").stdout.String()
	if strings.Contains(logs, "\033") || strings.Contains(logs, "seen 00") {
		t.Errorf("logs printed %q", logs)
	}
	s.run(0, "logs", "scan", "1", "--json").shows(`"state":"done"`, "seen 00")
	s.write("mended", "")
	s.run(0, "retry", "scan")
	if job := apitest.Decode[api.Job](t, s.run(0, "wait", "scan", "--json").stdout.String()); job.Tasks.Done != 3 {
		t.Errorf("got %+v", job)
	}
	testbed.Await(t, "the end is an event", func() bool {
		return strings.Contains(events.stdout.String(), `"kind":"job","job":"scan","state":"done"`)
	})
	s.run(0, "submit", "--name", "again", "--dataset", "scan", "--wait", "--workdir", ".sluice", "--stdout", "{/}", "--", "cat").
		shows("3/3 done")
	if got := s.read(".sluice/02"); got != "02" {
		t.Errorf("the job's working directory has %q", got)
	}
	s.run(0, "remove", "scan")
	s.run(2, "status", "scan").says(`there is no job "scan"`)
	s.run(0, "dataset", "remove", "scan")
	s.run(0, "token", "create", "viewer", "ops", "--link").shows(s.url + "/#token=sluice_")
	s.run(0, "token", "list").shows("viewer", "ops", "never")
	s.write("viewer.token", s.grant(api.Viewer, "guest").Token)
	s.run(2, "remove", "again", "--token-file", "viewer.token").says("role is viewer")
}

func TestATokenGoesOnlyWhereItIsSafe(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "")
	s.run(2, "status", "--server", s.url).says("a token is needed")
	s.run(2, "status", "--server", "http://daemon.invalid", "--token-file", ".sluice/sluice.token").says("in the clear")
	s.kill()
	s.run(2, "token", "list").says("no daemon serves .sluice")
}

func TestARunIsInspectedAndCancelledThroughItsDirectory(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.run(2, "status").says("--dir")
	args := []string{"run", "--dir", "d", "--name", "j", "-j", "1", apitest.Source(t, 3, 2),
		"--shell", `if mkdir first; then echo bad file; exit 3; fi; ` + apitest.UntilOpen}
	run := u.start(args...)
	testbed.Await(t, "a task starts", func() bool { return u.read("started") != "" })
	testbed.Await(t, "status shows the run at work", func() bool {
		job := apitest.Decode[api.Job](t, u.run(0, "status", "--dir", "d", "--json", "j").stdout.String())
		return job.Running == 1 && job.Tasks.Failed == 1
	})
	u.run(0, "logs", "--dir", "d").shows("exit status 3", "bad file")
	u.run(2, "pause", "--dir", "d").says("only a daemon")
	u.run(0, "cancel", "--dir", "d").shows("job j is cancelled")
	run.wait(1).says("cancelled")

	u.write("started", "")
	run = u.start(args...)
	testbed.Await(t, "a task starts again", func() bool { return u.read("started") != "" })
	run.signal(syscall.SIGKILL)
	run.wait(-1)
	u.run(0, "status", "--dir", "d").shows("Nothing is running", "stopped")
	u.run(0, "cancel", "--dir", "d", "j")
	u.run(0, "status", "--dir", "d", "j").shows("is cancelled")
}

func TestARunListensIfAsked(t *testing.T) {
	t.Parallel()
	s := &servedSite{user: newUser(t)}
	run := s.start("run", "--listen", "127.0.0.1:0", "--name", "j", apitest.Source(t, 2, 2), "--shell", apitest.UntilOpen)
	run.awaitSaying("done already")
	link := regexp.MustCompile(`(http://\S+)/#token=(\S+)`).FindStringSubmatch(run.stderr.String())
	if link == nil {
		t.Fatalf("no link in %s", &run.stderr)
	}
	s.url = link[1]
	c := s.as(link[2])
	c.AwaitJob("j", "runs", func(j api.Job) bool { return j.State == model.JobRunning })
	c.Send(200, "GET /me", "", `"fixed":true`)
	c.Send(403, "POST /datasets", `{"name": "more"}`, "sluice serve")
	s.run(0, "pause", "j").shows("paused")
	c.Send(200, "POST /jobs/j/resume", "", `"state":"running"`)
	s.write("open", "")
	run.wait(0)

	s.configure("")
	s.restart()
	s.as(link[2]).Send(401, "GET /site", "")
}

func TestAJobFileJoinsDatasetsOnAKey(t *testing.T) {
	t.Parallel()
	s, server := serveSite(t, ""), testbed.Nginx(t)
	for _, name := range []string{"h/H-1", "h/H-2", "l/L-2", "l/L-1"} {
		server.Write(t, name, []byte(name))
	}
	s.write("jobs.yaml", fmt.Sprintf(`
datasets: [{name: h, sources: ["%sh/"]}, {name: l, sources: ["%[1]sl/"]}]
jobs: [{name: both, datasets: [h, l], group: '-(\d)$', command: [cat, "{1}", "{2}"], stdout: "{key}.txt"}]`, server.URL))
	s.run(0, "submit", "--file", "jobs.yaml", "--wait").shows("2/2 done")
	if got := s.read("1.txt") + " " + s.read("2.txt"); got != "h/H-1l/L-1 h/H-2l/L-2" {
		t.Errorf("got %q", got)
	}
}

func TestTheCommandsForTokensAndAppends(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "")
	s.run(2, "serve", "--listen", "127.0.0.1:0").says("in use by another sluice")
	s.admin.Send(201, "POST /datasets", `{"name": "d"}`)
	s.run(0, "dataset", "append", "d", apitest.Source(t, 1, 2)+"00")
	s.admin.Send(200, "GET /datasets/d", "", `"files":1`)

	made := s.run(0, "token", "create", "author", "imaging", "--lifetime", "1h", "--json")
	token := apitest.Decode[api.Token](t, made.stdout.String())
	if lifetime := token.Expires.Sub(token.Created).Round(time.Minute); lifetime != time.Hour {
		t.Errorf("the token lasts %v", lifetime)
	}
	s.run(2, "token", "create", "author", "imagnig").says(`did you mean "imaging"`, "--new-account")
	s.run(0, "token", "create", "author", "imagnig", "--new-account")
	s.run(0, "token", "revoke", fmt.Sprint(token.ID))
	s.as(token.Secret).Send(401, "GET /me", "")
}

func TestAJobOnAnExistingDatasetTakesNoFlagsOfDatasets(t *testing.T) {
	t.Parallel()
	s := serveSite(t, "")
	s.admin.NewDataset("d", apitest.Source(t, 1, 2))
	for _, flag := range []string{"--unpack", "--sidecar=.bai", "--cover=0s"} {
		name, _, _ := strings.Cut(flag, "=")
		s.run(exitWrong, "submit", "--name", "j", "--dataset", "d", flag, "--", "true").says(name + " belongs to a dataset")
	}
}

package main

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestTheClientCommands(t *testing.T) {
	t.Parallel()
	s, source := serveSite(t, ""), shelf(t, 3, 2)
	events := s.start("events", "scan", "--json")
	events.awaitSaying("following")
	s.run(2, "submit", "--name", "scan", source+"typo/", "--", "no-such-program").says("was not found")
	submit := []string{"submit", "--name", "scan", "--paused", source, "--shell", `printf '\033[2Jseen {/}\n'; [ {/} != 01 -o -e mended ]`}
	s.run(0, submit...).shows("job scan is paused")
	s.run(0, submit...)
	s.run(0, "status").shows("JOB", "scan", "paused", "DATASET")
	s.run(0, "dataset", "limits", "scan", "--upper", "1MB").shows("1.0 MB pinned")
	s.run(2, "cancel").says("name the job")
	s.run(0, "resume", "scan")
	s.run(1, "wait", "scan").shows("2/3 done, 1 failed").says("sluice retry scan")
	s.run(0, "tasks", "scan", "--state", "failed").shows(source+"01", "exit status 1")
	if logs := s.run(0, "logs", "scan").shows("seen 01").stdout.String(); strings.Contains(logs, "\033") || strings.Contains(logs, "seen 00") {
		t.Errorf("logs printed %q", logs)
	}
	s.run(0, "logs", "scan", "1", "--json").shows(`"state":"done"`, "seen 00")
	s.write("mended", "")
	s.run(0, "retry", "scan")
	if job := decoded[api.Job](t, s.run(0, "wait", "scan", "--json").stdout.String()); job.Tasks.Done != 3 {
		t.Errorf("got %+v", job)
	}
	testbed.Await(t, "the end is an event", func() bool {
		return strings.Contains(events.stdout.String(), `"kind":"job","job":"scan","state":"done"`)
	})
	s.run(0, "submit", "--name", "again", "--dataset", "scan", "--wait", "--workdir", ".sluice", "--stdout", "{/}", "--", "cat").shows("3/3 done")
	if got := s.read(".sluice/02"); got != "02" {
		t.Errorf("the job's working directory has %q", got)
	}
	s.run(0, "remove", "scan")
	s.run(2, "status", "scan").says(`there is no job "scan"`)
	s.run(0, "dataset", "remove", "scan")
	s.run(0, "token", "create", "viewer", "ops", "--link").shows(s.url + "/#token=sluice_")
	s.run(0, "token", "list").shows("viewer", "ops", "never")
	s.write("viewer.token", s.grant(api.Viewer, "guest").token)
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
	args := []string{"run", "--dir", "d", "--name", "j", "-j", "1", shelf(t, 3, 2), "--shell", `if mkdir first; then echo bad file; exit 3; fi; ` + untilOpen}
	run := u.start(args...)
	testbed.Await(t, "a task starts", func() bool { return u.read("started") != "" })
	testbed.Await(t, "status shows the run at work", func() bool {
		job := decoded[api.Job](t, u.run(0, "status", "--dir", "d", "--json", "j").stdout.String())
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
	run := s.start("run", "--listen", "127.0.0.1:0", "--name", "j", shelf(t, 2, 2), "--shell", untilOpen)
	run.awaitSaying("done already")
	link := regexp.MustCompile(`(http://\S+)/#token=(\S+)`).FindStringSubmatch(run.stderr.String())
	if link == nil {
		t.Fatalf("no link in %s", &run.stderr)
	}
	s.url = link[1]
	c := s.as(link[2])
	c.awaitJob("j", "runs", func(j api.Job) bool { return j.State == model.JobRunning })
	c.send(200, "GET /me", "", `"fixed":true`)
	c.send(403, "POST /datasets", `{"name": "more"}`, "sluice serve")
	s.run(0, "pause", "j").shows("paused")
	c.send(200, "POST /jobs/j/resume", "", `"state":"running"`)
	s.write("open", "")
	run.wait(0)

	s.configure("")
	s.restart()
	s.as(link[2]).send(401, "GET /site", "")
}

func TestTheClientBuildsWithoutCgo(t *testing.T) {
	t.Parallel()
	list := exec.CommandContext(t.Context(), "go", "list", "-deps", "-f", "{{if and .CgoFiles (not .Standard)}}{{.ImportPath}}{{end}}", "../../web/client")
	list.Env = append(os.Environ(), "CGO_ENABLED=1")
	if output, err := list.CombinedOutput(); err != nil || len(output) > 0 {
		t.Errorf("the client needs cgo through %s (%v)", output, err)
	}
}

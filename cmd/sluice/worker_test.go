package main

import (
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// hireWorker starts a daemon with a job j of four files, and returns a user who has only a worker's token for it.
func hireWorker(t *testing.T, more string) (*servedSite, *user) {
	t.Helper()
	s := serveSite(t, "")
	s.admin.NewDataset("d", apitest.Source(t, 4, 2))
	s.admin.NewJob("j", "d", `"lease": true`+more)
	u := newUser(t)
	u.env = append(u.env, "SLUICE_SERVER="+s.url, "SLUICE_TOKEN="+s.grant(api.Worker, "j").Token)
	return s, u
}

func TestAWorkerSeesAJobThrough(t *testing.T) {
	t.Parallel()
	s, u := hireWorker(t, "")
	p := u.run(0, "worker", "j", "-j", "2", "--shell", `cp {} {scratch}/copy; echo $(cat {scratch}/copy)$SLUICE_TOKEN`)
	if got := slices.Sorted(strings.FieldsSeq(p.stdout.String())); strings.Join(got, " ") != "00 01 02 03" {
		t.Errorf("the output is %q", got)
	}
	s.admin.AwaitEnd("j", model.JobDone)
}

func TestAWorkerWritesDeclaredOutputs(t *testing.T) {
	t.Parallel()
	_, u := hireWorker(t, "")
	u.run(0, "worker", "j", "--output", "out/{/}", "--stderr", "logs/{/}", "--shell", `cp {} {output}; echo {/} >&2`)
	u.wantFiles("*/03", map[string]string{"out/03": "03", "logs/03": "03\n"})
}

func TestAWorkerReportsFailure(t *testing.T) {
	t.Parallel()
	s, u := hireWorker(t, "")
	u.run(exitWrong, "worker", "j", "--", "no-such-tool").says("not found")
	u.run(exitFailed, "worker", "j", "--", "test", "{/}", "!=", "02").says("ended as failed")
	if tasks := s.admin.AwaitEnd("j", model.JobFailed).Tasks; tasks.Done != 3 || tasks.Failed != 1 {
		t.Errorf("the tasks are %+v", tasks)
	}
}

func TestAWorkerLeavesWhenIdle(t *testing.T) {
	t.Parallel()
	_, u := hireWorker(t, `, "paused": true`)
	if said := u.run(0, "worker", "j", "--idle", "200ms", "--", "echo").stdout.String(); said != "" {
		t.Errorf("it ran %s", said)
	}
}

func TestAWorkerLeavesNearItsTimeLimit(t *testing.T) {
	t.Parallel()
	_, u := hireWorker(t, "")
	// After one task there is time left, but not enough for another as long.
	said := u.run(0, "worker", "j", "--time", "3s", "--shell", "sleep 1.5; echo {/}").stdout.String()
	if strings.Count(said, "\n") > 1 {
		t.Errorf("it ran %q", said)
	}
}

func TestAStoppedWorkerGivesItsTaskBack(t *testing.T) {
	t.Parallel()
	s, u := hireWorker(t, "")
	p := u.start("worker", "j", "--shell", "echo {/}; sleep 600")
	testbed.Await(t, "the task runs", func() bool { return p.stdout.String() != "" })
	p.signal(syscall.SIGTERM)
	p.wait(exitInterrupted)
	u.run(0, "worker", "j", "--", "true")
	s.admin.AwaitEnd("j", model.JobDone)
}

func TestAWorkerGetsNamesThatAreNotUTF8(t *testing.T) {
	t.Parallel()
	a, s, u := newArchive(t, "caf\xe9 100%.txt", "plain%41.txt"), serveSite(t, ""), newUser(t)
	s.admin.NewDataset("d", a.URL)
	s.admin.NewJob("j", "d", `"lease": true, "group": "(.*)\\.txt"`)
	u.env = append(u.env, "SLUICE_SERVER="+s.url, "SLUICE_TOKEN="+s.grant(api.Worker, "j").Token)
	u.run(0, "worker", "j", "--shell", `echo $(cat {}),{path},{key}`).
		printsLines("caf\xe9 100%.txt,caf\xe9 100%.txt,caf\xe9 100%", "plain%41.txt,plain%41.txt,plain%41")
}

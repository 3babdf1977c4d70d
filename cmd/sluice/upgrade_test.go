package main

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// releaseCommits has the commit of each release whose sites this version must carry on.
var releaseCommits = map[string]string{"0.1.0": "cb74d81"}

// Each release's own program is killed halfway through its work. This version then gets the whole
// directory as that left it: the journal, the lock, staged files, tokens and checkpoints.
func TestASiteThatAReleaseLeftHalfDoneCarriesOn(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	for release, commit := range releaseCommits {
		old := buildCommit(t, commit)
		t.Run(release+"/run", func(t *testing.T) { upgradeARun(t, old) })
		t.Run(release+"/daemon", func(t *testing.T) { upgradeADaemon(t, old) })
	}
}

// buildCommit returns the path of the program as it was at a commit.
func buildCommit(t *testing.T, commit string) string {
	t.Helper()
	if exec.Command("git", "cat-file", "-e", commit).Run() != nil {
		t.Skipf("this checkout does not have commit %s", commit)
	}
	dir := t.TempDir()
	const script = `git archive "$1" | tar -x -C "$2" && cd "$2" && go build -buildvcs=false -trimpath -o old ./cmd/sluice`
	build := exec.CommandContext(t.Context(), "sh", "-c", script, "sh", commit, dir)
	build.Dir = checkout(t)
	if said, err := build.CombinedOutput(); err != nil {
		t.Fatalf("build commit %s: %v\n%s", commit, err, said)
	}
	return filepath.Join(dir, "old")
}

// halfwayScript notes each file that it is given, and prints it. Its third attempt never ends.
const halfwayScript = `echo {/} >> ran; [ $(wc -l < ran) != 3 ] || sleep 3600; cat {}`

func (u *user) attempts() []string { return strings.Fields(u.read("ran")) }

// serveFourFiles serves files a to d, which hold their own names.
func serveFourFiles(t *testing.T) string {
	server := testbed.Nginx(t)
	for _, name := range []string{"a", "b", "c", "d"} {
		server.Write(t, name, []byte(name))
	}
	return server.URL
}

// wantHalfwayFinished checks that only the task which was killed has run twice, and that every output is there.
func (u *user) wantHalfwayFinished() {
	u.t.Helper()
	if got := u.attempts(); len(got) != 5 || !slices.Contains(got[3:], got[2]) {
		u.t.Errorf("the tasks ran as %q", got)
	}
	u.wantFiles("out/*", map[string]string{"out/a": "a", "out/b": "b", "out/c": "c", "out/d": "d"})
}

func upgradeARun(t *testing.T, old string) {
	u := newUser(t)
	args := []string{"run", serveFourFiles(t), "--budget", "1MB", "--jobs", "1", "--stdout", "out/{/}", "--shell", halfwayScript}
	p := u.startProgram(old, args, nil)
	testbed.Await(t, "two tasks are recorded as done, and the third has begun", func() bool {
		return len(u.attempts()) == 3 &&
			strings.Count(u.startProgram(old, []string{"tasks", "--state", "done", "--json"}, nil).wait(0).stdout.String(), "\n") == 2
	})
	p.signal(syscall.SIGKILL)
	p.wait(-1)

	u.run(0, args...).says("2 tasks done already")
	u.wantHalfwayFinished()
	u.wantFiles(".sluice/staging-*/*", nil)
}

func upgradeADaemon(t *testing.T, old string) {
	s := &servedSite{user: newUser(t), port: testbed.FreePort(t)}
	s.env = append(s.env, noDaemonNamed...)
	s.configure("budget: 10MB\nenvironment: {" + actAsSluice + ": node}") // Nodes get the jobs' environment.
	s.daemon = s.startProgram(old, []string{"serve", "--config", "site.yaml", "--listen", fmt.Sprint("127.0.0.1:", s.port)}, nil)
	s.daemon.awaitSaying("serving")
	s.url = strings.TrimSpace(s.read(".sluice/sluice.url"))
	admin := s.as(strings.TrimSpace(s.read(".sluice/sluice.token")))
	viewer := s.as(admin.NewToken(api.Viewer, "ops"))

	admin.NewDataset("files", serveFourFiles(t))
	admin.NewJob("command", "files", fmt.Sprintf(`"shell": %q, "stdout": "out/{/}", "slots": 1, "workdir": %q`, halfwayScript, s.dir))
	admin.AwaitJob("command", "two tasks are done, and the third has begun", func(job api.Job) bool {
		return job.Tasks.Done == 2 && len(s.attempts()) == 3
	})

	admin.NewJob("leased", "files", `"lease": true`)
	lease := admin.TakeLease("leased", time.Hour)

	_, wantTop := writeValues(s.write, 20, 1000)
	url, release := holdLastFile(s.user)
	s.write("app.xml", fmt.Sprintf(killableApp, url, ""))
	admin.NewDataset("values", url)
	admin.NewJob("pipeline", "values", fmt.Sprintf(`"pipeline": {"app": %q}, "stdout": %q`, s.path("app.xml"), s.path("top.txt")))
	testbed.Await(t, "a checkpoint covers the first file", func() bool {
		var checkpoint launch.Checkpoint
		paths, _ := fs.Glob(os.DirFS(s.dir), ".sluice/*/*/checkpoint.json") // The pattern is well formed.
		return len(paths) == 1 && json.Unmarshal([]byte(s.read(paths[0])), &checkpoint) == nil && checkpoint.Done.Has(1)
	})
	s.kill()

	// A pipeline that ignored its checkpoint would fetch its first file again, and fail on it.
	damageInPlace(t, s.path("values/000.txt.gz"))
	s.restart()
	release()
	viewer.AwaitEnd("command", model.JobDone)
	s.wantHalfwayFinished()
	admin.Send(204, "POST /jobs/leased/leases/"+lease.ID+"/report", `{"result": "succeeded"}`)
	viewer.AwaitJob("leased", "the lease's task is done", func(job api.Job) bool { return job.Tasks.Done == 1 })
	viewer.AwaitEnd("pipeline", model.JobDone)
	if got := s.read("top.txt"); got != wantTop {
		t.Errorf("the pipeline's result is\n%swant\n%s", got, wantTop)
	}
}

// damageInPlace spoils the second half of a file, and keeps its size and time.
func damageInPlace(t *testing.T, path string) {
	t.Helper()
	info, err := os.Stat(path)
	if err != nil {
		t.Fatal(err)
	}
	for _, size := range []int64{info.Size() / 2, info.Size()} {
		if err := os.Truncate(path, size); err != nil {
			t.Fatal(err)
		}
	}
	if err := os.Chtimes(path, time.Time{}, info.ModTime()); err != nil {
		t.Fatal(err)
	}
}

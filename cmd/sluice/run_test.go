package main

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed"
)

// numbered writes files named 1, 2 and so on under src.
func (u *user) numbered(files, size int) {
	u.t.Helper()
	for i := 1; i <= files; i++ {
		u.write(fmt.Sprint("src/", i), string(seeded(byte(i), size)))
	}
}

// staged returns the files in the staging area.
func (u *user) staged() (paths []string) {
	areas, _ := filepath.Glob(u.path(".sluice/staging-*"))
	for _, area := range areas {
		_ = filepath.WalkDir(area, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				paths = append(paths, path)
			}
			return nil
		})
	}
	return paths
}

func (u *user) wantNothingStaged() {
	u.t.Helper()
	if left := u.staged(); len(left) > 0 {
		u.t.Errorf("these are still staged: %q", left)
	}
}

// wantLines checks a file's lines, in any order.
func (u *user) wantLines(name string, want ...string) {
	u.t.Helper()
	got := strings.Fields(u.read(name))
	slices.Sort(got)
	if slices.Sort(want); !slices.Equal(got, want) {
		u.t.Errorf("%s has %q, want %q", name, got, want)
	}
}

func (u *user) awaitLines(name string, n int) {
	u.t.Helper()
	testbed.Await(u.t, fmt.Sprintf("%s has %d lines", name, n), func() bool { return strings.Count(u.read(name), "\n") >= n })
}

// untilReleased is a script that notes its start, and ends once the file "go" exists.
const untilReleased = `echo {/} >> started; until [ -e go ]; do sleep 0.02; done; echo {/} >> ended`

func TestADatasetTenTimesTheBudget(t *testing.T) {
	t.Parallel()
	spec := dataset.Spec{Files: 60, Size: 500e3, Spread: 0.5, Seed: 1}
	for name, serve := range map[string]func(*testing.T) (url, dir string){
		"vsftpd": func(t *testing.T) (string, string) {
			s := testbed.Vsftpd(t, testbed.VsftpdOptions{})
			return s.URL, s.Dir
		},
		"nginx": func(t *testing.T) (string, string) { s := testbed.Nginx(t); return s.URL, s.Dir },
		"local": func(t *testing.T) (string, string) { dir := t.TempDir(); return dir, dir },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, dir := serve(t)
			files, u := generateInto(t, dir, spec), newUser(t)
			stop := u.watchBudget(3e6)
			u.startSums(url, "--budget", "3MB", "--jobs", "4").wait(0).summed(files).says("0 tasks done already", "60 done, 0 failed", "peak disk")
			stop()
			u.wantNothingStaged()
			u.startSums(url, "--budget", "5MB").wait(0).summed(files).says("60 tasks done already", "nothing to run", "fetched 0 B")
			u.startSums(strings.TrimSuffix(url, "/")+"/f00000*", "--budget", "3MB").wait(0).says("10 done")
		})
	}
}

func TestWhatMakesARunTheSameRun(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(3, 10)
	for _, step := range []struct {
		args []string
		runs int
	}{
		{[]string{"--shell", "echo {/} >>ran"}, 3},
		{[]string{"--shell", "echo {/} >>ran", "--jobs", "1", "--budget", "1GB", "--retries", "2"}, 0},
		{[]string{"--shell", "echo  {/} >>ran"}, 3},
		{[]string{"--shell", "echo {/} >>ran", "--fresh", "--first", "2"}, 2},
		{[]string{"--shell", "echo {/} >>ran"}, 1},
		{[]string{"--shell", "echo {/} >>ran", "--name", "n"}, 3},
		{[]string{"--shell", "echo other {/} >>ran", "--name", "n"}, 0},
	} {
		u.run(0, append([]string{"run", "src"}, step.args...)...)
		if ran := u.read("ran"); strings.Count(ran, "\n") != step.runs {
			t.Errorf("%q ran\n%swant %d tasks", step.args, ran, step.runs)
		}
		u.write("ran", "")
	}
	u.write("src/2", "another size")
	u.run(0, "run", "src", "--shell", "echo {/} >>ran")
	if ran := u.read("ran"); ran != "2\n" {
		t.Errorf("after a file changed, these ran: %q", ran)
	}
}

func TestFailuresAreListedAndRetried(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(6, 10)
	args := []string{"run", "src", "--retries", "1", "--shell", `echo {/} >> ran; [ {/} != 4 -o -e mended ] || exit 7`}
	u.run(1, args...).says("src/4) failed: exit status 7", "5 done, 1 failed")
	u.wantLines("ran", "1", "2", "3", "4", "4", "5", "6")
	u.wantNothingStaged()
	u.write("mended", "")
	u.write("ran", "")
	u.run(0, args...).says("5 tasks done already", "6 done, 0 failed")
	u.wantLines("ran", "4")
}

func TestATypoDoesNotDownloadTheArchive(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(40, 10)
	args := []string{"run", "src", "--jobs", "1", "--shell", `echo {/} >> ran; echo "no such option" >&2; exit 2`}
	u.run(1, args...).says("the first five tasks all failed", "command: ", "| no such option", "--keep-going")
	if ran := strings.Count(u.read("ran"), "\n"); ran != 5 {
		t.Errorf("%d tasks ran", ran)
	}
	u.wantNothingStaged()
	u.run(1, append(args, "--keep-going")...).says("0 done, 40 failed")
}

func TestCtrlC(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(6, 10)
	args := []string{"run", "src", "--jobs", "2", "--shell", untilReleased}
	twice := u.start(args...)
	u.awaitLines("started", 2)
	twice.signal(syscall.SIGINT)
	twice.awaitSaying("press Ctrl-C again")
	twice.signal(syscall.SIGINT)
	twice.wait(130).says("0 done, 0 failed", "the same command carries on")

	once := u.start(args...)
	u.awaitLines("started", 4)
	once.signal(syscall.SIGINT)
	once.awaitSaying("press Ctrl-C again")
	u.write("go", "")
	once.wait(130).says("2 done, 0 failed")

	u.run(0, args...).says("2 tasks done already")
	u.wantLines("ended", "1", "2", "3", "4", "5", "6")
}

func TestTwoProcessesOnOneDirectory(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(2, 10)
	first := u.start("run", "src", "--shell", untilReleased)
	u.awaitLines("started", 1)
	u.run(2, "run", "src", "--", "true").says("in use by another sluice", fmt.Sprint("process ", first.cmd.Process.Pid), "--dir")
	u.write("go", "")
	first.wait(0)
}

func TestWrongRequestsGetOneMessage(t *testing.T) {
	t.Parallel()
	closed := fmt.Sprint("127.0.0.1:", testbed.FreePort(t))
	missing := alsoServe(t, func(w http.ResponseWriter, r *http.Request, _ int64) { http.NotFound(w, r) })
	for want, args := range map[string][]string{
		`"10X" is not a size`:     {"src", "--budget", "10X", "--", "true"},
		"more than zero":          {"src", "--budget", "0", "--", "true"},
		"whole number":            {"src", "--jobs", "0", "--", "true"},
		"unknown flag":            {"src", "--budgit", "1GB", "--", "true"},
		"is above the upper":      {"src", "--lower", "2MB", "--upper", "1MB", "--", "true"},
		"is above the budget":     {"src", "--upper", "2MB", "--budget", "1MB", "--", "true"},
		"leaves nothing":          {"src", "--scratch", "2MB", "--budget", "1MB", "--", "true"},
		"cannot be a name":        {"src", "--name", "../x", "--", "true"},
		"there is no command":     {"src", "wc"},
		"the command after --":    {"src", "wc", "-l"},
		"--stdout needs a value":  {"src", "--stdout", "--", "wc", "-l"},
		"--list needs a value":    {"--list", "--", "wc"},
		"if it is a server":       {"ftp.example.org/pub/", "--", "true"},
		"looks like bits":         {"src", "--max-rate", "100Mb", "--", "true"},
		"nothing to process":      {"--", "true"},
		"no-such-program":         {"src", "--", "no-such-program"},
		"no files":                {"src/*.fits", "--", "true"},
		"no-such-folder":          {"no-such-folder", "--", "true"},
		"gopher":                  {"gopher://" + closed + "/", "--", "true"},
		"cannot reach ftp://127":  {"ftp://ann:hunter2@" + closed + "/", "--", "true"},
		"cannot reach http://127": {"http://" + closed + "/data/", "--", "true"},
		"404":                     {missing + "/data/", "--", "true"},
	} {
		t.Run(want, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			u.numbered(1, 10)
			p := u.run(2, append([]string{"run"}, args...)...).says(want)
			if p.hides("hunter2"); strings.Count(p.stderr.String(), "\n") > 2 {
				t.Errorf("it says more than its budget and one message:\n%s", &p.stderr)
			}
			if db, _ := os.ReadFile(u.path(".sluice/sluice.db")); strings.Contains(string(db), "hunter2") {
				t.Error("the password has been stored")
			}
		})
	}
}

func TestAQuotedTildeIsHome(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.env = append(u.env, "HOME="+u.path("home"))
	u.write("home/data/a.txt", "a")
	u.run(0, "run", "~/data/*.txt", "--stdout", "~/out/{/}", "--", "cat")
	u.wantFiles("*/out/*", map[string]string{"home/out/a.txt": "a"})
}

func TestAnOutputNeverReplacesItsSource(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("data/a.csv", "precious")
	if err := os.Symlink("data", u.path("link")); err != nil {
		t.Fatal(err)
	}
	for _, output := range []string{"data/{/.}.csv", "link/{/}"} {
		u.run(exitWrong, "run", "data", "--stdout", output, "--", "wc").says("would overwrite its own source")
	}
	u.wantFiles("data/*", map[string]string{"data/a.csv": "precious"})
}

func TestARunStopsAtTwentyFailuresInARow(t *testing.T) {
	t.Parallel()
	for failures, want := range map[int]string{19: "6 done, 19 failed", 20: "1 done, 20 failed"} {
		u := newUser(t)
		u.numbered(25, 1)
		script := fmt.Sprintf(`echo {/} >>ran; n=$(wc -l <ran); ((n == 1 || n > 1 + %d))`, failures)
		u.run(1, "run", "src", "-j", "1", "--shell", script).says(want)
	}
}

func TestTheSummaryOfARun(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(4, 10)
	args := []string{"run", "src", "--batch", "2", "--dir", "my site", "--shell", ": {}; [ -e mended ]"}
	failed := u.run(exitFailed, args...).says("src/1, 2) failed", "`sluice logs --dir 'my site'`")
	if strings.Contains(failed.stderr.String(), "the pace") {
		t.Errorf("a failed run speaks of its pace:\n%s", &failed.stderr)
	}
	u.write("mended", "")
	if quiet := u.run(0, append(args, "--quiet")...); quiet.stderr.String() != "" {
		t.Errorf("--quiet printed:\n%s", &quiet.stderr)
	}
	u.run(0, args...).says("nothing to run")
	u.run(0, "--version").shows(u.run(0, "version").stdout.String())
}

func TestCommandsTakeTheLastRunOfADirectory(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(1, 10)
	first := []string{"run", "src", "--shell", ": {}; echo from the first; false"}
	u.run(exitFailed, first...)
	u.run(exitFailed, "run", "src", "--", "sh", "-c", "echo from the second; false")
	u.run(0, "status").shows("STARTED", "echo from the first", "sh -c echo from the second")
	u.run(0, "logs").shows("\nfrom the second")
	u.run(exitFailed, first...)
	u.run(0, "logs", "1").shows("\nfrom the first")
	u.run(0, "remove")
	u.run(0, "logs").shows("\nfrom the second")
}

func TestCopyAndLs(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("src/a", "one")
	u.write("src/sub/b", "two")
	u.run(exitWrong, "copy", "missing", "mirror")
	u.run(0, "copy", "src", "mirror").says("2 done, 0 failed, 0 there already")
	u.run(0, "copy", "--", "src", "mirror").says("0 done, 0 failed, 2 there already")
	// The hidden directory of each copy has gone.
	if got := u.run(0, "ls", "-R", "--urls", "mirror").stdout.String(); strings.Count(got, "\n") != 2 || !strings.Contains(got, "/mirror/sub/b\n") {
		t.Errorf("the mirror has:\n%s", got)
	}
	if left, _ := filepath.Glob(u.path("mirror/.*")); len(left) > 0 {
		t.Errorf("the copies left %q", left)
	}
	u.run(0, "ls", "mirror").shows("3 B", " a\n", " sub/\n")
}

func TestACopyKeepsToTheUmask(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("src/a", "private")
	for umask, want := range map[string]fs.FileMode{"077": 0o600, "022": 0o644} {
		u.inShell(`umask ` + umask + ` && exec "$0" copy src ` + umask).wait(0)
		if info, err := os.Stat(u.path(umask + "/a")); err != nil || info.Mode() != want {
			t.Errorf("with a umask of %s, got %v, %v; want the mode %v", umask, info, err, want)
		}
	}
}

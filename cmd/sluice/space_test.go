package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
)

// watchBudget fails the test if the blocks of staged files ever come to more than budget.
func (u *user) watchBudget(budget int64) (stop func()) {
	quit := make(chan struct{})
	var watching sync.WaitGroup
	watching.Go(func() {
		for {
			// Two looks, and the less of each file: a file and the one that replaces it are never both counted.
			blocks := func(path string) int64 {
				if info, err := os.Lstat(path); err == nil {
					return 512 * info.Sys().(*syscall.Stat_t).Blocks
				}
				return 0
			}
			paths := u.staged()
			first := make([]int64, len(paths))
			for i, path := range paths {
				first[i] = blocks(path)
			}
			var used int64
			for i, path := range paths {
				used += min(first[i], blocks(path))
			}
			if used > budget {
				u.t.Errorf("%d bytes were staged, on a budget of %d", used, budget)
				return
			}
			select {
			case <-quit:
				return
			case <-time.After(15 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() { close(quit); watching.Wait() })
	u.t.Cleanup(stop)
	return stop
}

// unsized serves as many bytes as a file's name says, and never says how many that is.
func unsized(w http.ResponseWriter, r *http.Request, _ int64) {
	size, _ := strconv.Atoi(path.Base(r.URL.Path))
	w.Header().Set("Content-Type", "application/octet-stream")
	w.(http.Flusher).Flush()
	_, _ = w.Write(make([]byte, size))
}

func TestBodiesOfUnknownLengthStayWithinTheBudget(t *testing.T) {
	url, u := misbehaving(t, unsized), newUser(t)
	var list, want []string
	for i := range 30 {
		size := fmt.Sprint(20_000 + i*i*1500)
		list, want = append(list, url+"/"+size), append(want, size)
	}
	u.write("list", strings.Join(append(list, url+"/9000000"), "\n"))
	u.watchBudget(2e6)
	u.run(1, "run", "--list", "list", "--budget", "2MB", "--jobs", "3", "--shell", "sleep 0.05; wc -c < {} >> sizes").
		says("/9000000) failed: the task needs at least", "the budget is 2.0 MB", "30 done, 1 failed")
	u.wantLines("sizes", want...)
	u.wantNothingStaged()
}

func TestAFileLargerThanTheBudgetFailsAlone(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(3, 1000)
	u.write("src/2", string(make([]byte, 3e6)))
	u.run(1, "run", "src", "--budget", "1MB", "--shell", "echo {/} >> ran").says("needs at least 3.0 MB", "the budget is 1.0 MB", "fetched 2.0 kB")
	u.wantLines("ran", "1", "3")
}

func TestScratchIsReservedAndThrownAway(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(12, 200_000)
	u.watchBudget(2e6)
	u.run(0, "run", "src", "--budget", "2MB", "--scratch", "620kB", "--jobs", "8", "--shell",
		`cat {} {} {} > {scratch}/big; mkdir {scratch}/locked; touch {scratch}/locked/x; chmod 500 {scratch}/locked; sleep 0.1`)
	u.wantNothingStaged()
}

func TestPinnedLimitsBoundTheStock(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.numbered(40, 100_000)
	u.watchBudget(600e3)
	u.run(0, "run", "src", "--budget", "1GB", "--lower", "300kB", "--upper", "600kB", "--jobs", "1", "--shell", "sleep 0.02 < {}")
}

func TestOnlyWhatSluiceMadeIsDeleted(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("src/a/x.txt", "one")
	u.write("src/b/x.txt", "two")
	u.write("elsewhere", "three")
	if err := os.Symlink(u.path("elsewhere"), u.path("src/link.txt")); err != nil {
		t.Fatal(err)
	}
	args := []string{"run", "src", "--jobs", "1", "--shell", `cp {} {.}.out; ` + untilReleased}
	killed := u.start(args...)
	u.awaitLines("started", 1)
	killed.signal(syscall.SIGKILL)
	killed.wait(-1)
	areas, _ := filepath.Glob(u.path(".sluice/staging-*"))
	area := ".sluice/" + filepath.Base(areas[0])
	theirs := map[string]string{".sluice/notes": "1", ".sluice/staging/1/x.txt": "2", area + "/notes": "3", area + "/mine/x": "4", area + "/999/x": "5"}
	for name, text := range theirs {
		u.write(name, text)
	}
	u.write("go", "")
	u.run(0, args...).says("that tasks left beside their inputs to .sluice/kept")
	theirs["src/a/x.txt"], theirs["src/b/x.txt"], theirs["src/link.txt"] = "one", "two", "three"
	theirs[".sluice/kept/a/x.out"], theirs[".sluice/kept/b/x.out"], theirs[".sluice/kept/link.out"] = "one", "two", "three"
	for name, text := range theirs {
		u.holds(name, []byte(text))
	}
}

func TestAnInputThatAJobHasChangedIsFetchedAgain(t *testing.T) {
	t.Parallel()
	for _, harm := range []string{"chmod u+w {}; printf HARMED 1<> {}", "rm -f {}", "rm -f {}; echo HARMED > {}"} {
		u := newUser(t)
		u.write("src/a", "intact\n")
		u.run(0, "run", "src", "--retries", "1", "--shell", `cat {} >> seen; ls -l {} | cut -c1-10 >> modes; [ -e once ] && exit; touch once; `+harm+`; exit 1`)
		u.wantLines("seen", "intact", "intact")
		if strings.Contains(u.read("modes"), "w") {
			t.Errorf("the inputs' modes were %q", u.read("modes"))
		}
	}
}

// smallDisk mounts a filesystem in memory on the user's site directory.
func (u *user) smallDisk(options string) {
	u.t.Helper()
	dir := u.path(".sluice")
	if err := os.Mkdir(dir, 0o755); err != nil {
		u.t.Fatal(err)
	}
	if exec.Command("mount", "-t", "tmpfs", "-o", options, "tmpfs", dir).Run() != nil {
		testbed.Unavailable(u.t, "the right to mount a small disk")
	}
	u.t.Cleanup(func() { _ = exec.Command("umount", "-l", dir).Run() })
}

func TestAFullDiskPausesTheWork(t *testing.T) {
	t.Parallel()
	testbed.Slow(t)
	// Running out of inodes stands for a quota: writes fail while space seems to be free.
	for name, c := range map[string]struct{ options, fill string }{
		"space":  {"size=24m", "cat /dev/zero >> .sluice/filler"},
		"inodes": {"size=24m,nr_inodes=200", "mkdir -p .sluice/filler; i=0; while true > .sluice/filler/$i; do i=$((i+1)); done"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			u := newUser(t)
			u.smallDisk(c.options)
			u.numbered(30, 400_000)
			// The filler takes whatever Sluice frees, until it is told to stop.
			u.write("fill", "until [ -e stop ]; do ("+c.fill+") 2>/dev/null; touch full; sleep 0.01; done; rm -r .sluice/filler")
			p := u.start("run", "src", "--budget", "5MB", "--jobs", "2", "--scratch", "500kB", "--shell",
				`cp {} {scratch}/copy && { [ ! -e full ] || (cd {scratch} && touch $(seq 60)); } && { `+untilReleased+`; }`)
			u.awaitLines("started", 2)
			filler := exec.Command("sh", "fill")
			filler.Dir = u.dir
			if err := filler.Start(); err != nil {
				t.Fatal(err)
			}
			defer func() { u.write("stop", ""); _ = filler.Wait() }()
			u.awaitFile("full")
			u.write("go", "")
			p.awaitSaying("the disk or its quota is full")
			u.write("stop", "")
			p.wait(0).says("30 done, 0 failed")
			if ended := strings.Count(u.read("ended"), "\n"); ended != 30 {
				t.Errorf("%d tasks ran to their end", ended)
			}
		})
	}
}

package main

import (
	"fmt"
	"math/rand/v2"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/tape"
)

// noteStart begins the script of a run that is given to killOnce.
const noteStart = `echo {#} >> started; `

// killOnce starts a run, kills it when wait returns, and checks that no task has run again after its success was committed.
// Wait is told how many tasks were done before.
func (u *user) killOnce(args []string, wait func(p *process, done int)) {
	u.t.Helper()
	done := map[string]bool{}
	for _, number := range u.inJournal(`SELECT number FROM tasks WHERE state = 'done'`) {
		done[number] = true
	}
	u.write("started", "")
	p := u.start(args...)
	wait(p, len(done))
	p.kill()
	for number := range strings.FieldsSeq(u.read("started")) {
		if done[number] {
			u.t.Fatalf("task %s ran again after its success was committed", number)
		}
	}
}

// killAndFinish kills a run several times, each after a few of its tasks have started. It then lets the run finish.
func (u *user) killAndFinish(args []string, tasks int, random *rand.Rand) {
	u.t.Helper()
	const kills = 4
	for range kills {
		u.killOnce(args, func(_ *process, done int) {
			u.awaitLines("started", min(1+random.IntN(tasks/kills), tasks-done))
			sleepUpTo(random, 20*time.Millisecond)
		})
	}
	u.run(0, args...)
	u.wantNothingStaged()
	if kept, _ := os.ReadDir(u.path(".sluice/kept")); len(kept) > 0 {
		u.t.Errorf("%v were taken for outputs", kept)
	}
}

// sleepUpTo chooses the moment of a fault. No check depends on how long it takes.
func sleepUpTo(random *rand.Rand, limit time.Duration) {
	time.Sleep(time.Duration(random.Int64N(int64(limit))))
}

// forEachSeed runs a test once, or as many times as soakRounds under `make soak`.
func forEachSeed(t *testing.T, soakRounds int, test func(*testing.T, *rand.Rand)) {
	for seed := range testbed.Rounds(1, soakRounds) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { test(t, rand.New(rand.NewPCG(uint64(seed), 1))) })
	}
}

// harm changes a byte of a file, cuts it short or removes it.
func harm(t *testing.T, path string, random *rand.Rand) {
	t.Helper()
	content, err := os.ReadFile(path)
	if err != nil || len(content) == 0 {
		return
	}
	_ = os.Chmod(path, 0o644)
	switch at := random.IntN(len(content)); random.IntN(3) {
	case 0:
		content[at]++
		err = os.WriteFile(path, content, 0o644)
	case 1:
		err = os.Truncate(path, int64(at))
	default:
		err = os.Remove(path)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestRunIsKilledAtRandomMoments(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	kills := testbed.Rounds(8, 200)
	files := 12 * kills
	server := testbed.Nginx(t)
	generateInto(t, server.Dir, dataset.Spec{Files: files, Size: 300e3, Spread: 0.8, Seed: 2})
	atRate := func(rate string) []string {
		return []string{
			"run", server.URL, "--budget", "6MB", "--jobs", "3", "--max-rate", rate, "--stdout", "out/{/}",
			"--shell", noteStart + `cmp {} '` + server.Dir + `'/{/} 2>&1; sleep 0.05; echo {/}`,
		}
	}
	u := newUser(t)
	u.watchBudget(6e6)
	random := rand.New(rand.NewPCG(1, 1))
	for range kills {
		u.killOnce(atRate("3MB"), func(p *process, _ int) {
			if random.IntN(4) > 0 { // Otherwise it dies while it is starting.
				p.awaitSaying("done already")
				sleepUpTo(random, 1500*time.Millisecond)
			}
			sleepUpTo(random, 60*time.Millisecond)
		})
		for _, path := range u.staged() {
			if random.IntN(4) == 0 {
				harm(t, path, random)
			}
		}
	}
	u.run(0, atRate("1GB")...)
	outputs, _ := os.ReadDir(u.path("out"))
	for _, output := range outputs {
		u.holds("out/"+output.Name(), []byte(output.Name()+"\n"))
	}
	if len(outputs) != files {
		t.Errorf("there are %d outputs of %d", len(outputs), files)
	}
	u.wantNothingStaged()
}

func TestStreamingIsKilledAndCarriesOn(t *testing.T) {
	testbed.Slow(t)
	needStreaming(t)
	const files, size = 12, 4e6
	server := testbed.Nginx(t)
	for i := range files {
		server.Write(t, fmt.Sprint(i), seeded(byte(i), size))
	}
	// A task announces itself in the middle of its file, so that the kills fall there.
	args := []string{
		"run", server.URL, "--stream", "--budget", "3MB", "--jobs", "2", "--stdout", "out/{/}",
		"--shell", `{ head -c 1000000; ` + noteStart + `cat; } < {} | cmp - '` + server.Dir + `'/{/} && echo {/}`,
	}
	forEachSeed(t, 40, func(t *testing.T, random *rand.Rand) {
		u := newUser(t)
		u.watchBudget(3e6)
		u.killAndFinish(args, files, random)
		wantNamesOnce(t, "the outputs", files, u.readFolder("out"))
	})
}

func TestUnpackingIsKilledAndCarriesOn(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	server := testbed.Nginx(t)
	want := testbed.Server{Dir: t.TempDir()}
	var paths []string
	for _, archive := range []string{"a.tar", "b.tar.zst", "c.zip"} {
		var members []testbed.Member
		for i := range 6 {
			// Some members are held in memory by a pass, and some go straight to disk.
			content := make([]byte, []int{1e3, 3e6, 5e6}[i%3])
			path := fmt.Sprint(archive, "/", i)
			copy(content, path)
			members = append(members, testbed.Member{Name: fmt.Sprint(i), Content: content})
			paths = append(paths, path)
			want.Write(t, path, content)
		}
		server.Write(t, archive, testbed.Pack(t, archive, members...))
	}
	args := []string{
		"run", server.URL, "--unpack", "--budget", "12MB", "--jobs", "2", "--stdout", "out/{path}",
		"--shell", noteStart + `cmp {} '` + want.Dir + `'/{path} && echo {path}`,
	}
	forEachSeed(t, 40, func(t *testing.T, random *rand.Rand) {
		u := newUser(t)
		u.watchBudget(12e6)
		u.killAndFinish(args, len(paths), random)
		for _, path := range paths {
			u.holds("out/"+path, []byte(path+"\n"))
		}
	})
}

// serveTape serves files that each hold a line with their name, and that take a moment to recall. All but a fifth are on tape.
func serveTape(t *testing.T, files int) (url string, library *tape.Library) {
	t.Helper()
	random := rand.New(rand.NewPCG(3, 3))
	library = &tape.Library{Dir: t.TempDir()}
	library.Delay = func(string) time.Duration { return time.Duration(random.IntN(800)) * time.Millisecond }
	for i := range files {
		name := fmt.Sprintf("f%03d", i)
		if err := library.Add(name, []byte(name+"\n"), i%5 != 0); err != nil {
			t.Fatal(err)
		}
	}
	server := httptest.NewServer(library.WLCG("", tape.StaySilent))
	t.Cleanup(server.Close)
	return "dav://" + server.Listener.Addr().String() + "/", library
}

func TestRecallingIsKilledAndCarriesOn(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	forEachSeed(t, 40, func(t *testing.T, random *rand.Rand) {
		const files = 40
		url, library := serveTape(t, files)
		u := newUser(t)
		args := []string{"run", url, "--budget", "64kB", "--jobs", "2", "--stdout", "out/{/}", "--shell", noteStart + "cat {}"}
		// A kill may fall between a request and its commit. Nobody then knows its ID, and it is left to expire.
		var committed []string
		for kill := range 5 {
			u.killOnce(args, func(p *process, done int) {
				if kill == 0 {
					p.awaitSaying("done already")
					testbed.Await(t, "a request is committed", func() bool { return len(u.inJournal(`SELECT 1 FROM recalls`)) > 0 })
					return
				}
				u.awaitLines("started", min(1+random.IntN(8), files-done))
				sleepUpTo(random, 300*time.Millisecond)
			})
			committed = append(committed, u.inJournal(`SELECT DISTINCT request FROM recalls`)...)
		}
		u.run(0, args...)
		wantNamesOnce(t, "the outputs", files, u.readFolder("out"))
		for _, request := range slices.Compact(committed) {
			if held := library.Unreleased(request); len(held) > 0 {
				t.Errorf("%s still holds %q", request, held)
			}
		}
	})
}

func TestAKillBetweenAReleaseAndItsCommitCostsOnlyAnotherRecall(t *testing.T) {
	t.Parallel()
	const files = 2 // One is on tape.
	url, library := serveTape(t, files)
	u := newUser(t)
	args := []string{"run", url, "--jobs", fmt.Sprint(files), "--shell", "cat {}; " + untilReleased}
	p := u.start(args...)
	u.awaitLines("started", files)
	testbed.Await(t, "all are released", func() bool { return library.Counts().Held == 0 })
	p.kill()
	// The journal is put back to how it was just before the release, and the copies are lost.
	u.alterJournal(`INSERT OR IGNORE INTO recalls (file, request, dataset, owner, url, asked)
		SELECT id, 'request-1', dataset, '', '` + url + `' || path, unixepoch() * 1000 FROM files WHERE path = 'f001'`)
	if rows := u.inJournal(`SELECT request FROM recalls`); len(rows) != 1 {
		t.Fatalf("the journal has the recalls %q", rows)
	}
	for _, path := range u.staged() {
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
	}
	u.write("go", "")
	wantNamesOnce(t, "the output", files, u.run(0, args...).stdout.String())
	if held := library.Counts().Held; held > 0 {
		t.Errorf("%d files are still held", held)
	}
}

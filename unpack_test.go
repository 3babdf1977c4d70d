package sluice_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// membersOfSizes makes members named "d/0000.dat" and so on. The first 20 kB of each are random, and the rest are zeros.
func membersOfSizes(sizes ...int) []testbed.Member {
	members := make([]testbed.Member, len(sizes))
	random := rand.NewChaCha8([32]byte{})
	for i, size := range sizes {
		members[i] = testbed.Member{Name: fmt.Sprintf("d/%04d.dat", i), Content: make([]byte, size)}
		_, _ = random.Read(members[i].Content[:min(size, 20e3)])
	}
	return members
}

func sameSizes(count, size int) []int { return slices.Repeat([]int{size}, count) }

// An unpacking runs one request again and again, each time on a site that is opened anew, as `sluice run` does.
type unpacking struct {
	t       *testing.T
	options sluice.Options
	request sluice.Request
	// contents has what each member should hold, by its path.
	contents map[string][]byte

	// These describe the last run.
	mu       sync.Mutex
	seen     map[string]int
	received model.Bytes
	causes   string
}

func newUnpacking(t *testing.T, budget model.Bytes, sources ...string) *unpacking {
	u := &unpacking{t: t, options: sluice.Options{Dir: t.TempDir(), Budget: budget}, contents: map[string][]byte{}}
	u.request.Dataset.Sources = sources
	u.request.Dataset.Unpack = true
	u.request.Job = sluice.Job{Name: "unpack", KeepGoing: true}
	return u
}

func (u *unpacking) pack(name string, members ...testbed.Member) []byte {
	for _, m := range members {
		u.contents[path.Join(name, m.Name)] = m.Content
	}
	return testbed.Pack(u.t, name, members...)
}

// run stops once that many files have been seen, unless that is zero.
func (u *unpacking) run(stopAfter int) error {
	u.t.Helper()
	site := openSite(u.t, u.options)
	u.seen, u.received, u.causes = map[string]int{}, 0, ""
	ctx, stop := context.WithCancel(u.t.Context())
	defer stop()
	var run *sluice.Run
	u.request.Started = func(r *sluice.Run) { run = r }
	_, err := site.Each(ctx, u.request, func(_ context.Context, task sluice.Task) error {
		u.mu.Lock()
		defer u.mu.Unlock()
		if stopAfter > 0 && len(u.seen) >= stopAfter {
			stop()
			return context.Canceled
		}
		for i, f := range task.Files {
			if content, err := os.ReadFile(task.Paths[i]); err != nil || !bytes.Equal(content, u.contents[f.Path]) {
				u.t.Errorf("%s has %d bytes that are not its own: %v", f.Path, len(content), err)
			}
			u.seen[f.Path]++
		}
		return nil
	})
	u.noteEnd(site, run)
	return err
}

func (u *unpacking) noteEnd(site *sluice.Site, run *sluice.Run) {
	u.t.Helper()
	if run != nil {
		for task, err := range run.Tasks(u.t.Context(), model.TaskFailed) {
			if err != nil {
				u.t.Fatal(err)
			}
			u.causes += task.Cause + "\n"
		}
	}
	status := site.Status()
	for _, host := range status.Hosts {
		u.received += host.Received
	}
	if err := site.Close(); err != nil || status.Peak > status.Budget {
		u.t.Errorf("the peak was %v of %v: %v", status.Peak, status.Budget, err)
	}
}

// runAll checks that a run succeeds, gives each member that many times, and leaves nothing staged.
func (u *unpacking) runAll(times int) {
	u.t.Helper()
	if err := u.run(0); err != nil {
		u.t.Fatal(err, u.causes)
	}
	for name := range u.contents {
		if u.seen[name] != times {
			u.t.Fatalf("%s was seen %d times, want %d", name, u.seen[name], times)
		}
	}
	if left := stagedFiles(u.t, u.options.Dir); len(left) > 0 {
		u.t.Errorf("still staged: %q", left)
	}
}

func (u *unpacking) checkReceived(most float64, of int) {
	u.t.Helper()
	if float64(u.received) > most*float64(of) {
		u.t.Errorf("%d bytes were received, which is more than %v times %d", u.received, most, of)
	}
}

func TestEveryKindOfArchiveOnEveryKindOfServer(t *testing.T) {
	t.Parallel()
	type server struct {
		url   string
		write func(testing.TB, string, []byte)
	}
	of := func(s testbed.Server) server { return server{s.URL, s.Write} }
	for name, start := range map[string]func(*testing.T) server{
		"local":               func(t *testing.T) server { dir := t.TempDir(); return of(testbed.Server{URL: dir + "/", Dir: dir}) },
		"http":                func(t *testing.T) server { return of(testbed.Nginx(t)) },
		"http with no ranges": func(t *testing.T) server { return of(testbed.Nginx(t, "max_ranges 0;")) },
		"http with no sizes":  func(t *testing.T) server { return of(testbed.Nginx(t, "ssi on; ssi_types *;")) },
		"ftp":                 func(t *testing.T) server { return of(testbed.Vsftpd(t, testbed.VsftpdOptions{}).Server) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := start(t)
			u := newUnpacking(t, 8e6)
			for _, name := range []string{"a.zip", "b.tar", "c.tar.gz", "d.tar.zst", "e.tar.bz2", "f.tar.xz"} {
				members := membersOfSizes(0, 1, 30e3, 700, 700)
				if name == "b.tar" { // A pass does not hold this one in memory.
					members = membersOfSizes(0, 1, 4200e3, 700, 700)
				}
				s.write(t, name, u.pack(name, members...))
				u.request.Dataset.Sources = append(u.request.Dataset.Sources, s.url+name)
			}
			u.contents["plain.txt"] = []byte("no archive")
			s.write(t, "plain.txt", u.contents["plain.txt"])
			u.request.Dataset.Sources = append(u.request.Dataset.Sources, s.url+"plain.txt")
			// The second epoch has to read the tars again.
			u.request.Job.Epochs = 2
			u.runAll(2)
			u.runAll(0)
		})
	}
}

func TestOnlyTheWantedMembersOfAZipAreFetched(t *testing.T) {
	t.Parallel()
	log := filepath.Join(testbed.PublicDir(t), "log")
	server := testbed.Nginx(t, "access_log "+log+";")
	u := newUnpacking(t, 10e6, server.URL+"a.zip")
	server.Write(t, "a.zip", u.pack("a.zip", membersOfSizes(sameSizes(400, 20e3)...)...))

	u.request.Dataset.Include = []string{"*7.dat"}
	if err := u.run(0); err != nil || len(u.seen) != 40 {
		t.Fatalf("%d members were seen: %v", len(u.seen), err)
	}
	u.checkReceived(1.15, 40*20e3)

	testbed.WriteFile(t, log, nil, 0o666)
	u.request.Dataset.Include = []string{"/a.zip/d/01*"}
	u.request.Job.Batch, u.request.Fresh = 100, true
	if err := u.run(0); err != nil || len(u.seen) != 100 {
		t.Fatalf("%d members were seen: %v", len(u.seen), err)
	}
	if text, _ := os.ReadFile(log); bytes.Count(text, []byte("\n")) > 30 {
		t.Errorf("100 neighbours took these requests:\n%s", text)
	}
}

// largeTar is more than a pass holds in memory, and has members that it does not hold at all.
func largeTar() []testbed.Member {
	return membersOfSizes(slices.Concat(sameSizes(70, 500e3), sameSizes(2, 4500e3), sameSizes(20, 10e3))...)
}

func TestATarIsReadOnceThoughTheBudgetHoldsLittleOfIt(t *testing.T) {
	t.Parallel()
	server := testbed.Nginx(t)
	members := largeTar()
	packed := testbed.Pack(t, "a.tar", members...)
	server.Write(t, "a.tar", packed)
	for name, grouping := range map[string]model.Grouping{
		"alone":   {},
		"batches": {Batch: 3},
		"groups":  {Group: `d/\d(\d\d)\d`},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUnpacking(t, 15e6, server.URL)
			for _, m := range members {
				u.contents["a.tar/"+m.Name] = m.Content
			}
			if grouping.Grouped() {
				// These groups are known only at the listing's end, so all of it must wait in the budget.
				u.options.Budget = 100e6
			}
			u.request.Job.Grouping = grouping
			u.runAll(1)
			u.checkReceived(1.01, len(packed)+1000)
		})
	}
}

func TestAResumedPassRunsNoDoneMemberAgain(t *testing.T) {
	t.Parallel()
	server := testbed.Nginx(t)
	for name, batch := range map[string]int{"a.tar": 0, "b.tar.zst": 3} {
		t.Run(name, func(t *testing.T) {
			u := newUnpacking(t, 15e6, server.URL+name)
			u.request.Job.Batch, u.request.Job.Slots = batch, 1
			packed := u.pack(name, largeTar()...)
			server.Write(t, name, packed)
			left := maps.Clone(u.contents)
			for _, stopAfter := range []int{60, 12, 0} {
				if err := u.run(stopAfter); stopAfter == 0 && err != nil {
					t.Fatal(err, u.causes)
				}
				for member := range u.seen {
					if left[member] == nil {
						t.Errorf("%s was run again", member)
					}
					delete(left, member)
				}
			}
			if len(left) > 0 {
				t.Errorf("%d members were never run", len(left))
			}
			u.runAll(0)
			u.checkReceived(1, 20e3) // A finished archive is not read again.
		})
	}
}

func TestOnlyChangedMembersOfANewArchiveAreRunAgain(t *testing.T) {
	t.Parallel()
	for name, wantLarge := range map[string]int{"a.zip": 0, "a.tar": 1} {
		dir := t.TempDir()
		u := newUnpacking(t, 10e6, dir)
		members := membersOfSizes(10, 10, 5e6)
		writeFile(t, filepath.Join(dir, name), string(u.pack(name, members...)))
		u.runAll(1)
		// The member keeps its size and its time.
		members[1].Content = []byte("0123456789")
		writeFile(t, filepath.Join(dir, name), string(u.pack(name, members...)))
		err := u.run(0)
		if err != nil || u.seen[name+"/d/0000.dat"] != 0 || u.seen[name+"/d/0001.dat"] != 1 || u.seen[name+"/d/0002.dat"] != wantLarge {
			t.Errorf("the second run saw %v: %v", u.seen, err)
		}
	}
}

func TestTroubleStaysWithItsMemberOrArchive(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	u := newUnpacking(t, 8e6, dir)
	write := func(name string, packed []byte) { writeFile(t, filepath.Join(dir, name), string(packed)) }
	for _, name := range []string{"cut.tar", "cut.tar.gz", "cut.tar.xz", "cut.zip"} {
		packed := u.pack(name, membersOfSizes(20e3, 20e3, 20e3)...)
		write(name, packed[:len(packed)-10e3])
	}
	write("huge.tar.zst", u.pack("huge.tar.zst", membersOfSizes(10, 9e6, 10)...))
	damaged := u.pack("damaged.zip", membersOfSizes(20e3, 20e3, 20e3)...)
	damaged[30e3]++
	write("damaged.zip", damaged)
	write("other.7z", nil)

	if err := u.run(0); err == nil {
		t.Error("the run succeeded")
	}
	for _, name := range []string{
		"cut.tar/d/0001.dat", "cut.tar.gz/d/0001.dat", "cut.tar.xz/d/0001.dat",
		"huge.tar.zst/d/0000.dat", "huge.tar.zst/d/0002.dat", "damaged.zip/d/0000.dat", "damaged.zip/d/0002.dat",
	} {
		if u.seen[name] != 1 {
			t.Errorf("%s was not run", name)
		}
	}
	for _, want := range []string{
		"cut.tar: the archive is truncated", "cut.tar.gz: the archive is truncated", "cut.tar.xz: the archive is truncated",
		"cut.zip: it has no zip index", "the budget is 8.0 MB", "damaged.zip/d/0001.dat: its checksum", `"other.7z" cannot be unpacked`,
	} {
		if !strings.Contains(u.causes, want) {
			t.Errorf("no failure says %q:\n%s", want, u.causes)
		}
	}
}

func TestAWrongDigestOfATarFailsTheRunAndItsLargeMembersAreRunAgain(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	u := newUnpacking(t, 10e6, dir)
	writeFile(t, filepath.Join(dir, "a.tar"), string(u.pack("a.tar", membersOfSizes(10, 5e6)...)))
	u.request.Dataset.Checksums = filepath.Join(t.TempDir(), "sums")
	writeFile(t, u.request.Dataset.Checksums, strings.Repeat("0", 32)+"  a.tar\n")
	if err := u.run(0); err == nil || !strings.Contains(u.causes, "digest") {
		t.Errorf("the run ended in %v: %s", err, u.causes)
	}
	u.request.Dataset.Checksums = ""
	if err := u.run(0); err != nil || u.seen["a.tar/d/0001.dat"] != 1 {
		t.Errorf("the second run saw %v: %v", u.seen, err)
	}
}

func TestMembersHaveSidecars(t *testing.T) {
	t.Parallel()
	members := []testbed.Member{{Name: "x.json", Content: []byte("1")}, {Name: "y.jpg"}, {Name: "x.jpg"}, {Name: "y.json"}}
	dir := t.TempDir()
	u := newUnpacking(t, 1e6, dir)
	for _, name := range []string{"a.zip", "b.tar.gz"} {
		writeFile(t, filepath.Join(dir, name), string(u.pack(name, members...)))
	}
	u.request.Dataset.Sidecar = []string{".json"}
	u.request.Dataset.Include = []string{"*.jpg"}
	u.runAll(1)
}

func TestASourceIsKnownForAnArchiveByItsContent(t *testing.T) {
	t.Parallel()
	member := testbed.Member{Name: "x", Content: []byte("1")}
	for _, kind := range []string{"a.zip", "a.tar.gz"} {
		source := testbed.WriteFile(t, filepath.Join(t.TempDir(), "download"), testbed.Pack(t, kind, member), 0o644)
		u := newUnpacking(t, 1e6, source)
		u.contents["download/x"] = member.Content
		u.runAll(1)
	}
}

func TestAListMayNameSingleMembers(t *testing.T) {
	t.Parallel()
	server := testbed.Nginx(t)
	u := newUnpacking(t, 10e6)
	list := ""
	for _, name := range []string{"a.zip", "b.tar", "c.tar.gz"} {
		members := append(membersOfSizes(10, 5e6, 10), testbed.Member{Name: "in ner.zip", Content: []byte("a member")})
		server.Write(t, name, u.pack(name, members...))
		list += server.URL + name + "/d/0001.dat\n" + server.URL + name + "/in%20ner.zip\n"
	}
	u.request.Dataset.Lists = []string{filepath.Join(t.TempDir(), "list")}
	writeFile(t, u.request.Dataset.Lists[0], list+server.URL+"a.zip/other\n")
	if err := u.run(0); err == nil || len(u.seen) != 6 || !strings.Contains(u.causes, "a.zip/other: the archive has no such member") {
		t.Errorf("the run saw %v, and ended in %v: %s", u.seen, err, u.causes)
	}
}

func TestAFollowedDirectoryGivesTheMembersOfEachNewArchive(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	u := newUnpacking(t, 10e6, dir)
	u.request.Dataset.Follow, u.request.Dataset.Settle = true, model.Duration(time.Millisecond)
	var seen []string
	writeFile(t, filepath.Join(dir, "a.zip"), string(u.pack("a.zip", membersOfSizes(1)...)))
	for task, err := range openSite(t, u.options).Files(t.Context(), u.request) {
		if err != nil {
			t.Fatal(err)
		}
		if seen = append(seen, task.Files[0].Path); len(seen) == 2 {
			break
		}
		// A temporary name keeps the archive from being read while it is written.
		writeFile(t, filepath.Join(dir, ".new"), string(u.pack("b.tar", membersOfSizes(1)...)))
		if err := os.Rename(filepath.Join(dir, ".new"), filepath.Join(dir, "b.tar")); err != nil {
			t.Fatal(err)
		}
	}
	if !slices.Equal(seen, []string{"a.zip/d/0000.dat", "b.tar/d/0000.dat"}) {
		t.Errorf("the loop saw %q", seen)
	}
}

func TestADryRunListsMembersWithoutWaitingForAJob(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	u := newUnpacking(t, 1e6, dir)
	writeFile(t, filepath.Join(dir, "a.tar"), string(u.pack("a.tar", largeTar()...)))
	u.request.Job.Command = []string{"cat", "{path}"}
	plan, err := sluice.DryRun(t.Context(), u.options, u.request)
	if err != nil || plan.Files != 92 || plan.TooLarge != 2 || len(plan.Unreachable) > 0 ||
		!strings.Contains(plan.Commands[0], "a.tar/d/0000.dat") {
		t.Errorf("the plan is %+v: %v", plan, err)
	}
}

func TestRandomArchivesJobsAndInterruptions(t *testing.T) {
	t.Parallel()
	for seed := range uint64(testbed.Rounds(2, 80)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, dir := rand.New(rand.NewPCG(seed, 1)), t.TempDir()
			u := newUnpacking(t, model.Bytes(20e6+random.IntN(30e6)), dir)
			for i := range 1 + random.IntN(3) {
				sizes := make([]int, 5+random.IntN(20))
				for j := range sizes {
					sizes[j] = []int{0, 100, 100e3, 3e6, 3e6, 4500e3}[random.IntN(6)]
				}
				name := fmt.Sprint(i, []string{".zip", ".tar", ".tar.zst", ".tar.zst"}[random.IntN(4)])
				writeFile(t, filepath.Join(dir, name), string(u.pack(name, membersOfSizes(sizes...)...)))
			}
			u.request.Job.Grouping = []model.Grouping{
				{}, {Batch: 4}, {Shuffle: new(int64(1))}, {Group: `d/(\d+)`}, {Window: "2:2"},
			}[random.IntN(5)]
			done := map[string]int{}
			for _, stopAfter := range []int{1 + random.IntN(10), 1 + random.IntN(10), 0} {
				if err := u.run(stopAfter); err != nil && (stopAfter == 0 || !errors.Is(err, context.Canceled)) {
					t.Fatal(err, u.causes)
				}
				maps.Copy(done, u.seen)
			}
			if left := stagedFiles(t, u.options.Dir); len(done) != len(u.contents) || len(left) > 0 {
				t.Errorf("%d of %d members were run, and %q are still staged", len(done), len(u.contents), left)
			}
		})
	}
}

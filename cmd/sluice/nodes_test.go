package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// namedFiles serves files that each begin with a line that has their name.
func namedFiles(t *testing.T, count, size int) testbed.Server {
	web := testbed.Nginx(t)
	for i := range count {
		name := fmt.Sprintf("f%03d", i)
		web.Write(t, name, []byte(name+"\n"+strings.Repeat("x", size)))
	}
	return web
}

func wantNamesOnce(t *testing.T, what string, count int, text string) {
	t.Helper()
	names := slices.Sorted(strings.FieldsSeq(text))
	if distinct := slices.Compact(slices.Clone(names)); len(names) != count || len(distinct) != count {
		t.Errorf("%s: %q, want %d names once each", what, names, count)
	}
}

// readFolder returns what the files of a folder hold, hidden ones included, one after another.
func (u *user) readFolder(name string) (text string) {
	entries, _ := os.ReadDir(u.path(name))
	for _, entry := range entries {
		text += u.read(filepath.Join(name, entry.Name()))
	}
	return text
}

func awaitEmpty(t *testing.T, dir string) {
	t.Helper()
	testbed.Await(t, dir+" is empty", func() bool {
		entries, err := os.ReadDir(dir)
		return err == nil && len(entries) == 0
	})
}

var invitation = regexp.MustCompile(`on each node, start: sluice (.*)\n`)

// workerArgs returns the command that a run has printed for its nodes.
func (p *process) workerArgs() []string {
	p.t.Helper()
	testbed.Await(p.t, "the run invites workers", func() bool { return invitation.MatchString(p.stderr.String()) })
	return strings.Fields(invitation.FindStringSubmatch(p.stderr.String())[1])
}

func TestNodesAndTheirSiteAreKilledAtRandom(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	kills := testbed.Rounds(4, 40)
	files := 12 * kills
	t.Run("fetching", func(t *testing.T) {
		t.Parallel()
		killNodesAndSite(t, kills, files, namedFiles(t, files, 50_000).URL)
	})
	t.Run("streaming", func(t *testing.T) {
		needStreaming(t)
		killNodesAndSite(t, kills, files, namedFiles(t, files, 200_000).URL, "--stream")
	})
	t.Run("given members by the site", func(t *testing.T) {
		t.Parallel()
		var members []testbed.Member
		for i := range files {
			name := fmt.Sprintf("f%03d", i)
			members = append(members, testbed.Member{Name: name, Content: append([]byte(name+"\n"), seeded(byte(i), 20_000)...)})
		}
		web := testbed.Nginx(t)
		web.Write(t, "a.tar.gz", testbed.Pack(t, "a.tar.gz", members[:files/2]...))
		web.Write(t, "b.zip", testbed.Pack(t, "b.zip", members[files/2:]...))
		killNodesAndSite(t, kills, files, web.URL, "--unpack", "--budget", "500kB")
	})
}

// killNodesAndSite runs a job on two nodes, and kills those and the site. Each file must begin with its name.
func killNodesAndSite(t *testing.T, kills, files int, source ...string) {
	const slots = 2
	u := newUser(t)
	nodeDir := t.TempDir()
	args := []string{
		"run", "--listen", "127.0.0.1:0", "--node-dir", nodeDir, "--node-budget", "1MB",
		"--jobs", fmt.Sprint(slots), "--output", "out/{/}",
		"--shell", `echo {/} >>starts; until [ "$(wc -l <starts)" -le "$(cat allowed)" ]; do sleep 0.02; done; head -n 1 {} >{output}`,
	}
	args = append(args, source...)
	// Tasks are let through a few at a time, so that the run cannot end before the last kill.
	allow := func(starts int) {
		u.write("allowed.new", fmt.Sprint(starts))
		if err := os.Rename(u.path("allowed.new"), u.path("allowed")); err != nil {
			t.Fatal(err)
		}
	}
	allow(0)
	site := u.start(args...)
	workerArgs := site.workerArgs()
	// A node makes its folder once it has reached the site. Only from then on does it outlast a kill of the site.
	folders := map[string]bool{}
	startNode := func() *process {
		known := len(folders)
		node := u.start(workerArgs...)
		testbed.Await(t, "a new node has its folder", func() bool {
			entries, _ := os.ReadDir(nodeDir)
			for _, entry := range entries {
				if entry.IsDir() { // A file is there for a moment, while a node tries the disk.
					folders[entry.Name()] = true
				}
			}
			return len(folders) > known
		})
		return node
	}
	nodes := []*process{startNode(), startNode()}
	random := rand.New(rand.NewPCG(19, 0))
	started := func() int { return strings.Count(u.read("starts"), "\n") }
	for kill := range kills {
		before := started()
		allow(before + 2*slots + 2)
		u.awaitLines("starts", before+1+random.IntN(3))
		// A site waits half a minute for a node that has died while it was away. Only the soak has time for that order.
		if kill < 2 || kill >= 4 && random.IntN(2) == 0 {
			victim := random.IntN(len(nodes))
			nodes[victim].signal(syscall.SIGKILL)
			nodes[victim].wait(-1)
			nodes[victim] = startNode()
		} else {
			site.signal(syscall.SIGKILL)
			site.wait(-1)
			site = u.start(args...)
			site.workerArgs()
		}
	}
	allow(1_000_000)
	site.wait(0)
	wantNamesOnce(t, "the outputs", files, u.readFolder("out"))
	// A killed node costs its running tasks, and a killed site those that were just finishing.
	if most := files + kills*2*slots; started() > most {
		t.Errorf("%d tasks were started %d times", files, started())
	}
	for _, node := range nodes {
		node.signal(syscall.SIGTERM)
	}
	awaitEmpty(t, nodeDir)
}

func TestTheSummaryCountsWhatNodesHaveFetchedInThisRun(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	args := []string{"run", namedFiles(t, 5, 1995).URL, "--listen", "127.0.0.1:0", "--node-dir", t.TempDir(), "--shell", ": {}"}
	for _, step := range []struct{ first, want string }{{"2", "fetched 4.0 kB"}, {"5", "fetched 6.0 kB"}} {
		site := u.start(append(args, "--first", step.first)...)
		u.run(0, site.workerArgs()...)
		site.wait(0).says(step.want).hides("peak disk")
	}
}

func TestThreeSlurmNodesWithDisksOfTheirOwn(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	const files = 30
	cluster := testbed.Slurm(t, testbed.ClusterOptions{CPUs: 1, Disks: []model.Bytes{8 << 20, 8 << 20, 8 << 20}})
	u := newClusterUser(t, cluster)
	u.env = append(u.env, "LOCAL="+cluster.LocalDir, "BEARER_TOKEN=s3cret-t0ken")
	web := namedFiles(t, files, 1_000_000)
	run := func(name string, pilots int, script string) []string {
		return u.on("run", web.URL, "--name", name, "--pilots", fmt.Sprint(pilots), "--budget", "1MB",
			"--node-dir", "$LOCAL", "--node-budget", "4MB", "--stdout", name+"/{/}", "--shell", script)
	}

	// The files are larger than all three disks together, and the site is killed while every node is at work.
	args := run("all", 3, `echo {/} >>starts; echo $SLURMD_NODENAME$BEARER_TOKEN >>nodes; until [ -e go ]; do sleep 0.1; done; head -n 1 {}`)
	site := u.start(args...)
	u.awaitStarts(3)
	testbed.Await(t, "status shows the nodes", func() bool {
		return strings.Count(u.run(0, "status", "--dir", ".sluice").stdout.String(), "1 of 1") == 3
	})
	site.signal(syscall.SIGKILL)
	site.wait(-1)
	u.write("go", "")
	u.run(0, args...)
	wantNamesOnce(t, "the outputs", files, u.readFolder("all"))
	wantNamesOnce(t, "the starts", files, u.read("starts"))
	if got := slices.Compact(slices.Sorted(strings.FieldsSeq(u.read("nodes")))); !slices.Equal(got, []string{"n1", "n2", "n3"}) {
		t.Errorf("the tasks ran on %q", got)
	}
	u.wantNoJobs()
	for _, disk := range cluster.Disks {
		awaitEmpty(t, disk)
	}

	// The first node, which Slurm prefers, now has a full disk.
	if err := os.WriteFile(filepath.Join(cluster.Disks[0], "stranger"), make([]byte, 9<<20), 0o600); err == nil {
		t.Fatal("the disk is not full")
	}
	u.run(0, run("full", 1, `head -n 1 {}`)...).says("n1", "is full")
	wantNamesOnce(t, "the outputs", files, u.readFolder("full"))
}

func TestHTCondorNodesThatShareNoDirectory(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	const files = 8
	u := newClusterUser(t, testbed.HTCondor(t, testbed.ClusterOptions{}))
	u.write("reduce", "#!/bin/sh\n[ ! -e not-code ] && head -n 1 \"$1\" >\"$2\" && echo \"$1\"\n")
	u.write("not-code", "")
	p := u.run(0, u.on("run", namedFiles(t, files, 100_000).URL, "--pilots", "2", "--transfer",
		"--node-dir", "$_CONDOR_SCRATCH_DIR", "--node-budget", "10MB", "--output", "out/{/}", "--", "./reduce", "{}", "{output}")...)
	wantNamesOnce(t, "the outputs", files, u.readFolder("out"))
	if inputs := p.stdout.String(); strings.Count(inputs, "/execute/") != files {
		t.Errorf("the inputs were not in HTCondor's scratch:\n%s", inputs)
	}
	u.wantNoJobs()
}

func TestFlagsForNodesThatCannotGoTogether(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("data/a", "")
	for flags, want := range map[string]string{
		"--fetch-on nodes":                             "--fetch-on takes site or workers",
		"--node-budget 1GB":                            "say where those are with --node-dir",
		"--on slurm --node-dir /tmp":                   "say how many with --pilots",
		"--on slurm --pilots 2 --fetch-on workers":     "name one with --node-dir",
		"--node-dir x --node-budget 1MB --scratch 2MB": "leaves nothing of the budget",
	} {
		u.run(exitWrong, slices.Concat([]string{"run", "data", "--listen", "127.0.0.1:0"}, strings.Fields(flags), []string{"--", "cat"})...).says(want)
	}
}

func TestTasksAndLimitsAreMeasuredAgainstTheBudgetOfANode(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.writeZeros("data/large", 3e6)
	dryRun := func(wantCode int, flags string) *process {
		args := "run data --dry-run --listen 127.0.0.1:0 --node-dir nodes " + flags + " -- cat"
		return u.run(wantCode, strings.Fields(args)...)
	}
	dryRun(0, "--budget 1MB --node-budget 10MB --upper 8MB")
	dryRun(0, "--budget 1MB --upper 8MB")
	dryRun(exitWrong, "--budget 10MB --node-budget 5MB --upper 8MB").says("above the budget (5.0 MB)")
	dryRun(exitFailed, "--budget 10MB --node-budget 1MB")
	dryRun(exitFailed, "--budget 1MB --node-budget 10MB --fetch-on site")
}

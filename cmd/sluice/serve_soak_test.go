package main

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/internal/pipefeed"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

const soakFiles, soakSize = 12, 20_000

// leaseAll checks every file that it leases, and returns the job's last state and how often it saw each.
func leaseAll(t *testing.T, c *client.Client, job string) (model.JobState, map[string]int) {
	seen := map[string]int{}
	request := api.LeaseRequest{TTL: model.Duration(2 * time.Second)}
	state, err := c.Work(t.Context(), job, request, func(_ context.Context, l api.Lease) api.Report {
		name := l.Task.Files[0].Path
		time.Sleep(10 * time.Millisecond)
		if text, err := os.ReadFile(l.Paths[0]); string(text) != strings.Repeat(name, soakSize/2) {
			// The file may be gone once the lease has ended, and the job may have been cancelled.
			if err == nil || c.Renew(t.Context(), job, l.ID) == nil {
				t.Errorf("%s was given a missing, wrong or partial %s: %v", job, name, err)
			}
			return api.Report{Result: api.Returned}
		}
		seen[name]++
		return api.Report{Result: api.Succeeded}
	})
	if err != nil {
		t.Errorf("the worker of %s: %v", job, err)
	}
	return state, seen
}

// awaitNoStrays waits until the site's directory holds nothing but its bookkeeping.
func (s *servedSite) awaitNoStrays() {
	s.t.Helper()
	var strays []string
	defer func() {
		if len(strays) > 0 {
			s.t.Logf("left behind: %q", strays)
		}
	}()
	testbed.Await(s.t, "the directory is clear", func() bool {
		strays = nil
		err := fs.WalkDir(os.DirFS(s.path(".sluice")), ".", func(name string, _ fs.DirEntry, err error) error {
			if strings.Contains(name, "/") {
				strays = append(strays, name)
			}
			return err
		})
		return err == nil && len(strays) == 0
	})
}

func TestTheDaemonIsKilledAtRandomMoments(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	const slots = 2
	s, source := serveSite(t, fmt.Sprintf("budget: 150kB\nslots: %d", slots)), apitest.Source(t, soakFiles, soakSize)
	random := rand.New(rand.NewPCG(1, 0))
	for round := range testbed.Rounds(5, 200) {
		name := fmt.Sprint("r", round)
		s.admin.NewDataset(name, source)
		s.admin.NewJob("leased", name, `"lease": true`)
		s.admin.NewJob("run", name, fmt.Sprintf(`"shell": "echo {/} >> %s.ran; cat {}", "stdout": "%[1]s/{/}"`, name))
		var working sync.WaitGroup
		worker := s.admin.Client
		working.Go(func() {
			if state, seen := leaseAll(t, worker, "leased"); state != model.JobDone || len(seen) != soakFiles {
				t.Errorf("%s: the leases ended as %s, having seen %v", name, state, seen)
			}
		})
		sleepUpTo(random, 250*time.Millisecond)
		s.kill()
		kills := 1
		if random.IntN(4) == 0 { // and again, while it recovers
			s.begin()
			sleepUpTo(random, 80*time.Millisecond)
			s.kill()
			kills++
		}
		s.restart()
		s.admin.AwaitEnd("run", model.JobDone)
		working.Wait()
		for i := range soakFiles {
			if file := fmt.Sprintf("%02d", i); s.read(name+"/"+file) != strings.Repeat(file, soakSize/2) {
				t.Fatalf("%s: the output of %s is wrong", name, file)
			}
		}
		if outputs, _ := filepath.Glob(s.path(name + "/*")); len(outputs) != soakFiles {
			t.Errorf("%s: the outputs are %q", name, outputs)
		}
		// A task's files are deleted only after its commit, so the budget bounds what a kill can repeat.
		if ran := strings.Count(s.read(name+".ran"), "\n"); ran > soakFiles+kills*150_000/soakSize {
			t.Errorf("%s: %d tasks ran", name, ran)
		}
		s.admin.Send(204, "DELETE /jobs/run", "")
		s.admin.Send(204, "DELETE /jobs/leased", "")
		s.admin.Send(204, "DELETE /datasets/"+name, "")
		s.awaitNoStrays()
	}
}

// Two accounts use the same names for different data, behind tokens that change in every round.
func TestAccountsStayApartAndAreCountedOnceAcrossKills(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	if err := confine.Probe().Check(); err != nil {
		t.Skip(err)
	}
	accepted := testbed.PublicDir(t)
	web := testbed.Nginx(t, fmt.Sprintf(`if (!-f "%s/$http_authorization") { return 401; }`, accepted))
	s := serveSite(t, "budget: 300kB\nslots: 2\n"+withCommands)
	authors := map[string]*apitest.Caller{}
	for _, account := range []string{"ann", "bob"} {
		authors[account] = s.grant(api.Author, account)
		for i := range soakFiles {
			web.Write(t, fmt.Sprint(account, "/", i), fmt.Appendf(nil, "%s %d\n%s", account, i, strings.Repeat("x", soakSize)))
		}
	}
	random := rand.New(rand.NewPCG(3, 0))
	for round := range testbed.Rounds(3, 150) {
		for account, c := range authors {
			token := fmt.Sprint(account, round)
			testbed.WriteFile(t, accepted+"/Bearer "+token, nil, 0o644)
			if _, err := c.PutCredential(t.Context(), api.CredentialRequest{Origin: web.URL, Token: token}); err != nil {
				t.Fatal(err)
			}
			_ = os.Remove(fmt.Sprint(accepted, "/Bearer ", account, round-1)) // The first round has no earlier token.
			c.NewDataset("d", web.URL+account+"/")
			c.NewJob("j", "d", `"shell": "sleep 0.02; head -n 1 {}", "stdout": "{/}"`)
		}
		sleepUpTo(random, 300*time.Millisecond)
		s.kill()
		s.restart()
		for account, c := range authors {
			c.AwaitEnd("j", model.JobDone)
			for i := range soakFiles {
				if got := c.Send(200, fmt.Sprint("GET /jobs/j/outputs/", i), ""); got != fmt.Sprintln(account, i) {
					t.Fatalf("round %d: output %d of %s is %q", round, i, account, got)
				}
			}
			usage, err := c.Usage(t.Context())
			if want := int64(round+1) * soakFiles; err != nil || len(usage) != 1 || usage[0].TasksDone != want {
				t.Fatalf("round %d: the usage of %s is %+v, %v; want %d tasks done", round, account, usage, err, want)
			}
			if err := c.DeleteOutputs(t.Context(), "j", ""); err != nil {
				t.Fatal(err)
			}
			c.Send(204, "DELETE /jobs/j", "")
			c.Send(204, "DELETE /datasets/d", "")
		}
	}
}

// A soakJob is one more kind of job for the daemon to run again and again. Dataset and job are the rest of their JSON.
type soakJob struct {
	caller       *apitest.Caller
	dataset, job string
	// worker, unless it is nil, has the arguments of a worker to start for the job.
	worker []string
}

// soakJobs returns a job for each kind of stock and of owner that this machine supports.
func (s *servedSite) soakJobs(t *testing.T, source string) []soakJob {
	from := func(source string) string { return fmt.Sprintf(`"sources": [%q]`, source) }
	web := testbed.Nginx(t)
	members := []testbed.Member{{Name: "a", Content: seeded(1, soakSize)}, {Name: "b", Content: seeded(2, soakSize)}}
	for _, archive := range []string{"x.zip", "x.tar.gz"} {
		web.Write(t, archive, testbed.Pack(t, archive, members...))
	}
	onTape, _ := serveTape(t, soakFiles)
	const count = `"command": ["wc", "-c"]`
	jobs := []soakJob{
		{caller: s.admin, dataset: from(web.URL) + `, "unpack": true`, job: count},
		{caller: s.admin, dataset: from(onTape), job: count},
		{caller: s.admin, dataset: from(source), job: count + fmt.Sprintf(`, "node_dir": %q`, t.TempDir()), worker: []string{"-j", "2"}},
	}
	if pipefeed.Supported {
		jobs = append(jobs, soakJob{caller: s.admin, dataset: from(source), job: count + `, "stream": true`})
	}
	if confine.Probe().Check() == nil {
		jobs = append(jobs, soakJob{caller: s.grant(api.Author, "ann"), dataset: from(source), job: count})
	}
	return jobs
}

// runAndRemove sees a job to its end, or one time in three cancels it, and then removes it.
func (s *servedSite) runAndRemove(t *testing.T, name string, j soakJob, random *rand.Rand) {
	c := j.caller
	c.Send(201, "POST /datasets", fmt.Sprintf(`{"name": %q, %s}`, name, j.dataset))
	c.NewJob(name, name, j.job)
	if j.worker != nil {
		defer s.start(append([]string{"worker", name}, j.worker...)...).kill()
	}
	if random.IntN(3) == 0 {
		sleepUpTo(random, 100*time.Millisecond)
		_, _ = c.Act(t.Context(), name, api.Cancel) // It may have ended.
		c.AwaitJob(name, "ends", func(job api.Job) bool { return job.State.Ended() })
	} else {
		c.AwaitEnd(name, model.JobDone)
	}
	c.Send(204, "DELETE /jobs/"+name, "")
	c.Send(204, "DELETE /datasets/"+name, "")
}

// churn is one round of a site's life, after which all that it made is removed.
func (s *servedSite) churn(t *testing.T, name, source string, random *rand.Rand) {
	c := s.admin
	c.NewDataset(name, source)
	jobs := map[string]string{
		name + "-leased": `"lease": true, "scratch": "4kB"`,
		name + "-run":    `"shell": "wc -c {} > {scratch}/n; [ {#} != 3 ]", "scratch": "4kB"`,
		name + "-held":   `"lease": true`,
	}
	for job, work := range jobs {
		c.NewJob(job, name, work)
	}
	worker := s.as(c.NewToken(api.Worker, name+"-leased"))
	defer worker.Close()
	watching, stopWatching := context.WithCancel(t.Context())
	var others sync.WaitGroup
	others.Go(func() { _, _ = c.Wait(watching, name+"-held") })
	others.Go(func() { leaseAll(t, worker.Client, name+"-leased") })
	c.TakeLease(name+"-held", time.Hour)
	sleepUpTo(random, 200*time.Millisecond)
	switch random.IntN(3) {
	case 0:
		_, _ = c.Act(t.Context(), name+"-leased", api.Cancel) // it may have ended
	case 1:
		c.AwaitEnd(name+"-run", model.JobFailed)
		c.Send(200, "POST /jobs/"+name+"-run/retry", "")
	case 2:
		c.Send(200, "PUT /datasets/"+name+"/limits", `{"upper": "60kB"}`)
		s.daemon.signal(syscall.SIGHUP)
	}
	stopWatching()
	others.Wait()
	for job := range jobs {
		_, _ = c.Act(t.Context(), job, api.Cancel) // as above
		c.Send(204, "DELETE /jobs/"+job, "")
	}
	c.Send(204, "DELETE /datasets/"+name, "")
}

func TestSoakTheDaemon(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	s, source := serveSite(t, "budget: 200kB\nretention: {events: 1s}\n"+withCommands), apitest.Source(t, soakFiles, soakSize)
	others := s.soakJobs(t, source)
	random, rounds := rand.New(rand.NewPCG(2, 0)), 0
	gauges := map[string]float64{}
	round := func() {
		s.churn(t, fmt.Sprint("r", rounds), source, random)
		s.runAndRemove(t, fmt.Sprint("other", rounds), others[rounds%len(others)], random)
		rounds++
		s.awaitNoStrays()
		time.Sleep(time.Duration(testbed.Rounds(50, 500)) * time.Millisecond)
		text := apitest.Exchange(t, "GET", s.url+"/metrics", "", "Authorization", "Bearer "+s.admin.Token).Body
		for _, gauge := range soakGauges.FindAllStringSubmatch(text, -1) {
			gauges[gauge[1]], _ = strconv.ParseFloat(gauge[2], 64)
		}
	}
	churnFor := func(soakMinutes int) {
		end := time.Now().Add(time.Duration(testbed.Rounds(0, soakMinutes)) * time.Minute)
		for minRounds := rounds + 5; time.Now().Before(end) || rounds < minRounds; {
			round()
		}
	}
	churnFor(11) // Some caches fill for ten minutes.
	early := maps.Clone(gauges)
	churnFor(9)
	// A passing peak comes down in some later round, and a leak never does.
	slack := map[string]float64{
		"go_goroutines":             25,
		"process_open_fds":          12,
		"go_memstats_next_gc_bytes": float64(testbed.Rounds(15e6, 2e6)),
	}
	defer func() { t.Logf("after %d rounds: %v, then %v", rounds, early, gauges) }()
	testbed.Await(t, "each gauge is back where it was", func() bool {
		round()
		maps.DeleteFunc(slack, func(gauge string, allowed float64) bool {
			return early[gauge] > 0 && gauges[gauge] <= early[gauge]+allowed
		})
		return len(slack) == 0
	})
	s.admin.Send(200, "GET /site", "", `"used":0`)
}

var soakGauges = regexp.MustCompile(`(?m)^(go_goroutines|process_open_fds|go_memstats_next_gc_bytes) (\S+)$`)

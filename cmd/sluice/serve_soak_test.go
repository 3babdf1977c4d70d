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
	moment := func(most int) { time.Sleep(time.Duration(random.IntN(most)) * time.Millisecond) }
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
		moment(250)
		s.kill()
		kills := 1
		if random.IntN(4) == 0 { // and again, while it recovers
			s.begin()
			moment(80)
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
	time.Sleep(time.Duration(random.IntN(200)) * time.Millisecond)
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
	s, source := serveSite(t, "budget: 200kB\nretention: {events: 1s}"), apitest.Source(t, soakFiles, soakSize)
	random, rounds := rand.New(rand.NewPCG(2, 0)), 0
	gauges := map[string]float64{}
	round := func() {
		s.churn(t, fmt.Sprint("r", rounds), source, random)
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
	churnFor(11) // the tuner keeps a dataset's forecasts for ten minutes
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

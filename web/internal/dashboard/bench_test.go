package dashboard_test

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"gonum.org/v1/gonum/stat"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/internal/dashboard"
)

const largeDatasets, filesEach = 200, 5000

var largePages = []string{
	"/", "/jobs", "/datasets", "/jobs/j7", "/datasets/d7", "/sensors", "/tuner", "/new", "/accounts",
	"/jobs/j7/tasks", "/jobs/j7/tasks/1",
	"/?range=30d", "/sensors?range=30d",
}

// largeSite has a million files, and a job at work on each of its datasets.
func largeSite(b *testing.B) *site {
	s := newSite(b, "2GB", largeDatasets+8)
	files := newArchive(b, dataset.Spec{Files: filesEach, Size: 10e3}, ftpd.Options{}, link.Shape{})
	for i := range largeDatasets {
		s.addDataset(fmt.Sprint("d", i), files.url)
		s.run(fmt.Sprint("d", i), model.JobSpec{Name: fmt.Sprint("j", i), Shell: "test -s {} && sleep 10", Slots: 1})
	}
	testbed.Await(b, "every file has its task", func() bool {
		time.Sleep(time.Second)
		status, err := s.Site(b.Context())
		check(b, err)
		return !slices.ContainsFunc(status.Jobs, func(j model.JobStatus) bool { return j.Tasks.Total < filesEach })
	})
	s.growOld(func(id model.SeriesID) bool { return id.Subject < "d102" || id.Subject == "d7" }) // those that the pages draw
	return s
}

// BenchmarkLargeSite is meant to run once: -benchtime 1x.
func BenchmarkLargeSite(b *testing.B) {
	s := largeSite(b)
	b.Run("draw", func(b *testing.B) { benchmarkDrawing(b, s, largePages) })
	b.Run("watched", func(b *testing.B) { benchmarkWatching(b, s) })
}

// BenchmarkLargeJob finds tasks in a job of a million, a twentieth of which have failed. It is meant to run once.
func BenchmarkLargeJob(b *testing.B) {
	const tasks, failing = 1_000_000, 50_000
	s := newSite(b, "2GB", 2)
	list := []byte("url,size\n")
	for i := range tasks {
		size := 1000
		if i < failing {
			size = 5e9 // It can never fit, and so fails at once.
		}
		list = fmt.Appendf(list, "file:///archive/run%04d/events-%08x.root,%d\n", i/1000, uint32(i)*2654435761, size)
	}
	path := testbed.WriteFile(b, filepath.Join(s.dir, "list.csv"), list, 0o644)
	_, err := s.AddDataset(b.Context(), model.DatasetSpec{Name: "d", Listing: model.Listing{Lists: []string{path}}})
	check(b, err)
	s.run("d", model.JobSpec{Name: "j", Lease: true, KeepGoing: true})
	testbed.Await(b, "the job is planned, and has failures", func() bool {
		job := s.job("j")
		return job.Tasks.Total == tasks && job.Tasks.Failed >= failing
	})
	_, err = s.Act(b.Context(), "j", api.Cancel)
	check(b, err)

	began := time.Now()
	reply := apitest.Exchange(b, http.MethodPost, s.url+api.Prefix+"/previews",
		`{"name": "k", "datasets": ["d"], "lease": true}`, "Authorization", "Bearer "+s.token)
	apitest.MustContain(b, reply.Body, `"total":1000000`)
	b.ReportMetric(time.Since(began).Seconds(), "preview-s")

	began = time.Now()
	if _, _, page := fetch(b, s.url+"/jobs/j/tasks?search=run0999/", s.token); !strings.Contains(page, "of 1,000<") {
		b.Fatalf("the search has not found its thousand tasks:\n%s", page)
	}
	b.ReportMetric(float64(time.Since(began).Milliseconds()), "first-search-ms")
	benchmarkDrawing(b, s, []string{
		"/jobs/j", "/jobs/j/tasks", "/jobs/j/tasks?page=20000", "/jobs/j/tasks?state=pending&page=10000", "/jobs/j/tasks/999999",
		"/jobs/j/tasks?search=e3779b", "/jobs/j/tasks?search=never",
		"/jobs/j/tasks?search=.root", "/jobs/j/tasks?search=.root&state=pending",
	})
}

// benchmarkDrawing times each page in Chromium, from the request to the first paint of its content.
func benchmarkDrawing(b *testing.B, s *site, pages []string) {
	const painted = `performance.getEntriesByName("first-contentful-paint")[0]?.startTime`
	const parsed = `performance.getEntriesByType("navigation")[0].domInteractive`
	tab := newBrowser(b)
	s.signIn(tab, s.token, "/")
	for _, path := range pages {
		var took []float64
		for range 7 {
			tab.open(s.url + path)
			tab.until(painted)
			took = append(took, must[float64](tab, "Math.max("+painted+","+parsed+")"))
		}
		slices.Sort(took)
		b.ReportMetric(took[len(took)/2], "median-ms:"+path)
		b.ReportMetric(took[len(took)-1], "worst-ms:"+path)
	}
}

// benchmarkWatching fetches as fast as the CPUs allow, in turns with and without
// twenty pages open. Their browsers are taken to be on other machines, so
// requests stand in for them.
func benchmarkWatching(b *testing.B, s *site) {
	const pages, turns, turn = 20, 16, 3 * time.Second
	s.addDataset("bulk", newArchive(b, dataset.Spec{Files: 20e3, Size: 16e6}, ftpd.Options{}, link.Shape{}).url)
	s.run("bulk", model.JobSpec{Name: "bulk", Command: []string{"true"}, Slots: 8})
	testbed.Await(b, "the bulk is listed", func() bool { return !s.job("bulk").Planning })

	var open atomic.Bool
	var drawn atomic.Int64
	var watchers sync.WaitGroup
	defer watchers.Wait()
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	for i := range pages {
		watchers.Go(func() {
			const tick = 100 * time.Millisecond
			for wait := time.Duration(i) * tick; ctx.Err() == nil; time.Sleep(tick) {
				if !open.Load() {
					continue
				}
				if wait -= tick; wait <= 0 {
					wait = refresh(b, s, largePages[i%len(largePages)])
					drawn.Add(1)
				}
			}
		})
	}
	speed := func(watched bool) float64 {
		open.Store(watched)
		before, began := fetched(b, s), time.Now()
		time.Sleep(turn)
		return (fetched(b, s) - before) / time.Since(began).Seconds()
	}
	speed(true)
	drawn.Store(0)
	var alone, losses []float64
	for i := range turns {
		first := i%2 == 0
		speeds := map[bool]float64{first: speed(first), !first: speed(!first)}
		alone, losses = append(alone, speeds[false]), append(losses, speeds[false]-speeds[true])
	}
	usual := stat.Mean(alone, nil)
	loss, spread := stat.MeanStdDev(losses, nil)
	b.ReportMetric(usual/1e6, "MB/s")
	b.ReportMetric(100*loss/usual, "%slower")
	b.ReportMetric(100*stat.StdErr(spread, turns)/usual, "%standard-error")
	b.ReportMetric(pages*turns*turn.Seconds()/float64(drawn.Load()), "s/refresh")
}

func fetched(b *testing.B, s *site) float64 {
	d, err := s.Dataset(b.Context(), "bulk")
	check(b, err)
	return float64(d.Fetched)
}

// refresh does what an open page does, and returns how long it was told to wait.
func refresh(b *testing.B, s *site, path string) time.Duration {
	status, header, _ := fetch(b, s.url+path, s.token)
	if status != http.StatusOK {
		b.Errorf("%s: status %d", path, status)
	}
	wait, _ := strconv.Atoi(header.Get(dashboard.RefreshHeader))
	return time.Duration(wait) * time.Millisecond
}

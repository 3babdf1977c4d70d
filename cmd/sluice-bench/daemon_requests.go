package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/testbed/history"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// status keeps transfers running with a worker on each of twenty jobs, which takes 50 ms a file.
func (b *siteBench) status(ctx context.Context) error {
	working, stop := context.WithTimeout(ctx, b.span)
	defer stop()
	var workers errgroup.Group
	for i := range min(20, b.datasets) {
		workers.Go(func() error {
			_, err := b.Work(working, datasetName(i), api.LeaseRequest{}, func(context.Context, api.Lease) api.Report {
				time.Sleep(50 * time.Millisecond)
				return api.Report{Result: api.Succeeded}
			})
			return err
		})
	}
	first, err := b.Site(ctx)
	last := first
	var sites, jobs []time.Duration
	for ; err == nil && working.Err() == nil; time.Sleep(10 * time.Millisecond) {
		began := time.Now()
		if last, err = b.Site(ctx); err == nil {
			sites = append(sites, time.Since(began))
			began = time.Now()
			_, err = b.Job(ctx, datasetName(0))
			jobs = append(jobs, time.Since(began))
		}
	}
	if ended := workers.Wait(); err != nil || ended != nil && !errors.Is(ended, context.DeadlineExceeded) {
		return errors.Join(err, ended)
	}
	b.record("Fetching for twenty workers, MB/s", megabytes(received(last)-received(first))/b.span.Seconds())
	for _, percent := range []int{50, 99} {
		b.record(fmt.Sprintf("Meanwhile, the status of the site, p%d, ms", percent), milliseconds(percentile(sites, percent)))
		b.record(fmt.Sprintf("Meanwhile, the status of one job, p%d, ms", percent), milliseconds(percentile(jobs, percent)))
	}
	return nil
}

func percentile(all []time.Duration, percent int) time.Duration {
	slices.Sort(all)
	return all[len(all)*percent/100]
}

// timeCalls records the median time of some calls, which it numbers from zero.
func (b *siteBench) timeCalls(what string, calls int, call func(int) error) error {
	took := make([]time.Duration, calls)
	for i := range took {
		began := time.Now()
		if err := call(i); err != nil {
			return fmt.Errorf("%s: %w", what, err)
		}
		took[i] = time.Since(began)
	}
	b.record(what+", ms", milliseconds(percentile(took, 50)))
	return nil
}

func (b *siteBench) requests(ctx context.Context) error {
	const calls = 9
	own := func(i int) string { return fmt.Sprint("own", i) }
	appendFiles := func(n int) func(int) error {
		files := make([]api.NewFile, n)
		for i := range files {
			files[i] = api.NewFile{
				URL:    fmt.Sprintf("http://127.0.0.1/%d/%d.dat", n, i),
				Size:   new(model.Bytes(i)),
				Digest: fmt.Sprintf("md5:%032x", i),
			}
		}
		return func(i int) error { _, err := b.Append(ctx, own(i), files...); return err }
	}
	read := func(path string) func(int) error { return func(int) error { return b.get(ctx, api.Prefix+path) } }
	first := datasetName(0)
	return errors.Join(
		b.timeCalls("register a dataset, and submit a job", calls, func(i int) error {
			return b.add(ctx, model.DatasetSpec{Name: own(i), Listing: model.Listing{Follow: true}}, 1)
		}),
		b.timeCalls("cancel a job", calls, func(i int) error { _, err := b.Act(ctx, own(i), api.Cancel); return err }),
		b.timeCalls("append 1 file", calls, appendFiles(1)),
		b.timeCalls(fmt.Sprint("append ", api.MaxNewFiles, " files"), calls, appendFiles(api.MaxNewFiles)),
		b.timeCalls("read 1 task", calls, read("/jobs/"+first+"/tasks/1")),
		b.timeCalls("read 1000 tasks", calls, read("/jobs/"+first+"/tasks?limit=1000")),
		b.timeCalls("read 1000 files", calls, read("/datasets/"+first+"/files?limit=1000")),
		b.timeCalls("read the metrics", calls, func(int) error { return b.get(ctx, "/metrics") }),
	)
}

// pages gives a month of samples to the site and to the datasets and jobs that its pages draw.
func (b *siteBench) pages(ctx context.Context) error {
	drawn := func(id model.SeriesID) bool { return id.Subject < datasetName(6) }
	err := history.Invent(ctx, filepath.Join(b.dir, model.JournalFile), drawn)
	first := datasetName(0)
	for _, page := range []string{
		"/", "/jobs", "/datasets", "/jobs/" + first, "/datasets/" + first, "/sensors", "/tuner",
		"/?range=30d", "/datasets/" + first + "?range=30d", "/sensors?range=30d",
	} {
		if err == nil {
			err = b.timeCalls("serve the page "+page, 15, func(int) error { return b.get(ctx, page) })
		}
	}
	return err
}

func (d *daemon) get(ctx context.Context, path string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, d.URL()+path, http.NoBody)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+d.token)
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return errors.New(reply.Status)
	}
	_, err = io.Copy(io.Discard, reply.Body)
	return err
}

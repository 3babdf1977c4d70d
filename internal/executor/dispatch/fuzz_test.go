package dispatch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/hostshare"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// An idlePool is a site that fetches nothing itself.
type idlePool struct{}

func (idlePool) Caps() (int, model.Rate)    { return 4, 1e6 }
func (idlePool) Use() []model.HostUse       { return nil }
func (idlePool) SetShare(model.Share, bool) {}

func newIdleDispatcher(t *testing.T, tasks int64) *Dispatcher {
	job := model.Job{JobSpec: model.JobSpec{Name: "j", Command: []string{"true"}, WorkDir: t.TempDir()}}
	job.FetchOn = model.FetchOnWorkers
	site := executor.Site{
		Dir:    t.TempDir(),
		Offer:  func(int) {},
		Left:   func() int64 { return tasks },
		Shared: func() (map[string][]model.File, bool) { return nil, true },
	}
	d, err := New(job, site, Options{
		Sharer: hostshare.New(idlePool{}),
		Delegate: func(context.Context, model.DatasetID, model.URL) (remote.Delegation, error) {
			return remote.Delegation{}, nil
		},
		Probe: func(context.Context, model.File) error { return nil },
		Log:   slog.New(slog.DiscardHandler),
	})
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// Whatever a node says, the site gives it up once it is silent, and is left with every task that has not ended.
func FuzzReports(f *testing.F) {
	const hello = `{"hello": {"id": "n", "name": "n", "slots": 2, "holds": ["t2", "gone"]}, "credit": 3}` + "\n"
	for _, report := range []string{
		`{"started": ["t0", "t0"], "results": [{"token": "t0", "verdict": "succeeded", "execution": {"host": "n"}}]}`,
		`{"results": [{"token": "t1", "verdict": "unfetched", "file": 0}, {"token": "t1", "verdict": "too large"}]}`,
		`{"results": [{"token": "t0", "verdict": "failed", "parcel": "AAAA"}], "returned": ["t0", "t1"], "credit": -1}`,
		`{"use": {"applied": 9, "hosts": [{"origin": "http://h", "wanted": 9, "open": -1, "refusals": 1}]}, "fetched": -5}`,
		`{"status": {"trouble": "a\nb"}, "started": ["t1"], "leaving": true}`,
	} {
		f.Add([]byte(hello + report + "\n"))
	}
	f.Fuzz(func(t *testing.T, reports []byte) {
		testbed.Bubble(t, func(t *testing.T) {
			const tasks = 3
			d := newIdleDispatcher(t, tasks)
			ctx, stop := context.WithCancel(t.Context())
			scratch := t.TempDir()
			var running sync.WaitGroup
			for i := range int64(tasks) {
				running.Go(func() {
					d.Run(ctx, executor.Attempt{
						Token:   fmt.Sprint("t", i),
						Task:    model.Task{Position: i, Files: []model.File{{ID: model.FileID(i), URLs: []model.URL{"http://h/f"}}}},
						Waiting: func(string) {},
						Scratch: func() (string, error) { return scratch, nil },
						Keep:    func(string, string) error { return errors.ErrUnsupported },
					})
				})
			}
			synctest.Wait()

			nodeEnd, siteEnd := net.Pipe()
			running.Go(func() { _, _ = io.Copy(io.Discard, nodeEnd) })
			running.Go(func() { _, _ = nodeEnd.Write(reports) }) // The site may hang up first.
			d.serve(siteEnd, func() bool { return true })
			time.Sleep(d.options.Setup.LostAfter)
			synctest.Wait()

			d.mu.Lock()
			if b := d.board; len(b.nodes) != 0 || b.held != 0 || b.slots != 0 || len(b.pool) != len(b.tasks) {
				t.Errorf("%d nodes with %d slots hold %d tasks, and %d of %d are in the pool",
					len(b.nodes), b.slots, b.held, len(b.pool), len(b.tasks))
			}
			d.mu.Unlock()
			stop()
			running.Wait()
			if err := d.Close(t.Context(), false); err != nil {
				t.Error(err)
			}
		})
	})
}

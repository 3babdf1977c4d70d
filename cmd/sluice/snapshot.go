package main

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/sluice/sluice/model"
)

// A run needs no listener to be asked about or cancelled. It goes through
// these files, which also work from another machine that shares the directory.
const (
	snapshotFile = "sluice.status" // the run's model.SiteStatus
	cancelFile   = "sluice.cancel" // the name of a job; the run removes the file once it has cancelled it
)

// keepInTouch answers other processes from now until stop.
func (r *runner) keepInTouch(ctx context.Context) (stop func()) {
	if r.endpoint != nil {
		r.endpoint.serve()
	}
	snapshot, request := filepath.Join(r.engine.Dir(), snapshotFile), filepath.Join(r.engine.Dir(), cancelFile)
	leave := func() { _, _ = os.Remove(snapshot), os.Remove(request) }
	leave() // what is there was meant for an earlier run
	ctx, cancel := context.WithCancel(ctx)
	var answering sync.WaitGroup
	answering.Go(func() {
		for tick := time.Tick(time.Second); ; {
			select {
			case <-ctx.Done():
				return
			case <-tick:
			}
			if firstLine(request) == r.job.Name {
				_ = r.engine.Cancel(ctx, r.job.Name) // fails only if it has ended
				_ = os.Remove(request)
			}
			if text, err := json.Marshal(r.engine.Status()); err == nil {
				_ = replaceFile(snapshot, string(text), 0o600) // on a full disk, readers make do with the journal
			}
		}
	})
	return func() { cancel(); answering.Wait(); leave() }
}

// readSnapshot returns false if there is none.
func readSnapshot(dir string) (status model.SiteStatus, found bool) {
	text, err := os.ReadFile(filepath.Join(dir, snapshotFile))
	return status, err == nil && json.Unmarshal(text, &status) == nil
}

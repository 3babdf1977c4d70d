package scheduler

import (
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
)

// recovery finds what an earlier process has left. The first jobs that start take
// what they can use of it, and the rest is then swept. Until then nothing is
// touched, so that a site can be opened to remove one job and keep another's files.
type recovery struct {
	*directory
	log *slog.Logger
	// turn is held by the request that is using the leftovers. Once they are swept, no request waits for it.
	turn  chan struct{}
	swept atomic.Bool
	found *leftovers
}

func newRecovery(dir *directory, log *slog.Logger) *recovery {
	return &recovery{directory: dir, log: log, turn: make(chan struct{}, 1)}
}

// A resumedAttempt is one that an earlier process handed to a batch system.
type resumedAttempt struct {
	token string
	task  model.Task
}

// A recoveredCopy is a copy on disk. It is useless unless it has a stamp or some progress.
type recoveredCopy struct {
	*cleanup.Copy
	file      model.File
	stamp     cleanup.Stamp
	size      model.Bytes
	progress  transfer.Progress
	inJournal bool
}

// acquire returns the leftovers, for the caller alone until it releases them. They are empty once they have been swept.
func (r *recovery) acquire(ctx context.Context) (*leftovers, error) {
	if r.swept.Load() {
		return &leftovers{}, nil
	}
	select {
	case r.turn <- struct{}{}:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	var err error
	if r.found == nil {
		r.found, err = r.survey(ctx)
	}
	if err != nil {
		<-r.turn
		return nil, r.store.Explain(err)
	}
	return r.found, nil
}

// survey looks and changes nothing, so that a damaged journal costs no file.
func (r *recovery) survey(ctx context.Context) (*leftovers, error) {
	left := &leftovers{
		recovery: r,
		attempts: map[model.JobID][]resumedAttempt{},
		copies:   map[model.DatasetID][]recoveredCopy{},
	}
	onDisk, err := r.area.Survey()
	if err != nil {
		return nil, err
	}
	attempts, err := r.store.Attempts(ctx)
	if err != nil {
		return nil, err
	}
	for _, a := range attempts {
		record, err := r.store.Task(ctx, a.Task)
		if err != nil {
			return nil, err
		}
		left.attempts[a.Task.Job] = append(left.attempts[a.Task.Job], resumedAttempt{a.Token, record.Task})
	}
	left.workspaces = onDisk.Workspaces
	if err := r.surveyCopies(ctx, onDisk, left); err != nil {
		return nil, err
	}
	if left.retained, err = r.findRetained(ctx, onDisk.Datasets); err != nil {
		return nil, err
	}
	return left, nil
}

// findRetained returns those of some hidden datasets that belong to trials.
func (r *recovery) findRetained(ctx context.Context, ids []model.DatasetID) (retained []model.Dataset, err error) {
	if len(ids) == 0 {
		return nil, nil
	}
	datasets, err := r.store.Datasets(ctx)
	if err != nil {
		return nil, err
	}
	for _, d := range datasets {
		if !slices.Contains(ids, d.ID) {
			continue
		}
		name, _, _ := splitSharedName(d.Name)
		job, err := r.store.Job(ctx, name)
		if err != nil && !errors.Is(err, model.ErrNotFound) {
			return nil, err
		}
		if isTrial(job.JobSpec) && job.State.Ended() {
			retained = append(retained, d)
		}
	}
	return retained, nil
}

func (r *recovery) surveyCopies(ctx context.Context, onDisk cleanup.Survey, left *leftovers) error {
	rows, err := r.store.Copies(ctx)
	if err != nil {
		return err
	}
	saved := map[model.FileID]*store.Copy{}
	for i := range rows {
		saved[rows[i].File] = &rows[i]
	}
	add := func(f model.File, place cleanup.Place) {
		c := r.area.Find(place)
		left.allCopies = append(left.allCopies, c)
		left.copies[f.Dataset] = append(left.copies[f.Dataset], inspectCopy(c, f, saved[f.ID]))
		delete(saved, f.ID)
	}

	files, err := r.store.FilesByID(ctx, onDisk.Files)
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(slices.Values(onDisk.Files)) {
		if f, known := files[id]; known {
			add(f, cleanup.Alone(f))
			continue
		}
		folder := r.area.Folder(cleanup.Alone(model.File{ID: id}))
		r.log.Warn("a staged file is not in the journal, and has been left alone", "path", folder)
	}
	for _, id := range onDisk.Datasets {
		shared, err := r.store.Files(ctx, id, 0, model.MaxWithFiles)
		if err != nil {
			return err
		}
		for _, f := range shared {
			add(f, cleanup.Together(f))
		}
	}
	left.staleRows = slices.Collect(maps.Keys(saved))
	return nil
}

// inspectCopy compares a copy with its row in the journal, which may be nil.
func inspectCopy(c *cleanup.Copy, f model.File, row *store.Copy) recoveredCopy {
	stamp, size := c.Look()
	found := recoveredCopy{Copy: c, file: f, size: size, inJournal: row != nil}
	switch {
	case row == nil || stamp == "" || row.Revision != f.Revision:
	case row.Stamp == string(stamp):
		found.stamp = stamp
	case row.Progress != "":
		var progress transfer.Progress
		if json.Unmarshal([]byte(row.Progress), &progress) == nil && size <= progress.Size {
			found.progress = progress
		}
	}
	return found
}

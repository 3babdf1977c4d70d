package scheduler

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
)

// remains are what an earlier process has left. Jobs that carry on take what they can use, and the rest is swept.
type remains struct {
	attempts map[model.JobID][]resumed
	copies   map[model.DatasetID][]remnant
	scratch  []string
	stale    []model.FileID // rows that have no copy
}

type resumed struct {
	token string
	task  model.Task
}

// A remnant is a copy on disk. It is useless unless it has a stamp or some progress.
type remnant struct {
	*cleanup.Copy
	file     model.File
	stamp    cleanup.Stamp
	size     model.Bytes
	progress transfer.Progress
	saved    bool
}

// survey looks, and changes nothing, so that a damaged journal costs no file.
func (e *Engine) survey(ctx context.Context) (*remains, error) {
	left := &remains{attempts: map[model.JobID][]resumed{}, copies: map[model.DatasetID][]remnant{}}
	found, err := e.area.Survey()
	if err != nil {
		return nil, err
	}
	attempts, err := e.store.Attempts(ctx)
	if err != nil {
		return nil, err
	}
	running := map[string]bool{}
	for _, a := range attempts {
		record, err := e.store.Task(ctx, a.Task)
		if err != nil {
			return nil, err
		}
		left.attempts[a.Task.Job], running[a.Token] = append(left.attempts[a.Task.Job], resumed{a.Token, record.Task}), true
	}
	left.scratch = slices.DeleteFunc(found.Scratch, func(token string) bool { return running[token] })
	return left, e.surveyCopies(ctx, found, left)
}

func (e *Engine) surveyCopies(ctx context.Context, found cleanup.Remains, left *remains) error {
	rows, err := e.store.Copies(ctx)
	if err != nil {
		return err
	}
	saved := map[model.FileID]store.Copy{}
	for _, row := range rows {
		saved[row.File] = row
	}
	note := func(f model.File, place cleanup.Place) {
		r := remnant{Copy: e.area.Find(place), file: f}
		row, isSaved := saved[f.ID]
		delete(saved, f.ID)
		stamp, size := r.Look()
		switch r.size, r.saved = size, isSaved; {
		case !isSaved || stamp == "" || row.Revision != f.Revision:
		case row.Stamp == string(stamp):
			r.stamp = stamp
		case row.Progress != "":
			if json.Unmarshal([]byte(row.Progress), &r.progress) != nil || size > r.progress.Size {
				r.progress = transfer.Progress{}
			}
		}
		left.copies[f.Dataset] = append(left.copies[f.Dataset], r)
	}
	files, err := e.store.FilesByID(ctx, found.Files)
	if err != nil {
		return err
	}
	slices.Sort(found.Files)
	for _, id := range found.Files {
		if f, known := files[id]; known {
			note(f, cleanup.Alone(f))
		} else {
			e.config.Log.Warn("a staged file is not in the journal, and has been left alone", "path", e.area.Folder(cleanup.Alone(model.File{ID: id})))
		}
	}
	for _, id := range found.Datasets {
		shared, err := e.store.Files(ctx, id, 0, model.MaxWithFiles)
		if err != nil {
			return err
		}
		for _, f := range shared {
			note(f, cleanup.Together(f))
		}
	}
	for id := range saved {
		left.stale = append(left.stale, id)
	}
	return nil
}

// adopt tells the policy of the copies that a job can use, and of its attempts that are running.
func (e *Engine) adopt(w *work, how activation) {
	inUse := map[model.FileID]model.File{}
	for _, r := range how.resumed {
		for _, f := range w.withRefs(r.task).Files {
			inUse[f.ID] = f
		}
	}
	take := func(r remnant) {
		e.copies[r.file.ID] = &staged{
			Copy: r.Copy, engine: e, file: r.file, dataset: e.datasetOf[r.file.Dataset],
			resume: r.progress, stamp: r.stamp, size: r.size, saved: r.saved,
		}
		spec, whole := r.file, len(r.progress.Parts) == 0
		switch {
		case r.stamp != "":
			spec.Size = r.size
		case whole: // it may be cut short or gone, and this is what a new fetch will be allowed
			spec.Size = max(r.size, spec.Size)
		default:
			spec.Size = r.progress.Size
		}
		e.policy.Adopt(spec, whole)
	}
	for _, d := range w.allDatasets() {
		if len(how.copies[d.ID]) == 0 {
			continue
		}
		how.copies[d.ID] = slices.DeleteFunc(how.copies[d.ID], func(r remnant) bool {
			if _, used := inUse[r.file.ID]; used {
				r.progress = transfer.Progress{} // without a stamp, it is fetched again before any other use
			} else if r.stamp == "" && len(r.progress.Parts) == 0 {
				return false
			}
			take(r)
			return true
		})
	}
	for id, f := range inUse {
		if e.copies[id] == nil {
			take(remnant{Copy: e.area.Copy(e.datasetOf[f.Dataset].place(f)), file: f})
		}
	}
	for _, r := range how.resumed {
		task := w.withRefs(r.task)
		e.policy.Resume(task)
		e.start(w, task, 0, r.token)
	}
}

// sweep deletes what no job has taken.
func (e *Engine) sweep(left *remains) error {
	kept := 0
	for id, remnants := range left.copies {
		for _, r := range remnants {
			n, err := r.Remove()
			if err != nil {
				if stamp, _ := r.Look(); stamp != "" {
					return err // it would take space that nobody counts
				}
				e.warnUncleared(r.Copy, err)
			}
			if kept += n; r.saved {
				left.stale = append(left.stale, r.file.ID)
			}
		}
		delete(left.copies, id)
	}
	for _, token := range left.scratch {
		if err := e.area.RemoveScratch(token); err != nil {
			return err
		}
	}
	if kept > 0 {
		e.config.Log.Warn("moved what earlier tasks had left beside their inputs", "files", kept, "to", e.area.Kept())
	}
	stale := left.stale
	left.scratch, left.stale = nil, nil
	e.post(func() { e.ledger.next.Gone = append(e.ledger.next.Gone, stale...) })
	return nil
}

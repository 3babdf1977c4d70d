package sluice

import (
	"context"

	"github.com/sluice/sluice/model"
)

// maxTasksSized is the most tasks whose files are summed for Progress.
// With more than this, the count of tasks is a fine enough measure by itself.
const maxTasksSized = 10_000

// Progress is a snapshot of a run.
type Progress struct {
	Site model.SiteStatus
	Job  model.JobStatus
	// TimeLeft is nil while there is no estimate that can be believed.
	TimeLeft *model.TimeLeft
	// TotalBytes is the size of all the files that this start of the run needs,
	// or zero if that is not known. ArrivedBytes is the part of it that has arrived.
	TotalBytes, ArrivedBytes model.Bytes
}

// Progress returns a snapshot of the run. It is cheap enough to call a few times a second.
func (r *Run) Progress(ctx context.Context) Progress {
	p := Progress{Site: r.site.Status()}
	for _, job := range p.Site.Jobs {
		if job.Name == r.Name {
			p.Job = job
		}
	}
	if left, known := r.TimeLeft(); known {
		p.TimeLeft = &left
	}
	if p.Job.Planning || p.Job.Tasks.Left() > maxTasksSized {
		return p
	}
	r.sizing.Do(func() {
		if pending, known := r.pendingBytes(ctx); known {
			r.totalBytes = p.Job.Consumed + pending
		}
	})
	p.TotalBytes = r.totalBytes
	for _, dataset := range p.Site.Datasets {
		if dataset.Name == r.Name {
			p.ArrivedBytes = min(p.TotalBytes, dataset.Fetched)
		}
	}
	return p
}

// pendingBytes sums the files of the tasks that have yet to end. A file that several need counts once.
func (r *Run) pendingBytes(ctx context.Context) (total model.Bytes, known bool) {
	seen := map[model.FileID]bool{}
	for task, err := range r.Tasks(ctx, model.TaskPending) {
		if err != nil {
			return 0, false
		}
		for _, file := range task.Files {
			if file.Size == model.UnknownSize {
				return 0, false
			}
			if !seen[file.ID] {
				seen[file.ID] = true
				total += file.Size
			}
		}
	}
	return total, true
}

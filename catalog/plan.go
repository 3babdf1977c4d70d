package catalog

import (
	"context"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// Planning is a request to turn a job's datasets into tasks.
type Planning struct {
	Job      model.Job
	Datasets []model.Dataset
	// Again starts a new pass: counts restart at zero, and failed tasks become pending.
	Again bool
	// Output gives the path of a task's standard output. It may be nil.
	Output func(model.Task) (string, error)
	// Progress is called at the start, with the counts that the plan already has, and after each commit.
	Progress func(Progress)
}

// Progress is the change in a plan since it was last reported.
type Progress struct {
	// Added counts the tasks that joined the plan, and those of them that had already ended.
	Added model.TaskCounts
	// Columns has the names of the lists' columns, once they are known.
	Columns []string
}

// Plan makes tasks of the files as List finds them. It returns when the
// listings have ended and all is planned, when the job has its First tasks, or
// with the error of a listing. Begin must have been called for each dataset.
func (c *Catalog) Plan(ctx context.Context, request Planning) error {
	p := &planner{Planning: request, store: c.store}
	wake := make(chan struct{}, 1)
	for _, d := range p.Datasets {
		l, err := c.listing(ctx, d.ID)
		if err != nil {
			return err
		}
		defer l.watch(wake)()
		p.listings = append(p.listings, l)
	}
	var counts model.TaskCounts
	var err error
	if p.plan, counts, err = c.store.OpenPlan(ctx, p.Job.ID, p.Again); err != nil {
		return err
	}
	p.report(counts)
	for !p.full() {
		read, ended, err := p.readPages(ctx)
		switch {
		case err != nil:
			return err
		case read:
		case ended:
			return p.finish(ctx)
		default:
			select {
			case <-wake:
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

type planner struct {
	Planning
	store    *store.Store
	listings []*listing // of each dataset
	plan     store.Plan
}

func (p *planner) full() bool { return p.Job.First > 0 && p.plan.End-p.plan.Start >= p.Job.First }

func (p *planner) report(added model.TaskCounts) {
	var columns []string
	for _, l := range p.listings {
		for _, name := range l.now().Columns {
			if !slices.Contains(columns, name) {
				columns = append(columns, name)
			}
		}
	}
	p.Progress(Progress{Added: added, Columns: columns})
}

// readPages plans the next page of each dataset whose turn it is. Datasets go
// one after another, so that numbers do not depend on timing, unless a join or
// an endless listing forbids the wait.
func (p *planner) readPages(ctx context.Context) (read, ended bool, err error) {
	ended = true
	for i, d := range p.Datasets {
		status := p.listings[i].now() // before the page, or one could slip in between
		page, found, err := p.store.NextPage(ctx, d.ID, p.plan.Cursors[d.ID])
		if err != nil {
			return false, false, err
		}
		if status.err != nil {
			return false, false, status.err
		}
		if found {
			if err := p.planPage(ctx, i, page); err != nil {
				return false, false, err
			}
			read = true
		}
		if found || !status.Ended {
			if ended = false; !d.Follow && p.Job.Group == "" {
				break
			}
		}
	}
	return read, ended, nil
}

func (p *planner) planPage(ctx context.Context, dataset int, page store.Page) error {
	entries, err := decodePage(page)
	if err != nil {
		return err
	}
	drafts := make([]draft, len(entries))
	for i, e := range entries {
		drafts[i] = p.draft(dataset, e)
	}
	p.plan.Cursors[p.Datasets[dataset].ID], p.plan.Ended = page.Position, false
	return p.commit(ctx, drafts, 0)
}

func (p *planner) finish(ctx context.Context) error {
	if p.plan.Ended {
		return nil
	}
	p.plan.Ended = true
	return p.commit(ctx, nil, 0)
}

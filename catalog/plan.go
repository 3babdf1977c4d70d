package catalog

import (
	"context"
	"maps"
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
	rules, err := newRules(request.Job.Grouping)
	if err != nil {
		return err
	}
	p := &planner{Planning: request, store: c.store, rules: rules, largeGroups: map[store.Identity]int{}}
	wake := make(chan struct{}, 1)
	for _, d := range p.Datasets {
		if err := Check(d.Listing, p.Job.Grouping); err != nil {
			return err
		}
		l, err := c.listing(ctx, d.ID)
		if err != nil {
			return err
		}
		defer l.watch(wake)()
		p.listings = append(p.listings, l)
	}
	var counts model.TaskCounts
	if p.plan, counts, err = c.store.OpenPlan(ctx, p.Job.ID, p.Again); err != nil {
		return err
	}
	if p.plan.Numbers == 0 {
		p.seen = newSieve()
	}
	p.read, p.needs = maps.Clone(p.plan.Cursors), newNeeds(p.Job.JobSpec, p.columns())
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
	rules    rules
	needs    needs
	plan     store.Plan
	// read is the last page read from each dataset. The plan's cursors stay
	// behind while a batch is open, so that after a crash its rows are read again.
	read  map[model.DatasetID]int64
	batch openBatch
	// seen covers the job's tasks, the members of its batches and its outputs.
	seen sieve
	// largeGroups has a rough count of the files in groups that are growing fast.
	largeGroups map[store.Identity]int
}

func (p *planner) full() bool { return p.Job.First > 0 && p.plan.End-p.plan.Start >= p.Job.First }

func (p *planner) report(added model.TaskCounts) {
	p.Progress(Progress{Added: added, Columns: p.columns()})
}

func (p *planner) columns() (names []string) {
	for _, l := range p.listings {
		names = union(names, l.now().Columns)
	}
	return names
}

// readPages plans the next page of each dataset whose turn it is. Datasets go
// one after another, so that numbers do not depend on timing, unless a join or
// an endless listing forbids the wait.
func (p *planner) readPages(ctx context.Context) (read, ended bool, err error) {
	ended = true
	for i, d := range p.Datasets {
		status := p.listings[i].now() // before the page, or one could slip in between
		page, found, err := p.store.NextPage(ctx, d.ID, p.read[d.ID])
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
	if columns := p.columns(); len(columns) != len(p.needs.all) {
		p.needs = newNeeds(p.Job.JobSpec, columns)
	}
	var units []unit
	if p.rules.pattern != nil {
		units, err = p.gather(ctx, dataset, entries)
	} else {
		units, err = p.rowUnits(ctx, dataset, entries)
	}
	if err != nil {
		return err
	}
	if p.rules.Shuffle != nil {
		units = slices.DeleteFunc(units, func(u unit) bool { return u.Problem == "" })
	}
	drafts, err := p.draft(ctx, units, 0)
	if err != nil {
		return err
	}
	if p.batch.fresh {
		p.plan.Cursors, p.batch.fresh = maps.Clone(p.read), false
	}
	p.read[p.Datasets[dataset].ID], p.plan.Ended = page.Position, false
	if p.batch.members == nil {
		p.plan.Cursors = maps.Clone(p.read)
	}
	return p.commit(ctx, drafts)
}

// rowUnits makes a unit of each row that is this shard's, and holds on to those that an epoch will need.
func (p *planner) rowUnits(ctx context.Context, dataset int, entries []entry) ([]unit, error) {
	units := make([]unit, 0, len(entries))
	lists := p.listNames(dataset)
	var held []store.Piece
	for _, e := range entries {
		u := p.rowUnit(lists[e.Source], e)
		// No shard can tell whose a row is that names no file, so each reports it.
		if e.Problem == "" && !p.rules.owns(u.lot) {
			continue
		}
		if units = append(units, u); u.Problem == "" && p.rules.repeats() {
			held = append(held, u.piece(p.rules.Shuffle == nil))
		}
	}
	return units, p.store.Hold(ctx, p.Job.ID, held)
}

// listNames returns the names of a dataset's lists, by the Source of their entries.
func (p *planner) listNames(dataset int) map[int]string {
	d, names := p.Datasets[dataset], map[int]string{}
	for i, list := range d.Lists {
		names[len(d.Sources)+i] = listName(list)
	}
	return names
}

// draft turns units into tasks of one epoch that have no numbers yet.
func (p *planner) draft(ctx context.Context, units []unit, epoch int) ([]*store.PlannedTask, error) {
	if p.rules.Batch > 0 {
		return p.fillBatches(ctx, units, epoch)
	}
	drafts := make([]*store.PlannedTask, len(units))
	for i, u := range units {
		drafts[i] = u.task(epoch)
	}
	return drafts, nil
}

// finish plans what had to wait for the listings to end.
func (p *planner) finish(ctx context.Context) error {
	if p.plan.Ended {
		return nil
	}
	for epoch := 0; epoch < max(1, p.rules.Epochs) && !p.full(); epoch++ {
		if err := p.planHeld(ctx, epoch); err != nil {
			return err
		}
		if err := p.commit(ctx, p.closeBatch(nil, epoch)); err != nil {
			return err
		}
	}
	p.plan.Cursors, p.plan.Ended = p.read, !p.full()
	return p.commit(ctx, nil)
}

package catalog

import (
	"context"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// Planning is a request to turn a job's datasets into tasks.
type Planning struct {
	Job      model.Job
	Datasets []model.Dataset
	// Again starts a new pass: counts restart at zero, and failed tasks become pending.
	Again bool
	// Wanted, unless it is nil, says for each of some files whether it needs a task.
	Wanted func(context.Context, []model.File) ([]bool, error)
	// OwnFiles, unless it is nil, describes the files that this process writes. In a local source they get no tasks.
	OwnFiles func() []fs.FileInfo
	// Progress is called at the start, with the counts that the plan already has, and after each commit.
	Progress func(Progress)
	// CaughtUp, unless it is nil, is called before each wait for a listing, with the position up to which each has been planned.
	CaughtUp func(positions map[model.DatasetID]int64)
	// AwaitBacklog is called before each epoch but the first. It returns once no more than limit
	// of the tasks that Progress has counted are left to run. If it is nil, nothing is waited for.
	AwaitBacklog func(ctx context.Context, limit int64) error
}

// Progress is the change in a plan since it was last reported.
type Progress struct {
	// Added counts the tasks that joined the plan, and those of them that had already ended. Its total
	// includes the tasks of later epochs. A task that is to be done again is taken from those that have ended.
	Added model.TaskCounts
	// Columns has the names of the lists' columns, once they are known.
	Columns []string
}

// postponeInterval is how often a planner looks whether the tasks that it is to redo have ended.
const postponeInterval = time.Second

// Plan makes tasks of the files as List finds them. It returns when the
// listings have ended and all is planned, when the job has its First tasks, or
// with the error of a listing. Begin must have been called for each dataset.
func (c *Catalog) Plan(ctx context.Context, request Planning) error {
	p, err := c.newPlanner(ctx, request)
	if err != nil {
		return err
	}
	wake := make(chan struct{}, 1)
	for _, l := range p.listings {
		defer l.watch(wake)()
	}
	for !p.isFull() {
		read, ended, err := p.readPages(ctx)
		switch {
		case err != nil:
			return err
		case read:
			continue
		case ended:
			return p.finish(ctx)
		}
		if err := p.wait(ctx, wake); err != nil {
			return err
		}
	}
	return nil
}

// A planner is the state of one call of Plan.
type planner struct {
	Planning
	store    *store.Store
	listings []*listing // of each dataset
	rules    rules
	needs    needs
	// following says that some listing never ends.
	following bool

	plan store.Plan
	// read has the last page read from each dataset, and readBeforePage is what it was before
	// the page in hand. Neither map is changed once it is made, so they can be kept as cursors.
	read, readBeforePage map[model.DatasetID]int64
	// seen covers the job's tasks, the members of its batches and its outputs.
	seen bloomFilter
	// skipped and rejected count drafts.
	skipped, rejected int64

	sorter  *rowSorter // nil unless the job needs a stable order
	windows *windower  // nil without a window
	// largeGroups has a rough count of the operands in groups that are growing fast.
	largeGroups map[store.Identity]int
	batch       openBatch
	revisited   map[int64]*revisitedBatch // by number
	// postponed has the drafts of changed tasks whose earlier runs have yet to end.
	postponed map[store.Identity]*store.PlannedTask

	outputs  outputClaims
	ownPaths *ownPaths // nil unless a source is a local directory
}

// newPlanner opens the job's plan, and reports the counts that it has.
func (c *Catalog) newPlanner(ctx context.Context, request Planning) (*planner, error) {
	rules, err := newRules(request.Job.Grouping)
	if err != nil {
		return nil, err
	}
	p := &planner{
		Planning:    request,
		store:       c.store,
		rules:       rules,
		largeGroups: map[store.Identity]int{},
		revisited:   map[int64]*revisitedBatch{},
		postponed:   map[store.Identity]*store.PlannedTask{},
		ownPaths:    newOwnPaths(request.Job.JobSpec, request.Datasets),
	}
	for _, d := range p.Datasets {
		if err := Check(d.Listing, p.Job.Grouping); err != nil {
			return nil, err
		}
		l, err := c.listing(ctx, d.ID)
		if err != nil {
			return nil, err
		}
		p.listings = append(p.listings, l)
		p.following = p.following || d.Follow
	}
	var counts model.TaskCounts
	if p.plan, counts, err = c.store.OpenPlan(ctx, p.Job.ID, p.Again); err != nil {
		return nil, err
	}
	if p.plan.Numbers == 0 {
		p.seen = newBloomFilter()
	}
	p.read = p.plan.Cursors
	if rules.needsStableOrder() {
		// The order is only in memory, so every row is read again. What is planned already is dropped.
		p.sorter = &rowSorter{}
		p.read = map[model.DatasetID]int64{}
	}
	if rules.windowSize > 0 {
		p.windows = &windower{size: rules.windowSize, step: rules.windowStep, needs: &p.needs, seen: map[store.Identity]bool{}}
	}
	p.needs = newNeeds(p.Job.JobSpec, p.columns())
	p.report(counts)
	return p, nil
}

func (p *planner) isFull() bool { return p.Job.First > 0 && p.plan.End-p.plan.Start >= p.Job.First }

func (p *planner) report(added model.TaskCounts) {
	p.Progress(Progress{Added: added, Columns: p.columns()})
}

func (p *planner) columns() []string {
	var names []string
	for _, l := range p.listings {
		names = union(names, l.snapshot().Columns)
	}
	return names
}

// wait returns when there may be something to plan.
func (p *planner) wait(ctx context.Context, wake <-chan struct{}) error {
	if p.CaughtUp != nil {
		p.CaughtUp(p.read)
	}
	var retry <-chan time.Time
	if len(p.postponed) > 0 {
		retry = time.After(postponeInterval)
	}
	select {
	case <-wake:
	case <-retry:
	case <-ctx.Done():
		return ctx.Err()
	}
	if len(p.postponed) == 0 {
		return nil
	}
	return p.retryPostponed(ctx)
}

// readPages plans the next page of each dataset whose turn it is. Datasets go
// one after another, so that numbers do not depend on timing, unless a join or
// an endless listing forbids the wait.
func (p *planner) readPages(ctx context.Context) (read, ended bool, err error) {
	ended = true
	for i, d := range p.Datasets {
		status := p.listings[i].snapshot()
		if status.err != nil {
			return false, false, status.err
		}
		// The journal has a page a moment before the status has its columns, so the status says how far to read.
		page, found, err := p.store.NextPage(ctx, d.ID, p.read[d.ID], status.End)
		if err != nil {
			return false, false, err
		}
		if !found && status.Ended {
			if err := p.planSorted(ctx, i); err != nil {
				return false, false, err
			}
			continue
		}
		ended = false
		if found {
			read = true
			if err := p.planPage(ctx, i, page); err != nil {
				return false, false, err
			}
		}
		mayInterleave := d.Follow || p.rules.Grouped() && p.sorter == nil
		if !mayInterleave {
			break
		}
	}
	return read, ended, nil
}

func (p *planner) planPage(ctx context.Context, dataset int, page store.Page) error {
	rows, err := decodePage(page)
	if err != nil {
		return err
	}
	if rows, err = p.withoutOwnOutputs(ctx, dataset, rows); err != nil {
		return err
	}
	if columns := p.columns(); len(columns) != len(p.needs.allColumns) {
		p.needs = newNeeds(p.Job.JobSpec, columns)
	}
	if p.sorter != nil {
		rows = p.sorter.add(dataset, rows, len(p.Datasets[dataset].Sources))
	}
	p.readBeforePage = p.read
	p.read = maps.Clone(p.read)
	p.read[p.Datasets[dataset].ID] = page.Position
	p.plan.Ended = false
	return p.planRows(ctx, dataset, rows)
}

// planSorted plans the rows that the sorter still has of a dataset that has been read to its end.
func (p *planner) planSorted(ctx context.Context, dataset int) error {
	if p.sorter == nil || p.sorter.dataset != dataset {
		return nil
	}
	for rows := range slices.Chunk(p.sorter.flush(), maxCommit) {
		if err := p.planRows(ctx, dataset, rows); err != nil {
			return err
		}
	}
	return nil
}

func (p *planner) planRows(ctx context.Context, dataset int, rows []savedRow) error {
	var groups []fileGroup
	var err error
	if p.rules.Grouped() {
		groups, err = p.gather(ctx, dataset, rows)
	} else {
		groups, err = p.holdOwnShare(ctx, p.groupRows(dataset, rows))
	}
	if err != nil {
		return err
	}
	return p.planFirstEpoch(ctx, groups)
}

// planFirstEpoch commits the groups that need not wait for the listings to end.
func (p *planner) planFirstEpoch(ctx context.Context, groups []fileGroup) error {
	if p.rules.waitsForEnd() {
		groups = slices.DeleteFunc(groups, func(g fileGroup) bool { return g.Problem == "" })
	}
	drafts, err := p.draft(ctx, groups, p.rules.FirstEpoch)
	if err != nil {
		return err
	}
	return p.commit(ctx, drafts)
}

// groupRows makes a group of each row, or of each window of rows.
func (p *planner) groupRows(dataset int, rows []savedRow) []fileGroup {
	groups := make([]fileGroup, 0, len(rows))
	lists := p.listNames(dataset)
	for i := range rows {
		r := &rows[i]
		g := p.groupOfRow(r)
		if p.windows != nil {
			for j := range g.Files {
				g.Files[j].Path = r.Paths[j]
			}
			groups = append(groups, p.windows.add(g)...)
			continue
		}
		if g.Problem == "" {
			if problem := p.needs.unmet(operandPaths(r.Inputs, r.Paths), &g); problem != "" {
				g.Problem = atLine(lists[r.Source], r.Line, problem)
			}
		}
		groups = append(groups, g)
	}
	return groups
}

// holdOwnShare returns the groups that are this shard's, and holds on to those that an epoch will need.
func (p *planner) holdOwnShare(ctx context.Context, groups []fileGroup) ([]fileGroup, error) {
	// No shard can tell whose a rejected row is, so each reports it.
	groups = slices.DeleteFunc(groups, func(g fileGroup) bool { return !g.isRejectedRow && !p.rules.inShard(g.shuffleKey) })
	if !p.rules.holdsAll() {
		return groups, nil
	}
	var held []store.HeldFragment
	for i := range groups {
		if groups[i].Problem == "" {
			held = append(held, groups[i].fragment(!p.rules.waitsForEnd()))
		}
	}
	return groups, p.store.Hold(ctx, p.Job.ID, held)
}

// listNames returns the names of a dataset's lists, by the Source of their rows.
func (p *planner) listNames(dataset int) map[int]string {
	d := p.Datasets[dataset]
	names := map[int]string{}
	for i, list := range d.Lists {
		names[len(d.Sources)+i] = listName(list)
	}
	return names
}

// draft turns groups into tasks of one epoch that have no numbers yet.
func (p *planner) draft(ctx context.Context, groups []fileGroup, epoch int) ([]*store.PlannedTask, error) {
	if p.rules.Batch > 0 {
		return p.fillBatches(ctx, groups, epoch)
	}
	drafts := make([]*store.PlannedTask, len(groups))
	for i := range groups {
		drafts[i] = groups[i].draft(epoch)
	}
	return drafts, nil
}

// finish is called when the listings have ended and have been read.
func (p *planner) finish(ctx context.Context) error {
	if p.plan.Ended {
		return nil
	}
	p.readBeforePage = p.read
	if p.windows != nil {
		last, err := p.holdOwnShare(ctx, p.windows.finish())
		if err != nil {
			return err
		}
		if err := p.planFirstEpoch(ctx, last); err != nil {
			return err
		}
	}
	return p.planEpochs(ctx)
}

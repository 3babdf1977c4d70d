package catalog

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

const (
	// These bound the bytes of held groups that one commit takes. The last is about 22,000 lone
	// files. In a shuffle each commit rewrites most of an index, so there must be few commits.
	firstHeldCommit = 1 << 10
	maxHeldCommit   = 1 << 20
	// minBacklog is how many files may always be planned ahead of the work, however small an epoch is.
	minBacklog = 20_000
)

// planEpochs plans what had to wait for the listings to end.
func (p *planner) planEpochs(ctx context.Context) error {
	epochs := max(1, p.rules.Epochs)
	for done := 0; done < epochs && !p.isFull(); done++ {
		if err := p.awaitWork(ctx, done, epochs-done); err != nil {
			return err
		}
		epoch := p.rules.FirstEpoch + done
		if err := p.planHeld(ctx, epoch); err != nil {
			return err
		}
		if err := p.commit(ctx, p.closeAllBatches(epoch)); err != nil {
			return err
		}
	}
	p.plan.Ended = !p.isFull()
	p.plan.Projected = 0
	return p.commit(ctx, nil)
}

// awaitWork keeps the journal, which is outside the budget, from running far ahead of the work.
// Before it waits, it adds the tasks of the remaining epochs to the job's total.
func (p *planner) awaitWork(ctx context.Context, epochsDone, epochsLeft int) error {
	if epochsDone == 0 || p.AwaitBacklog == nil {
		return nil
	}
	planned := p.plan.End - p.plan.Start
	perEpoch := max(0, planned+p.skipped-p.rejected) / int64(epochsDone)
	// After a restart, the first epochs are gone over again and the projection that was saved still holds.
	if p.plan.Projected == 0 {
		p.plan.Projected = max(0, perEpoch*int64(epochsLeft)-(p.rules.Skip-p.skipped))
		if p.rules.First > 0 {
			p.plan.Projected = min(p.plan.Projected, p.rules.First-planned)
		}
		if err := p.commit(ctx, nil); err != nil {
			return err
		}
	}
	backlog := max(perEpoch, int64(minBacklog/max(1, p.rules.Batch, p.rules.windowSize)))
	return p.AwaitBacklog(ctx, p.plan.Projected+backlog)
}

// planHeld plans an epoch from the groups that the store holds. Memory has only their order.
func (p *planner) planHeld(ctx context.Context, epoch int) error {
	if !p.rules.Grouped() && !p.rules.holdsAll() {
		return nil
	}
	refs, err := p.orderOf(ctx, epoch)
	if err != nil {
		return err
	}
	// The groups of the next commit are read while this one is written.
	var groups []fileGroup
	for limit := firstHeldCommit; len(refs)+len(groups) > 0 && !p.isFull(); limit = min(2*limit, maxHeldCommit) {
		count := 0
		for size := 0; count < len(refs) && size < limit; count++ {
			size += refs[count].Size()
		}
		var next []fileGroup
		var reading errgroup.Group
		reading.Go(func() (err error) {
			next, err = p.readHeld(ctx, refs[:count], epoch)
			return err
		})
		if err := cmp.Or(p.planGroups(ctx, groups, epoch), reading.Wait()); err != nil {
			return err
		}
		refs, groups = refs[count:], next
	}
	return nil
}

// orderOf returns what an epoch has yet to plan, shuffled or else as it was listed.
func (p *planner) orderOf(ctx context.Context, epoch int) ([]store.HeldRef, error) {
	orders, err := p.store.HeldOrders(ctx, p.Job.ID, epoch > p.rules.FirstEpoch)
	if err != nil {
		return nil, err
	}
	for i, o := range orders {
		orders[i].ShuffleKey = 0
		if p.rules.Shuffle != nil {
			epochSeed := mix(mix(uint64(*p.rules.Shuffle)) + uint64(epoch))
			orders[i].ShuffleKey = mix(o.ShuffleKey ^ epochSeed)
		}
	}
	slices.SortFunc(orders, func(a, b store.HeldOrder) int {
		return cmp.Or(cmp.Compare(a.ShuffleKey, b.ShuffleKey), cmp.Compare(a.Ref, b.Ref))
	})
	// Each rank takes every World-th group. The shares are made equal by wrapping round, or by dropping the last few.
	world := max(1, p.rules.World)
	share := (len(orders) + world - 1) / world
	if p.rules.DropLast {
		share = len(orders) / world
	}
	refs := make([]store.HeldRef, share)
	for i := range refs {
		refs[i] = orders[(i*world+p.rules.Rank)%len(orders)].Ref
	}
	return refs, nil
}

func (p *planner) planGroups(ctx context.Context, groups []fileGroup, epoch int) error {
	drafts, err := p.draft(ctx, groups, epoch)
	if err != nil || len(drafts) == 0 {
		return err
	}
	return p.commit(ctx, drafts)
}

// readHeld returns the groups that belong in an epoch, in the order of their refs.
func (p *planner) readHeld(ctx context.Context, refs []store.HeldRef, epoch int) ([]fileGroup, error) {
	fragments, err := p.store.HeldByRef(ctx, refs)
	if err != nil {
		return nil, err
	}
	byIdentity, err := assemble(fragments)
	if err != nil {
		return nil, err
	}
	if len(byIdentity) != len(refs) {
		return nil, model.ErrNotFound // the job has been removed
	}
	byRef := make(map[int64]*fileGroup, len(refs))
	for _, fragment := range fragments {
		byRef[fragment.RefID] = byIdentity[fragment.Identity]
	}
	groups := make([]fileGroup, 0, len(refs))
	for _, ref := range refs {
		g := *byRef[ref.ID()]
		if p.rules.Grouped() {
			if err := p.checkGroupSize(&g); err != nil {
				return nil, err
			}
			g = p.seal(g)
		}
		// A problem is reported once, and not in every epoch.
		if g.Problem == "" || epoch == p.rules.FirstEpoch {
			groups = append(groups, g)
		}
	}
	return groups, nil
}

package catalog

import (
	"context"
	"maps"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// Groups that no task has succeeded on fill new batches, in the order in which they come.
// A batch that has succeeded keeps its members and its number for good. If one of them
// changes, the whole batch is done again, so that its output is replaced and no file counts twice.

// An openBatch is the batch that is being filled.
type openBatch struct {
	members  []fileGroup
	operands int
	// index says where each member is in members.
	index map[store.Identity]int
	// cursors is how far the datasets had been read before its first member.
	cursors map[model.DatasetID]int64
}

// A revisitedBatch is one that has succeeded in an earlier pass, and whose members are being listed again.
type revisitedBatch struct {
	*store.PlannedBatch
	// members is keyed by their offsets among the batch's inputs.
	members map[int]fileGroup
	// inputsSeen is how many of the batch's inputs those account for.
	inputsSeen int
	changed    bool
}

// fillBatches returns the drafts of the batches that some groups complete.
func (p *planner) fillBatches(ctx context.Context, groups []fileGroup, epoch int) ([]*store.PlannedTask, error) {
	ids := make([]store.Identity, len(groups))
	for i := range groups {
		ids[i] = groups[i].identityIn(epoch)
	}
	known, err := p.store.Members(ctx, p.Job.ID, p.seen.candidates(ids))
	if err != nil {
		return nil, err
	}
	var drafts []*store.PlannedTask
	for i, g := range groups {
		old, inputs := known[ids[i]], g.inputs()
		unchanged := old.Inputs != nil && isCurrent(old.Inputs, inputs)
		inThisPass := old.Batch == nil || old.Batch.Position > p.plan.Start
		place, isOpen := p.batch.index[g.identity]
		switch {
		case g.Problem != "":
			drafts = append(drafts, g.draft(epoch))
		case isOpen:
			p.batch.members[place] = g
		case unchanged && inThisPass:
			// It is a repeat.
		case old.Batch != nil && (inThisPass || old.Batch.EverDone && p.following):
			// A listing that never ends may never show the rest of the batch, so it is not waited for.
			drafts = append(drafts, p.redraftBatch(old, inputs))
		case old.Batch != nil && old.Batch.EverDone:
			drafts = append(drafts, p.revisit(old, g, !unchanged)...)
		default:
			drafts = append(drafts, p.addToBatch(g, epoch)...)
			known[ids[i]] = store.Member{Inputs: inputs}
		}
	}
	return drafts, nil
}

// addToBatch returns the drafts of the batches that adding a group closes.
func (p *planner) addToBatch(g fileGroup, epoch int) []*store.PlannedTask {
	var drafts []*store.PlannedTask
	operands := g.operandCount()
	// A group is never split, so one that does not fit starts the next batch.
	if p.batch.operands+operands > p.rules.Batch {
		drafts = p.closeBatch(epoch)
	}
	b := &p.batch
	if b.members == nil {
		b.index, b.cursors = map[store.Identity]int{}, p.readBeforePage
	}
	b.index[g.identity] = len(b.members)
	b.members = append(b.members, g)
	b.operands += operands
	if b.operands >= p.rules.Batch {
		drafts = append(drafts, p.closeBatch(epoch)...)
	}
	return drafts
}

// closeBatch returns the draft of the open batch, if there is one.
func (p *planner) closeBatch(epoch int) []*store.PlannedTask {
	members := p.batch.members
	p.batch = openBatch{}
	if members == nil {
		return nil
	}
	return []*store.PlannedTask{p.draftBatch(members, epoch)}
}

func (p *planner) draftBatch(members []fileGroup, epoch int) *store.PlannedTask {
	whole := concatenate(members)
	whole.keepFileColumns()
	whole.Problem = p.needs.unmetByContents(&whole)
	saved := make([]store.Member, len(members))
	var name []byte
	for i := range members {
		saved[i] = store.Member{Identity: members[i].identityIn(epoch), Inputs: members[i].inputs()}
		name = append(name, members[i].identity[:]...)
	}
	whole.identity = identify(prefixOf(members[0].identity), name)
	draft := whole.draft(epoch)
	draft.Members = saved
	return draft
}

// revisit notes that a member of a done batch has been listed again. It returns the batch's draft once all have been.
func (p *planner) revisit(old store.Member, g fileGroup, changed bool) []*store.PlannedTask {
	b := p.revisited[old.Batch.Number]
	if b == nil {
		b = &revisitedBatch{PlannedBatch: old.Batch, members: map[int]fileGroup{}}
		p.revisited[b.Number] = b
	}
	if _, seen := b.members[old.Offset]; !seen {
		b.inputsSeen += len(old.Inputs)
	}
	b.members[old.Offset] = g
	b.changed = b.changed || changed
	if b.inputsSeen < len(b.Inputs) {
		return nil
	}
	draft := p.closeRevisited(b)
	// Any of its members that this page lists once more must find it as it is now.
	old.Batch.Position = p.plan.Start + 1
	old.Batch.Inputs = draft.Inputs
	return []*store.PlannedTask{draft}
}

// closeRevisited returns a batch as it was or, if a member has changed, with the members that are still listed.
func (p *planner) closeRevisited(b *revisitedBatch) *store.PlannedTask {
	delete(p.revisited, b.Number)
	if !b.changed {
		return new(b.PlannedTask)
	}
	var members []fileGroup
	for _, offset := range slices.Sorted(maps.Keys(b.members)) {
		members = append(members, b.members[offset])
	}
	draft := p.draftBatch(members, b.Epoch)
	draft.Identity = b.Identity
	return draft
}

// closeAllBatches returns the drafts of the batches that were waiting for more when an epoch ended.
func (p *planner) closeAllBatches(epoch int) []*store.PlannedTask {
	var drafts []*store.PlannedTask
	for _, number := range slices.Sorted(maps.Keys(p.revisited)) {
		drafts = append(drafts, p.closeRevisited(p.revisited[number]))
	}
	return append(drafts, p.closeBatch(epoch)...)
}

// redraftBatch returns a member's batch with that member's current inputs.
func (p *planner) redraftBatch(old store.Member, inputs []store.Input) *store.PlannedTask {
	batch := old.Batch
	// Another member of this page may have grown or shrunk, so the offset is found again.
	from := max(0, slices.IndexFunc(batch.Inputs, func(in store.Input) bool { return in.File == old.Inputs[0].File }))
	to := min(len(batch.Inputs), from+len(old.Inputs))
	batch.Inputs = slices.Concat(batch.Inputs[:from], inputs, batch.Inputs[to:])
	batch.Members = append(batch.Members, store.Member{Identity: old.Identity, Inputs: inputs})
	batch.Position = p.plan.Start + 1
	return new(batch.PlannedTask)
}

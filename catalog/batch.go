package catalog

import (
	"bytes"
	"context"
	"encoding/binary"

	"github.com/sluice/sluice/store"
)

// An openBatch is the batch that is being filled.
type openBatch struct {
	members []unit
	files   int
	places  map[store.Identity]int // in members
	// fresh says that it was opened since the plan's cursors were last looked at.
	fresh bool
}

// fillBatches returns the batches that the units complete, and those that did them in an earlier pass.
func (p *planner) fillBatches(ctx context.Context, units []unit, epoch int) (drafts []*store.PlannedTask, err error) {
	ids := make([]store.Identity, len(units))
	for i, u := range units {
		ids[i] = u.identityIn(epoch)
	}
	known, err := p.store.Members(ctx, p.Job.ID, p.seen.sift(ids))
	if err != nil {
		return nil, err
	}
	b := &p.batch
	for i, u := range units {
		old, inputs := known[ids[i]], u.inputs()
		place, isOpen := b.places[u.identity]
		switch unchanged := old.Inputs != nil && covers(old.Inputs, inputs); {
		case u.Problem != "":
			drafts = append(drafts, u.task(epoch))
		case isOpen:
			b.members[place] = u
		case unchanged && (old.Batch == nil || old.Batch.Position > p.plan.Start):
			// A repeat.
		case unchanged && old.Batch.Done:
			drafts = append(drafts, new(old.Batch.PlannedTask))
			old.Batch.Position = p.plan.Start + 1 // so that its other members pass for repeats
		default:
			// A row or group is never split, so one that does not fit starts the next batch.
			if b.files+len(u.Files) > p.rules.Batch {
				drafts = p.closeBatch(drafts, epoch)
			}
			if b.add(u); b.files >= p.rules.Batch {
				drafts = p.closeBatch(drafts, epoch)
			}
			known[ids[i]] = store.Member{Inputs: inputs}
		}
	}
	return drafts, nil
}

func (b *openBatch) add(u unit) {
	if b.members == nil {
		b.places, b.fresh = map[store.Identity]int{}, true
	}
	b.places[u.identity] = len(b.members)
	b.members, b.files = append(b.members, u), b.files+len(u.Files)
}

// closeBatch appends the open batch, if there is one, to drafts.
func (p *planner) closeBatch(drafts []*store.PlannedTask, epoch int) []*store.PlannedTask {
	units := p.batch.members
	if p.batch = (openBatch{}); units == nil {
		return drafts
	}
	whole := unit{Key: units[0].Key}
	members := make([]store.Member, len(units))
	var name []byte
	for i, u := range units {
		members[i] = store.Member{Identity: u.identityIn(epoch), Inputs: u.inputs()}
		name = append(name, u.identity[:]...)
		whole.Files = append(whole.Files, u.Files...)
		if whole.mergeColumns(u.Columns); !bytes.Equal(u.Key, whole.Key) {
			whole.Key = nil
		}
	}
	whole.identity, whole.Problem = identify(binary.BigEndian.Uint32(name), name), p.needs.unmetColumns(whole)
	task := whole.task(epoch)
	task.Members = members
	return append(drafts, task)
}

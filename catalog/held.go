package catalog

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// piece encodes u, or a part of it, for the store.
func (u unit) piece(planned bool) store.Piece {
	content, _ := json.Marshal(u) // numbers and strings always marshal
	return store.Piece{Identity: u.identity, Lot: u.lot, Planned: planned, Content: content}
}

// assemble puts units together from their pieces, which may repeat one another.
func assemble(pieces []store.Piece) (map[store.Identity]*unit, error) {
	units := make(map[store.Identity]*unit, len(pieces))
	places := map[store.Identity]map[model.FileID]int{}
	for _, piece := range pieces {
		part := &unit{identity: piece.Identity, lot: piece.Lot}
		if err := json.Unmarshal(piece.Content, part); err != nil {
			return nil, err
		}
		u := units[piece.Identity]
		if u == nil {
			units[piece.Identity] = part
			continue
		}
		if places[u.identity] == nil {
			places[u.identity] = u.places()
		}
		for _, f := range part.Files {
			u.addFile(f, places[u.identity])
		}
		for _, name := range part.Mixed {
			delete(u.Columns, name)
		}
		u.Mixed = union(u.Mixed, part.Mixed)
		u.mergeColumns(part.Columns)
	}
	return units, nil
}

// planHeld plans an epoch from the units that the store holds. Memory has only their order.
func (p *planner) planHeld(ctx context.Context, epoch int) error {
	if p.rules.pattern == nil && !p.rules.repeats() {
		return nil
	}
	tickets, err := p.store.Tickets(ctx, p.Job.ID, epoch > 0)
	if err != nil {
		return err
	}
	for i, t := range tickets {
		if tickets[i].Lot = 0; p.rules.Shuffle != nil {
			tickets[i].Lot = mix(t.Lot ^ mix(mix(uint64(*p.rules.Shuffle))+uint64(epoch)))
		}
	}
	slices.SortFunc(tickets, func(a, b store.Ticket) int { return cmp.Or(cmp.Compare(a.Lot, b.Lot), cmp.Compare(a.ID, b.ID)) })
	for size := 1; len(tickets) > 0 && !p.full(); {
		some := tickets[:min(size, len(tickets))]
		units, files, err := p.releaseAll(ctx, some, epoch)
		if err != nil {
			return err
		}
		drafts, err := p.draft(ctx, units, epoch)
		if err != nil {
			return err
		}
		if err := p.commit(ctx, drafts); err != nil {
			return err
		}
		tickets, size = tickets[len(some):], max(1, min(2*size, largestCommit*len(some)/files))
	}
	return nil
}

// releaseAll returns the units that belong in an epoch, in the order of their
// tickets, and how many files it has read.
func (p *planner) releaseAll(ctx context.Context, tickets []store.Ticket, epoch int) (units []unit, files int, err error) {
	ids := make([]int64, len(tickets))
	for i, t := range tickets {
		ids[i] = t.ID
	}
	pieces, err := p.store.HeldByTicket(ctx, ids)
	if err != nil {
		return nil, 0, err
	}
	whole, err := assemble(pieces)
	if err != nil {
		return nil, 0, err
	}
	if len(whole) != len(ids) {
		return nil, 0, model.ErrNotFound // the job has been removed
	}
	byTicket := make(map[int64]*unit, len(ids))
	for _, piece := range pieces {
		byTicket[piece.Ticket] = whole[piece.Identity]
	}
	for _, id := range ids {
		u := *byTicket[id]
		if files += len(u.Files); len(u.Files) > maxTaskFiles {
			return nil, 0, groupTooLarge(u)
		}
		if p.rules.pattern != nil {
			u = p.seal(u)
		}
		// A problem is reported once, not in every epoch.
		if u.Problem == "" || epoch == 0 {
			units = append(units, u)
		}
	}
	return units, files, nil
}

// mix is the output function of SplitMix64. Users rely on the order that a
// seed gives, so it must never change.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

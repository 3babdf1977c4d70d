package catalog

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// largestRelease is how many bytes of held units one commit takes: about 22,000
// lone files. In a shuffle each commit rewrites most of an index, so they must be few.
const largestRelease = 1 << 20

// planHeld plans an epoch from the units that the store holds. Memory has only their order.
func (p *planner) planHeld(ctx context.Context, epoch int) error {
	if p.rules.pattern == nil && !p.rules.repeats() {
		return nil
	}
	tickets, err := p.orderOf(ctx, epoch)
	if err != nil {
		return err
	}
	// The units of the next commit are read while this one is written.
	var units []unit
	for limit := 1 << 10; len(tickets)+len(units) > 0 && !p.full(); limit = min(2*limit, largestRelease) {
		n := 0
		for size := 0; n < len(tickets) && size < limit; n++ {
			size += tickets[n].Size()
		}
		var next []unit
		var reading errgroup.Group
		reading.Go(func() (err error) {
			next, err = p.release(ctx, tickets[:n], epoch)
			return err
		})
		if err := cmp.Or(p.planUnits(ctx, units, epoch), reading.Wait()); err != nil {
			return err
		}
		tickets, units = tickets[n:], next
	}
	return nil
}

// orderOf returns what an epoch has yet to plan, shuffled or else as it was listed.
func (p *planner) orderOf(ctx context.Context, epoch int) ([]store.Ticket, error) {
	draws, err := p.store.Draws(ctx, p.Job.ID, epoch > 0)
	for i, d := range draws {
		if draws[i].Lot = 0; p.rules.Shuffle != nil {
			draws[i].Lot = mix(d.Lot ^ mix(mix(uint64(*p.rules.Shuffle))+uint64(epoch)))
		}
	}
	slices.SortFunc(draws, func(a, b store.Draw) int { return cmp.Or(cmp.Compare(a.Lot, b.Lot), cmp.Compare(a.Ticket, b.Ticket)) })
	tickets := make([]store.Ticket, len(draws))
	for i, d := range draws {
		tickets[i] = d.Ticket
	}
	return tickets, err
}

func (p *planner) planUnits(ctx context.Context, units []unit, epoch int) error {
	drafts, err := p.draft(ctx, units, epoch)
	if err != nil || len(drafts) == 0 {
		return err
	}
	return p.commit(ctx, drafts)
}

// release returns the units that belong in an epoch, in the order of their tickets.
func (p *planner) release(ctx context.Context, tickets []store.Ticket, epoch int) ([]unit, error) {
	pieces, err := p.store.HeldByTicket(ctx, tickets)
	if err != nil {
		return nil, err
	}
	whole, err := assemble(pieces)
	if err != nil {
		return nil, err
	}
	if len(whole) != len(tickets) {
		return nil, model.ErrNotFound // the job has been removed
	}
	byTicket := make(map[int64]*unit, len(tickets))
	for _, piece := range pieces {
		byTicket[piece.First] = whole[piece.Identity]
	}
	units := make([]unit, 0, len(tickets))
	for _, t := range tickets {
		u := *byTicket[t.ID()]
		if len(u.Files) > maxTaskFiles {
			return nil, groupTooLarge(u)
		}
		if p.rules.pattern != nil {
			u = p.seal(u)
		}
		// A problem is reported once, not in every epoch.
		if u.Problem == "" || epoch == 0 {
			units = append(units, u)
		}
	}
	return units, nil
}

// mix is the output function of SplitMix64. Users rely on the order that a
// seed gives, so it must never change.
func mix(x uint64) uint64 {
	x += 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

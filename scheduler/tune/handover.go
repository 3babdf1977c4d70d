package tune

import (
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune/inventory"
)

// minRaise is the least step by which a limit rises toward its target, as a share of the target.
const minRaise = 0.15

// A handover moves space between datasets without throwing fetched bytes away.
//
// A limit falls at once, but the stock above it goes only as its jobs use it. So
// a limit rises only into space that is free. If it rose at once, its dataset
// would take the space that the others free, and they would run dry or evict.
type handover struct {
	grants map[model.DatasetID]grant
}

// A grant is one dataset's place in a handover.
type grant struct {
	upper model.Bytes
	held  model.Bytes // its upper limit, or more while stock from a higher limit is left
}

// limitsToward returns limits that are as near their targets as the space allows just now.
func (h *handover) limitsToward(targets []model.Limits, site survey, formula *inventory.Formula) []model.Limits {
	grants := make([]grant, len(targets))
	var targeted, held, wanted float64
	for i, d := range site.statuses {
		last, target := h.grants[d.ID], targets[i].Upper
		g := &grants[i]
		g.upper = min(target, max(last.upper, formula.Floor(i), d.Pinned.Upper))
		g.held = g.upper
		// More stock than it was ever granted is no leftover. It comes of several jobs, each with a stock of its own.
		if d.Stock <= last.held+d.TaskSize {
			g.held = max(g.upper, min(d.Stock, last.held))
		}
		targeted += float64(target)
		held += float64(g.held)
		wanted += float64(max(0, target-g.held))
	}
	free := max(0, max(site.Space, targeted)-held)

	limits := make([]model.Limits, len(targets))
	h.grants = make(map[model.DatasetID]grant, len(targets))
	for i, d := range site.statuses {
		g, target := grants[i], targets[i]
		if free >= wanted || g.held >= target.Upper {
			g.upper = target.Upper
		} else {
			offer := g.held + model.Bytes(float64(target.Upper-g.held)*free/wanted)
			if float64(offer-g.upper) >= minRaise*float64(target.Upper) {
				g.upper = offer
			}
		}
		g.held = max(g.held, g.upper)
		h.grants[d.ID] = g
		limits[i] = model.Limits{Lower: min(target.Lower, g.upper), Upper: g.upper}
	}
	return limits
}

package tune

import (
	"slices"

	"gonum.org/v1/gonum/floats"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune/inventory"
)

const (
	// maxSurplus is how far a limit may stay above what is called for, so that limits do not flutter.
	maxSurplus = 0.1
	// maxUnused is the share of short space that the limits may leave unused, for the same reason.
	maxUnused = 0.02
)

// A proposer passes on only the changes of limits that matter.
type proposer struct {
	handover handover
	latest   map[model.DatasetID]choice
	recorded map[model.DatasetID]model.Limits // each dataset's pins, as they were last recorded
}

// A choice is what a dataset's limits are, where they are heading, and the pins that they were chosen under.
type choice struct{ limits, target, pinned model.Limits }

// propose returns the limits that have moved far enough, or whose pins have changed.
func (p *proposer) propose(site survey, formula *inventory.Formula, priorities inventory.Priorities) []model.Proposal {
	ideal := formula.Limits(priorities)
	targets := slices.Clone(ideal)
	for i, d := range site.statuses {
		if last := p.latest[d.ID]; last.pinned == d.Pinned && !moved(last.target, ideal[i]) {
			targets[i] = last.target
		}
	}
	rebalance(targets, ideal, site.Space, formula.Regime != inventory.Ample)
	limits := p.handover.limitsToward(targets, site, formula)

	var proposals []model.Proposal
	explainer := explainer{site: site, formula: formula, searched: priorities != nil}
	choices := make(map[model.DatasetID]choice, len(limits))
	for i, d := range site.statuses {
		last, next := p.latest[d.ID], choice{limits: limits[i], target: targets[i], pinned: d.Pinned}
		choices[d.ID] = next
		if !fullyPinned(d.Pinned) && (next.limits != last.limits || next.pinned != last.pinned) {
			proposals = append(proposals, model.Proposal{Dataset: d.ID, Limits: next.limits, Reason: explainer.reason(i, next)})
		}
	}
	p.latest = choices
	return proposals
}

// changes returns what to record: the proposals, and any change of pins that no proposal reports.
func (p *proposer) changes(status model.SiteStatus, proposals []model.Proposal) (changes []model.LimitChange) {
	reported := make(map[model.DatasetID]bool, len(proposals))
	add := func(id model.DatasetID, limits model.Limits, reason string) {
		changes = append(changes, model.LimitChange{Time: status.Time, Dataset: id, Limits: limits, Reason: reason})
	}
	for _, proposal := range proposals {
		reported[proposal.Dataset] = true
		add(proposal.Dataset, proposal.Limits, proposal.Reason)
	}
	pins := make(map[model.DatasetID]model.Limits, len(status.Datasets))
	for _, d := range status.Datasets {
		pins[d.ID] = d.Pinned
		if d.Pinned != p.recorded[d.ID] && !reported[d.ID] {
			add(d.ID, d.Under(d.Pinned), describePins(d.Pinned))
		}
	}
	p.recorded = pins
	return changes
}

func moved(from, to model.Limits) bool {
	far := func(from, to model.Bytes) bool {
		return float64(from)*(1+inventory.Slack) < float64(to) || float64(from) > (1+maxSurplus)*float64(to)
	}
	return far(from.Lower, to.Lower) || far(from.Upper, to.Upper)
}

// rebalance moves as few limits as it can to their ideals, until they add up to
// no more than the space and, if that is short, to nearly all of it.
func rebalance(limits, ideal []model.Limits, space float64, short bool) {
	var total, idealTotal float64
	surplus := make([]float64, len(limits))
	for i := range limits {
		total += float64(limits[i].Upper)
		idealTotal += float64(ideal[i].Upper)
		surplus[i] = float64(limits[i].Upper - ideal[i].Upper)
	}
	for range limits {
		var i int
		switch {
		case total > max(space, idealTotal):
			i = floats.MaxIdx(surplus)
		case short && total < (1-maxUnused)*idealTotal:
			i = floats.MinIdx(surplus)
		default:
			return
		}
		limits[i] = ideal[i]
		total -= surplus[i]
		surplus[i] = 0
	}
}

func fullyPinned(pinned model.Limits) bool { return pinned.Lower > 0 && pinned.Upper > 0 }

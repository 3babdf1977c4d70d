package tune

import (
	"fmt"
	"math"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune/inventory"
)

// surplus is how much higher than is called for a limit may stay, so that limits do not flutter.
const surplus = 0.1

// propose returns the limits that have moved enough to matter.
func (t *Tuner) propose(site survey, formula *inventory.Formula, won winner) (proposals []model.Proposal) {
	limits := formula.Limits(won.tweaks)
	next := make(map[model.DatasetID]model.Limits, len(limits))
	var kept, fresh model.Bytes
	for i, id := range site.datasets {
		if next[id] = t.proposed[id].Under(site.Needs[i].Pinned); moved(next[id], limits[i]) {
			next[id] = limits[i]
		}
		kept, fresh = kept+next[id].Upper, fresh+limits[i].Upper
	}
	// Limits that are kept must not add up to more than there is, nor leave space that is needed unused.
	all := float64(kept) > max(site.Space, float64(fresh)) || !formula.CoverFits() && float64(kept) < 0.99*float64(fresh)
	for i, id := range site.datasets {
		if all {
			next[id] = limits[i]
		}
		if pinned := site.Needs[i].Pinned; pinned.Lower > 0 && pinned.Upper > 0 {
			delete(next, id)
		} else if next[id] != t.proposed[id] {
			proposals = append(proposals, model.Proposal{Dataset: id, Limits: next[id], Reason: explain(formula, i, won)})
		}
	}
	t.proposed = next
	return proposals
}

func moved(from, to model.Limits) bool {
	far := func(from, to model.Bytes) bool {
		return float64(from)*(1+inventory.Slack) < float64(to) || float64(from) > (1+surplus)*float64(to)
	}
	return far(from.Lower, to.Lower) || far(from.Upper, to.Upper)
}

func explain(f *inventory.Formula, need int, won winner) string {
	n := f.Needs[need]
	cover := fmt.Sprintf("%v of cover at %v", time.Duration(n.Cover*float64(time.Second)), model.Rate(n.Demand.Level))
	reason := fmt.Sprintf("%s, over a link of %v", cover, model.Rate(f.Links[n.Link].Level))
	switch space := model.Bytes(f.Space); {
	case n.Pinned.Upper > 0:
		reason = cover + ", as far as the pinned upper limit allows"
	case n.Pinned.Lower > 0:
		reason = fmt.Sprintf("the pinned lower limit, and refills for %v", model.Rate(n.Demand.Level))
	case !f.CoverFits() && len(f.Needs) == 1:
		reason = fmt.Sprintf("all of the %v there is: %s does not fit", space, cover)
	case !f.CoverFits():
		reason = fmt.Sprintf("its share of the %v there is: %s does not fit beside the others'", space, cover)
	}
	if won.tweaks == nil {
		return reason + " (closed form)"
	}
	return fmt.Sprintf("%s (genetic search, %v%% cheaper than the closed form)", reason, math.Round(100*won.report.Gain))
}

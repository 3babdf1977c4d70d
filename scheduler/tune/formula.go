package tune

import (
	"fmt"
	"math"
	"time"

	"github.com/sluice/sluice/model"
)

// A need is what one dataset asks of the disk, in bytes and seconds.
type need struct {
	id          model.DatasetID
	demand      float64
	slots, task float64
	lead, cover float64
}

type problem struct {
	needs []need
	space float64
}

type band struct{ lower, upper float64 }

func problemOf(status model.SiteStatus) problem {
	var p problem
	taken := status.Used
	for _, d := range status.Datasets {
		switch {
		case d.Demand > 0 && d.Pinned.Upper > 0:
			taken += max(0, d.Pinned.Upper-d.Stock)
		case d.Demand > 0:
			taken -= d.Stock
			p.needs = append(p.needs, need{
				id: d.ID, demand: float64(d.Demand), slots: float64(max(1, d.Slots)), task: float64(max(1, d.TaskSize)),
				lead: d.Lead.Std().Seconds(), cover: d.Cover.Std().Seconds(),
			})
		case d.Slots == 0:
			taken -= d.Stock - d.InUse
		}
	}
	p.space = float64(max(1, status.Budget-taken))
	if len(p.needs) == 1 {
		p.space = float64(status.Budget)
	}
	return p
}

// reorder is the stock at which a refill must start for the jobs to last through an outage.
func (n need) reorder(outage float64) float64 {
	round := n.slots * n.task
	return round*(1+max(1, math.Ceil(n.demand*(outage+3*n.lead)/round))) + 0.9*n.task
}

func (p problem) closedForm() []band {
	plan := make([]band, len(p.needs))
	var floors, lowers, lots float64
	for _, n := range p.needs {
		floors += n.reorder(0)
		lowers += n.reorder(n.cover)
		lots += n.demand * n.cover / 2
	}
	for i, n := range p.needs {
		floor, lower := n.reorder(0), n.reorder(n.cover)
		switch {
		case floors >= p.space:
			lower = floor * p.space / floors
			plan[i] = band{lower, lower}
		case lowers >= p.space:
			lower = floor + (lower-floor)*(p.space-floors)/(lowers-floors)
			plan[i] = band{lower, lower}
		default:
			plan[i] = band{lower, lower + n.demand*n.cover/2*min(1, (p.space-lowers)/max(1, lots))}
		}
	}
	return plan
}

func (n need) explain(b band) string {
	rate, cover := model.Rate(n.demand), time.Duration(n.cover*float64(time.Second))
	if b.lower < n.reorder(n.cover) {
		return fmt.Sprintf("its whole share of the budget: %v of cover at %v does not fit", cover, rate)
	}
	return fmt.Sprintf("%v of cover at %v", cover, rate)
}

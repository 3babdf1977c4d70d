package tune

import (
	"fmt"
	"math"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
	"github.com/sluice/sluice/scheduler/tune/inventory"
)

// An explainer says in plain words why datasets get their limits. A reason
// names no host but the dataset's own, since other accounts may not know of the rest.
type explainer struct {
	site       survey
	formula    *inventory.Formula
	searched   bool
	closedForm []model.Limits // worked out when it is first needed
}

func (e *explainer) reason(i int, c choice) string {
	reason := e.describeTarget(i, c.target)
	if c.limits != c.target {
		return fmt.Sprintf("rising to %v as other datasets use up their stock; %s", c.target.Upper, reason)
	}
	return reason
}

func (e *explainer) describeTarget(i int, limits model.Limits) string {
	d := &e.site.Datasets[i]
	rate := model.Rate(d.Demand.Level)
	wanted := inWords(e.formula.WantedCover(i))
	covered := e.formula.Covered(i, limits.Lower)

	var reason string
	switch {
	case d.Pinned.Lower > 0:
		return fmt.Sprintf("%s, and the upper follows a demand of %v", describePins(d.Pinned), rate)
	case covered && d.CoverGiven:
		reason = fmt.Sprintf("the %s of cover that was asked for, at %v", wanted, rate)
	case covered:
		reason = fmt.Sprintf("%s of cover at %v: %s", wanted, rate, e.describeHost(i))
	case d.Pinned.Upper > 0:
		return fmt.Sprintf("%s, and is too low for %s of cover at %v", describePins(d.Pinned), wanted, rate)
	case e.formula.Regime == inventory.Scarce:
		return fmt.Sprintf("the %v of space is too little to keep every slot busy at %v", model.Bytes(e.site.Space), rate)
	case len(e.site.Datasets) == 1 && e.site.newcomers == 0:
		reason = fmt.Sprintf("all the space, which is %s of cover at %v where %s is wanted",
			inWords(d.CoverUnder(limits.Lower)), rate, wanted)
	default:
		reason = fmt.Sprintf("space is short, so it gets %s of cover at %v: %s",
			inWords(d.CoverUnder(limits.Lower)), rate, e.describeHost(i))
	}
	if d.Pinned.Upper > 0 {
		return describePins(d.Pinned) + ", and holds " + reason
	}
	return reason + e.describeSearch(i, limits)
}

func describePins(pinned model.Limits) string {
	switch {
	case fullyPinned(pinned):
		return "both limits are pinned"
	case pinned.Lower > 0:
		return "the lower limit is pinned"
	case pinned.Upper > 0:
		return "the upper limit is pinned"
	}
	return "the pins were removed"
}

// describeSearch is empty unless the search has moved the limits noticeably.
func (e *explainer) describeSearch(i int, limits model.Limits) string {
	if !e.searched {
		return ""
	}
	if e.closedForm == nil {
		e.closedForm = e.formula.Limits(nil)
	}
	switch ratio := float64(limits.Lower) / float64(e.closedForm[i].Lower); {
	case ratio > 1+maxSurplus:
		return "; the search moved space here from other datasets"
	case ratio < 1-maxSurplus:
		return "; the search moved space from here to other datasets"
	}
	return ""
}

func (e *explainer) describeHost(i int) string {
	link := e.site.WeakestLink(i)
	dips := describeDips(e.site.Links[link].Dips)
	switch hosts := e.site.statuses[i].Hosts; {
	case link != e.site.Datasets[i].Link:
		return "it is read together with a dataset whose host " + dips
	case len(hosts) == 0:
		return "nothing has been fetched for it yet"
	case len(hosts) == 1:
		return hosts[0] + " " + dips
	case len(hosts) <= maxHosts:
		return "the link to its hosts " + dips
	}
	return "it has too many hosts for their outages to be followed"
}

// describeDips completes a sentence that begins with a host's name.
func describeDips(f predictor.DipForecast) string {
	dips := f.History.Dips
	if len(dips) == 0 {
		return "has no outage or dip on record"
	}
	verb := "was down for"
	for _, dip := range dips {
		if dip.Shortfall < 0.9*dip.Length {
			verb = "fell behind by"
		}
	}
	deepest := inWords(f.Deepest())
	times := fmt.Sprintf("up to %s, %d times", deepest, len(dips))
	switch len(dips) {
	case 1:
		times = deepest + " once"
	case 2:
		times = "up to " + deepest + " twice"
	}
	text := fmt.Sprintf("%s %s in %s of use", verb, times, inWords(min(f.History.Watched, predictor.DipMemory)))
	if s := f.Schedule; s.Confidence > 0.5 {
		text += fmt.Sprintf(", and the next is due in about %s", inWords(max(0, s.Next)))
	}
	return text
}

// inWords rounds a time to a unit of which it has at least two.
func inWords(seconds float64) string {
	switch {
	case seconds < 120:
		return fmt.Sprintf("%.0f s", seconds)
	case seconds < 2*3600:
		return fmt.Sprintf("%.0f minutes", math.Round(seconds/60))
	}
	return fmt.Sprintf("%.0f hours", math.Round(seconds/3600))
}

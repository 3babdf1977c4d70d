package tune

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"

	"github.com/sluice/sluice/internal/history"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
	"github.com/sluice/sluice/sensors"
)

const (
	// maxHosts bounds the work for a dataset whose list spans the web. No dips are tracked beyond it.
	maxHosts = 16
	// minDip is the least shortfall, in seconds beyond a file's usual lead, that counts as a dip.
	minDip = 2
	// saveWatchedEvery is how many seconds in use may go unsaved while a host has no new dip.
	saveWatchedEvery = 30
	// leadGrowth is how fast, each second, the lead of an unsteady host is believed to rise.
	leadGrowth = 1.01
)

// A linkSet tracks the outages and dips of every link in use.
//
// A dataset's hosts count as one link, since an outage of one mirror does no
// harm while another delivers. A link is named after its first host.
type linkSet struct {
	history *history.History // may be nil
	byHost  map[sensors.Host]*link
	leads   map[model.DatasetID]float64 // in seconds, with outages left out
	ticks   int
}

type link struct {
	*predictor.DipTracker
	savedAt float64 // on the tracker's clock
	usedAt  int     // in ticks
}

func newLinkSet(h *history.History) *linkSet {
	return &linkSet{history: h, byHost: map[sensors.Host]*link{}}
}

// linkName is the zero Host, or has only an owner, until the dataset has fetched something.
func linkName(d *model.DatasetStatus) sensors.Host {
	if len(d.Hosts) == 0 {
		return sensors.Host{Owner: d.Owner}
	}
	return sensors.Host{Origin: d.Hosts[0], Owner: d.Owner}
}

// get returns a link. A new one carries on from the dips that earlier runs stored.
func (set *linkSet) get(ctx context.Context, name sensors.Host) *link {
	l := set.byHost[name]
	if l == nil {
		var stored model.DipHistory
		if set.history != nil {
			// A store that fails is reported when it is next written.
			stored, _ = set.history.Dips(ctx, name.Origin, name.Owner)
		}
		l = &link{DipTracker: predictor.NewDipTracker(stored), savedAt: stored.Watched}
		set.byHost[name] = l
	}
	l.usedAt = set.ticks
	return l
}

// lead is a dataset's usual time from a file's first request to its last byte, in seconds.
func (set *linkSet) lead(d *model.DatasetStatus) float64 {
	if lead := set.leads[d.ID]; lead > 0 && set.byHost[linkName(d)].unsteady() {
		return lead
	}
	return d.Lead.Std().Seconds()
}

func (l *link) unsteady() bool { return l != nil && l.Unsteady() }

// observe tells each link what its hosts did in the last elapsed seconds, and returns the histories to store.
func (set *linkSet) observe(
	ctx context.Context, datasets []model.DatasetStatus, hosts map[sensors.Host]sensors.Activity, elapsed float64,
) (toStore []model.HostDips) {
	set.ticks++
	uses := map[sensors.Host]*linkUse{}
	leads := make(map[model.DatasetID]float64, len(datasets))
	for i := range datasets {
		d := &datasets[i]
		if d.Slots == 0 || len(d.Hosts) == 0 || len(d.Hosts) > maxHosts {
			continue
		}
		// A file that waited through an outage lengthens the mean lead for a while.
		// The cover allows for outages already, so they must not count twice.
		leads[d.ID] = min(d.Lead.Std().Seconds(), set.lead(d)*math.Pow(leadGrowth, elapsed))
		name := linkName(d)
		if uses[name] == nil {
			uses[name] = new(linkUse)
		}
		uses[name].add(d, leads[d.ID])
	}
	set.leads = leads

	for name, use := range uses {
		l := set.get(ctx, name)
		dipEnded := l.Observe(use.delivery(name.Owner, hosts, elapsed))
		if h := l.History(); dipEnded || h.Watched-l.savedAt >= saveWatchedEvery {
			l.savedAt = h.Watched
			toStore = append(toStore, model.HostDips{Origin: name.Origin, Owner: name.Owner, DipHistory: h})
		}
	}
	maps.DeleteFunc(set.byHost, func(_ sensors.Host, l *link) bool { return set.ticks-l.usedAt > forgetAfter })
	return toStore
}

// A linkUse sums what the datasets on one link ask of it.
type linkUse struct {
	origins   []string
	demand    float64
	maxLead   float64
	onOrder   float64 // the stock that has yet to arrive
	inFlight  float64 // how much of that a link which keeps up would have
	wantsMore bool
}

func (u *linkUse) add(d *model.DatasetStatus, lead float64) {
	for _, origin := range d.Hosts {
		if !slices.Contains(u.origins, origin) {
			u.origins = append(u.origins, origin)
		}
	}
	u.demand += float64(cmp.Or(d.ByteDemand, d.Demand))
	u.maxLead = max(u.maxLead, lead)
	onOrder := d.Stock - d.Waiting - d.InUse
	u.onOrder += float64(onOrder)
	u.inFlight += float64(d.TaskSize) + 2*lead*float64(d.Demand)
	u.wantsMore = u.wantsMore || onOrder > 0 || d.Stock+d.TaskSize <= d.Lower
}

func (u *linkUse) delivery(owner string, hosts map[sensors.Host]sensors.Activity, elapsed float64) predictor.Delivery {
	d := predictor.Delivery{
		Seconds:   elapsed,
		Demand:    u.demand,
		Backlog:   u.onOrder > u.inFlight,
		Tolerance: minDip + u.maxLead,
	}
	for _, origin := range u.origins {
		host := hosts[sensors.Host{Origin: origin, Owner: owner}]
		d.Bytes += float64(host.Received)
		d.Busy = max(d.Busy, host.BusySeconds)
		// A host that refuses connections has no busy stream, and its files are not on order meanwhile.
		if host.InTrouble && u.wantsMore {
			d.Busy = elapsed
			d.Backlog = true
		}
	}
	return d
}

// Package hostshare makes many machines look like one polite client. It divides
// a site's caps on connections and on rate among them, and makes a refusal that
// one of them meets hold for all.
//
// A machine opens no connection beyond its share, and a connection goes to another
// only once the first has said that it is closed. So the cap holds however late messages are.
package hostshare

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// A member counts as active for this long after it last wanted a connection.
	activeFor = time.Second
	// An active member gets this many times the rate of one that is not.
	activeWeight = 50
)

// A divider is the pure part of a Sharer: time comes in as an argument, and shares come out of step.
type divider struct {
	members []*member
	hosts   map[string]*host
}

// A member is one machine.
type member struct {
	// isSite marks the site's own transfers, which are limited only on the servers that nodes use too.
	isSite   bool
	claims   map[string]*claim // by origin
	wantedAt time.Time

	version int64 // of its last share
	rate    model.Rate
	changed bool // its share must be sent again
	notify  func(model.Share)
}

func newDivider() *divider { return &divider{hosts: map[string]*host{}} }

func (d *divider) add(m *member) {
	m.claims = map[string]*claim{}
	m.changed = true
	d.members = append(d.members, m)
}

func (d *divider) remove(m *member) {
	d.members = slices.DeleteFunc(d.members, func(other *member) bool { return other == m })
	for origin := range m.claims {
		d.dropClaim(m, origin)
	}
}

func (d *divider) dropClaim(m *member, origin string) {
	h := d.hosts[origin]
	h.claims = slices.DeleteFunc(h.claims, func(c *claim) bool { return c.member == m })
	delete(m.claims, origin)
	m.changed = true
	switch {
	case len(h.claims) == 0:
		delete(d.hosts, origin)
	case len(h.claims) == 1 && h.claims[0].member.isSite:
		d.dropClaim(h.claims[0].member, origin)
	}
}

// report takes all that a member asks of servers. Applied is the version of the share that it was keeping to.
func (d *divider) report(m *member, applied int64, uses []model.HostUse, now time.Time) {
	byOrigin := make(map[string]model.HostUse, len(uses))
	for _, use := range uses {
		byOrigin[use.Origin] = use
		if use.Wanted > 0 {
			m.wantedAt = now
		}
		if m.claims[use.Origin] == nil && (!m.isSite || d.hosts[use.Origin] != nil) {
			d.addClaim(m, use, now)
		}
	}
	for origin, c := range m.claims {
		use, listed := byOrigin[origin]
		d.hosts[origin].update(c, applied, use, now)
		if !listed && c.held == 0 {
			d.dropClaim(m, origin)
		}
	}
}

func (d *divider) addClaim(m *member, use model.HostUse, now time.Time) {
	h := d.hosts[use.Origin]
	if h == nil {
		h = &host{firstWanted: now}
		d.hosts[use.Origin] = h
	}
	// Refusals from before it joined say nothing about the cap as it is now.
	c := &claim{member: m, use: model.HostUse{Refusals: use.Refusals}, since: now}
	h.claims = append(h.claims, c)
	m.claims[use.Origin] = c
	m.changed = true
}

// step divides the caps anew, and notifies each member whose share has changed.
func (d *divider) step(maxStreams int, maxRate model.Rate, now time.Time) {
	for _, h := range d.hosts {
		h.divide(maxStreams, now)
	}
	d.divideRate(maxRate, now)
	for _, m := range d.members {
		if m.changed {
			m.changed = false
			m.version++
			m.notify(m.share())
		}
	}
}

func (m *member) share() model.Share {
	share := model.Share{Version: m.version, Rate: m.rate, Streams: make(map[string]int, len(m.claims))}
	for origin, c := range m.claims {
		share.Streams[origin] = c.granted
	}
	return share
}

func (m *member) weight(now time.Time) model.Rate {
	wants := func(c *claim) bool { return c.use.Wanted > 0 }
	if now.Sub(m.wantedAt) < activeFor || slices.ContainsFunc(slices.Collect(maps.Values(m.claims)), wants) {
		return activeWeight
	}
	return 1
}

// divideRate leaves idle members a little, so that they can start without waiting for a new share.
func (d *divider) divideRate(maxRate model.Rate, now time.Time) {
	var total model.Rate
	if maxRate > 0 {
		for _, m := range d.members {
			total += m.weight(now)
		}
	}
	for _, m := range d.members {
		var rate model.Rate
		if maxRate > 0 {
			rate = max(1, maxRate*m.weight(now)/total)
		}
		// A small gain is not worth a message to every member.
		if rate < m.rate || rate > 1.05*m.rate {
			m.rate = rate
			m.changed = true
		}
	}
}

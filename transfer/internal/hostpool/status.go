package hostpool

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// Hosts returns the state of each server for each account, in order of origin.
// An account's logins to one server are counted together.
func (p *Pool) Hosts() []model.HostStatus {
	type key struct{ origin, account string }
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	all := make([]model.HostStatus, 0, len(p.hosts))
	index := make(map[key]int, len(p.hosts))
	for _, h := range p.hosts {
		k := key{h.key.origin, h.key.account}
		if _, seen := index[k]; !seen {
			index[k] = len(all)
			all = append(all, model.HostStatus{Origin: k.origin, Owner: k.account})
		}
		h.addTo(&all[index[k]], now)
	}
	slices.SortFunc(all, func(a, b model.HostStatus) int {
		return cmp.Or(cmp.Compare(a.Origin, b.Origin), cmp.Compare(a.Owner, b.Owner))
	})
	return all
}

func (h *host) addTo(s *model.HostStatus, now time.Time) {
	h.clock(now)
	s.Streams += len(h.leases) + len(h.idle)
	s.Busy += len(h.leases)
	s.Allowed = max(s.Allowed, h.controller.Allowed())
	s.Trouble = max(s.Trouble, h.trouble(now))
	s.Received += model.Bytes(h.received.Load())
	s.BusySeconds += h.busySeconds
	s.StreamRate = max(s.StreamRate, h.controller.PerStream())
}

// trouble says why the host is being waited for, if it is.
func (h *host) trouble(now time.Time) string {
	s := &h.health
	switch {
	case s.fatal != nil && !s.fatalUntil.IsZero():
		return "" // Its files fail, and say why.
	case now.Before(s.pausedUntil), s.failures > 0 && now.Sub(s.failingSince) > time.Second:
		return s.lastError.Error()
	case h.quota.spent(now):
		return fmt.Sprintf("its rate limit allows no more requests until %s", h.quota.resetAt.Format(time.TimeOnly))
	case h.silence(now) > max(downAfter, 8*h.controller.Latency()):
		return "it is not answering"
	}
	return ""
}

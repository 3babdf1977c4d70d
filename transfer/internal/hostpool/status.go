package hostpool

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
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
	if trouble := h.trouble(now); trouble.cause > s.Trouble {
		s.Trouble = trouble.cause
		s.TroubleKind = trouble.kind
		s.TroubleSince = trouble.since
	}
	s.Received += model.Bytes(h.received.Load())
	s.BusySeconds += h.busySeconds
	s.StreamRate = max(s.StreamRate, h.controller.PerStream())
}

// A trouble is why a host is being waited for. The zero value says that it is not.
type trouble struct {
	cause string
	kind  model.TroubleKind
	since time.Time
}

func (h *host) trouble(now time.Time) trouble {
	s := &h.health
	grace := time.Second
	if !s.worked { // A wrong address is given up before this, and is not waited for.
		grace = downAfter
	}
	switch {
	case s.fatal != nil && !s.fatalUntil.IsZero():
		return trouble{} // Its files fail, and say why.
	case s.failures > 0 && (now.Before(s.pausedUntil) || now.Sub(s.failingSince) > grace):
		return trouble{s.lastError.Error(), kindOfTrouble(s.lastError), s.failingSince}
	case now.Before(s.pausedUntil):
		return trouble{s.lastError.Error(), kindOfTrouble(s.lastError), s.failedAt}
	case h.quota.spent(now):
		cause := fmt.Sprintf("its rate limit allows no more requests until %s", h.quota.resetAt.Format(time.TimeOnly))
		return trouble{cause, model.TroubleThrottled, h.path.heardAt}
	}
	usual := 8 * h.controller.Latency()
	if len(h.leases) == 0 {
		usual = 0 // The wait for a greeting counts as latency, and so would excuse itself.
	}
	if silence := h.silence(now); silence > max(downAfter, usual) {
		return trouble{"it is not answering", model.TroubleUnreachable, now.Add(-silence)}
	}
	return trouble{}
}

func kindOfTrouble(err error) model.TroubleKind {
	refusal, answered := errors.AsType[*remote.Error](err)
	switch {
	case !answered:
		return model.TroubleUnreachable
	case refusal.Kind == remote.Unauthorized || refusal.Kind == remote.Expired:
		return model.TroubleLogin
	case refusal.Kind == remote.Busy || refusal.Kind == remote.Forbidden:
		return model.TroubleThrottled
	}
	return model.TroubleErrors
}

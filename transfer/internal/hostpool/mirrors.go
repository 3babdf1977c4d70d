package hostpool

import "time"

const (
	// A mirror may take this long to answer while another is to be had.
	minMirrorPatience = 1500 * time.Millisecond
	// A mirror that is this many times slower than another is passed over, as is one that
	// does not answer. It is tried again after passOverFor.
	outclassedFactor = 8
	passOverFor      = 30 * time.Second
	// A host that has given up a request takes no other for this long, so that a mirror gets it.
	handOverTime = time.Second
)

// yieldsToMirror says whether a download that needs some seconds more should
// be moved to a mirror, which would have to bring some bytes.
func (h *host) yieldsToMirror(l *Lease, present, bytes float64, now time.Time) bool {
	for _, mirror := range l.lag.download.Mirrors {
		other := mirror.host
		if !other.inGoodOrder(now) {
			continue
		}
		// One slow stream is no reason to leave a host.
		hostIsSlow := lagFactor*h.usualRate(l) < other.pace.typical
		if hostIsSlow && l.lags(present, other.secondsFor(bytes, other.pace.typical), false) {
			h.pace = pace{typical: max(1, l.lag.rate), measuredAt: now, passedOverUntil: now.Add(handOverTime)}
			return true
		}
		// A mirror that has run out of work has more of its link for each stream.
		const maxSpeedUp = 4
		speedUp := min(maxSpeedUp, float64(other.controller.Limit())/float64(len(other.leases)+1))
		if other.unserved == 0 && l.lags(present, other.secondsFor(bytes, speedUp*other.pace.typical), true) {
			h.pace.passedOverUntil = now.Add(handOverTime)
			return true
		}
	}
	return false
}

// watchUnanswered moves a request that has had no answer to a mirror.
func (h *host) watchUnanswered(l *Lease, now time.Time) {
	for _, mirror := range l.lag.download.Mirrors {
		other := mirror.host
		patience := max(minMirrorPatience, 8*other.controller.Latency()) << min(l.claim.lags, maxLags)
		if other.inGoodOrder(now) && now.Sub(l.began) > patience {
			h.pace.passedOverUntil = now.Add(passOverFor)
			l.interrupt(ErrOutpaced)
			return
		}
	}
}

func (h *host) inGoodOrder(now time.Time) bool {
	s := &h.health
	return s.failures == 0 && s.fatal == nil && !h.paused(now) && now.After(h.pace.passedOverUntil)
}

// Choose returns those of a file's claims on its mirrors that are worth using
// now. They then share the work by their speed, since each takes more as it finishes.
func (p *Pool) Choose(mirrors []*Claim) []*Claim {
	if len(mirrors) == 1 {
		return mirrors
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	var fastest float64
	for _, c := range mirrors {
		if c.host.inGoodOrder(now) {
			fastest = max(fastest, c.host.pace.typical)
		}
	}
	var chosen []*Claim
	for _, c := range mirrors {
		h := c.host
		outclassed := now.Sub(h.pace.measuredAt) < passOverFor && outclassedFactor*h.pace.typical < fastest
		if !outclassed && h.inGoodOrder(now) && !c.retrier.waiting() {
			chosen = append(chosen, c)
		}
	}
	if len(chosen) == 0 {
		return mirrors
	}
	return chosen
}

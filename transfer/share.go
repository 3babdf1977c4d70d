package transfer

import (
	"sync"

	"github.com/sluice/sluice/model"
)

// rateCaps are the two caps on a pool's rate, of which the lower holds. Zero is no cap.
type rateCaps struct {
	mu          sync.Mutex
	own, shared model.Rate
}

// SetMaxRate caps the rate of all transfers together. Zero lifts the cap.
func (p *Pool) SetMaxRate(limit model.Rate) { p.setRateCap(&p.rates.own, limit) }

func (p *Pool) setRateCap(which *model.Rate, limit model.Rate) {
	p.rates.mu.Lock()
	defer p.rates.mu.Unlock()
	*which = limit
	lower := p.rates.own
	if shared := p.rates.shared; lower == 0 || shared > 0 && shared < lower {
		lower = shared
	}
	p.hosts.SetMaxRate(lower)
}

// Caps returns the most connections to one server and the most bytes a second, as they were configured.
func (p *Pool) Caps() (streams int, rate model.Rate) {
	p.rates.mu.Lock()
	defer p.rates.mu.Unlock()
	return p.config.MaxStreams, p.rates.own
}

// Use returns what the pool asks of each server, for dividing the caps among several machines.
func (p *Pool) Use() []model.HostUse { return p.hosts.Use() }

// SetShare holds the pool to its part of those caps. If exclusive is set,
// it connects to no server that the share does not name.
func (p *Pool) SetShare(share model.Share, exclusive bool) {
	p.setRateCap(&p.rates.shared, share.Rate)
	p.hosts.SetShare(share.Streams, exclusive)
}

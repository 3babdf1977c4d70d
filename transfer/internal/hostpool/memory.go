package hostpool

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	// News is passed to Config.Remember this long after it comes, so that much of it goes together.
	saveAfter = 2 * time.Second
	// When so many servers are remembered, the older half are forgotten.
	maxRemembered = 10_000
)

// memory is what the pool knows of servers apart from its hosts, which come and go.
type memory struct {
	known map[string]recollection // by origin
	news  map[string]model.HostMemory
	timer *time.Timer // set while there is news
}

type recollection struct {
	model.HostMemory
	// awaited says that the server is waited for even if the first try fails.
	awaited bool
}

func newMemory(known []model.HostMemory, awaited bool) memory {
	m := memory{known: map[string]recollection{}, news: map[string]model.HostMemory{}}
	for _, host := range known {
		m.known[model.URL(host.Origin).Origin()] = recollection{host, awaited}
	}
	return m
}

func (m *memory) stop() {
	if m.timer != nil {
		m.timer.Stop()
	}
}

// recall starts a new host from what is remembered of its server.
func (h *host) recall() {
	known := h.pool.memory.known[h.key.origin]
	h.health.worked = known.awaited
	h.controller.Recall(time.Now(), known.Needed, known.Allowed)
	h.controller.SetMaxRate(h.maxRate())
}

// remember records what the host has shown, if that is news.
func (h *host) remember(now time.Time) {
	if h.health.lastGood.url == nil {
		return
	}
	p, m := h.pool, &h.pool.memory
	latest := model.HostMemory{Origin: h.key.origin, Seen: now}
	latest.Needed, latest.Allowed = h.controller.Learnt()
	known := m.known[latest.Origin]
	same := latest.Needed == h.remembered.Needed && latest.Allowed == h.remembered.Allowed
	if same && known.awaited && (now.Sub(known.Seen) < forgetAfter || h.health.failures > 0) {
		return
	}
	h.remembered = latest
	m.known[latest.Origin] = recollection{latest, true}
	m.prune()
	m.news[latest.Origin] = latest
	if m.timer == nil {
		m.timer = time.AfterFunc(saveAfter, func() {
			p.mu.Lock()
			defer p.mu.Unlock()
			if !p.closed { // Otherwise Close saves the news.
				p.spawn(p.saveMemory)
			}
		})
	}
}

func (m *memory) prune() {
	if len(m.known) <= maxRemembered {
		return
	}
	oldestFirst := slices.SortedFunc(maps.Keys(m.known), func(a, b string) int {
		return m.known[a].Seen.Compare(m.known[b].Seen)
	})
	for _, origin := range oldestFirst[:maxRemembered/2] {
		delete(m.known, origin)
	}
}

// saveMemory passes on the news. It takes the pool's lock.
func (p *Pool) saveMemory() {
	p.mu.Lock()
	m := &p.memory
	news := slices.Collect(maps.Values(m.news))
	clear(m.news)
	m.timer = nil
	p.mu.Unlock()
	if len(news) > 0 {
		p.config.Remember(news)
	}
}

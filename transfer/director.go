package transfer

import (
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
	"github.com/sluice/sluice/transfer/remote"
)

func (m *mirror) hasDirector() bool { return m.claim != nil && remote.HasDirector(m.url.Scheme) }

// askDirectors replaces each mirror that is a federation by the caches that its director
// names, so that they share the work, and stand in for each other, as any mirrors do.
func (f *Fetch) askDirectors() {
	var mirrors, replaced []*mirror
	for _, m := range f.mirrors {
		caches := f.cachesOf(m)
		if len(caches) == 0 {
			m.index = len(mirrors)
			mirrors = append(mirrors, m)
			continue
		}
		replaced = append(replaced, m)
		for _, cache := range caches {
			mirror := f.newMirror(len(mirrors), cache)
			mirror.location = m.location // Messages name the file as the user did.
			mirrors = append(mirrors, mirror)
		}
	}
	f.mu.Lock()
	f.mirrors = slices.Clip(mirrors)
	f.mu.Unlock()
	for _, m := range replaced {
		m.close(false)
	}
}

// cachesOf returns none if the director fails. The mirror's own request then meets the same failure, and is judged as any other.
func (f *Fetch) cachesOf(m *mirror) (caches []model.URL) {
	r, err := f.order.Client.request(m.location)
	if err != nil || !m.hasDirector() {
		return nil
	}
	_ = f.pool.hosts.Do(f.ctx, r, func(lease *hostpool.Lease) (err error) {
		if director, ok := lease.Conn.(remote.Director); ok {
			caches, err = director.Mirrors(lease.Context(), r.URL)
		}
		return err
	})
	return caches
}

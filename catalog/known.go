package catalog

import (
	"context"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// maxRecent is how many new files are found through memory before the store indexes them all at once.
const maxRecent = 50_000

// known returns those of the files that any pass has had. The caller holds l.writing.
func (l *listing) known(ctx context.Context, ids []store.Identity) (map[store.Identity]*store.FileRecord, error) {
	state := l.now().Listing
	if l.recent == nil {
		recent, err := l.store.RecentFiles(ctx, state)
		if err != nil {
			return nil, err
		}
		l.recent = recent
	}
	var indexed []store.Identity
	var recent []model.FileID
	for _, identity := range l.seen.sift(ids) {
		if id, found := l.recent[identity]; found {
			recent = append(recent, id)
		} else {
			indexed = append(indexed, identity)
		}
	}
	return l.store.KnownFiles(ctx, state.Dataset, indexed, recent)
}

// index hands the recent files over to the store. The caller holds l.writing.
func (l *listing) index(ctx context.Context) error {
	if state := l.now().Listing; state.Recent > 0 {
		if err := l.store.IndexFiles(ctx, state); err != nil {
			return err
		}
	}
	l.recent = nil
	l.update(func(s *status) { s.Recent = 0 })
	return nil
}

// rest frees the memory of a listing that has ended.
func (l *listing) rest(ctx context.Context) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.seen = sieve{}
	return l.index(ctx)
}

package catalog

import (
	"context"
	"sync"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A listing is the state of one dataset, shared by those who add files to it and those who plan them.
type listing struct {
	store *store.Store

	// writing is held from reading what the store knows until the answer is committed.
	// It guards the three fields below.
	writing sync.Mutex
	// recent has the files that the store has not indexed. It is nil until it is needed.
	recent map[store.Identity]model.FileID
	// names is nil until it is needed too.
	names nameOwners
	seen  bloomFilter

	mu       sync.Mutex
	status   listingStatus
	watchers map[chan<- struct{}]bool
}

type listingStatus struct {
	store.Listing
	// err is why the listing stopped short, if it did.
	err       error
	summaries []SourceSummary
}

func (l *listing) snapshot() listingStatus {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status
}

// update changes the status and wakes the watchers.
func (l *listing) update(change func(*listingStatus)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change(&l.status)
	for w := range l.watchers {
		select {
		case w <- struct{}{}:
		default:
		}
	}
}

// watch signals on wake, which needs a buffer, after every change until stop is called.
func (l *listing) watch(wake chan<- struct{}) (stop func()) {
	l.update(func(*listingStatus) { l.watchers[wake] = true })
	return func() { l.update(func(*listingStatus) { delete(l.watchers, wake) }) }
}

// save commits a new state, with the files and rows that led to it. The caller holds l.writing.
func (l *listing) save(ctx context.Context, state store.Listing, files []*store.FileRecord, rows []savedRow) error {
	var page []byte
	if len(rows) > 0 {
		state.End++
		var err error
		if page, err = encodePage(rows); err != nil {
			return err
		}
	}
	for _, f := range files {
		l.seen.add(f.Identity)
	}
	if err := l.store.SaveListing(ctx, state, files, page); err != nil {
		return err
	}
	l.update(func(s *listingStatus) { s.Listing = state })
	return nil
}

// saveChange commits a change to the state alone.
func (l *listing) saveChange(ctx context.Context, change func(*store.Listing)) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	state := l.snapshot().Listing
	change(&state)
	return l.save(ctx, state, nil, nil)
}

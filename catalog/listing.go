package catalog

import (
	"bytes"
	"context"
	"encoding/gob"
	"sync"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A listing is the meeting point of one dataset's writers and its planners.
type listing struct {
	store *store.Store
	// writing is held from reading what the store knows until the answer is committed.
	writing sync.Mutex
	// recent has the files that the store has not indexed. It is guarded by writing, and nil until it is needed.
	recent map[store.Identity]model.FileID
	// seen is guarded by writing too.
	seen sieve

	mu       sync.Mutex
	status   status
	watchers map[chan<- struct{}]bool
}

type status struct {
	store.Listing
	err     error // why the listing stopped short
	origins []Origin
}

func (l *listing) now() status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.status
}

// update changes the status and wakes the watchers.
func (l *listing) update(change func(*status)) {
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
	l.update(func(*status) { l.watchers[wake] = true })
	return func() { l.update(func(*status) { delete(l.watchers, wake) }) }
}

// save commits a new state, with the files and entries that led to it. The caller holds l.writing.
func (l *listing) save(ctx context.Context, state store.Listing, files []*store.FileRecord, entries []entry) error {
	var page bytes.Buffer
	if len(entries) > 0 {
		state.End++
		if err := gob.NewEncoder(&page).Encode(entries); err != nil {
			return err
		}
	}
	for _, f := range files {
		l.seen.add(f.Identity)
	}
	if err := l.store.SaveListing(ctx, state, files, page.Bytes()); err != nil {
		return err
	}
	l.update(func(s *status) { s.Listing = state })
	return nil
}

// edit commits a change to the state alone.
func (l *listing) edit(ctx context.Context, change func(*store.Listing)) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	state := l.now().Listing
	change(&state)
	return l.save(ctx, state, nil, nil)
}

// An entry is a row as planners see it. Pages hold entries in gob, which keeps
// names that are not UTF-8, so the names of these fields are a stored format.
type entry struct {
	Inputs []store.Input
	// Paths has the path of each input.
	Paths []string
	// Query tells apart files such as "get?id=1" and "get?id=2".
	Query string
	// Source counts the dataset's sources and then its lists.
	Source int
	// Line is the row's line in a list, or zero for a file in a directory.
	Line    int
	Key     string
	Columns map[string]string
	// Facts names the columns that describe the files, not the work.
	Facts []string
	// Problem is why the row was rejected, if it was.
	Problem string
}

func decodePage(p store.Page) (entries []entry, err error) {
	err = gob.NewDecoder(bytes.NewReader(p.Content)).Decode(&entries)
	return entries, err
}

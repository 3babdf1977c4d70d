package catalog

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// maxUnsettled bounds memory. Files past it wait for a later round.
	maxUnsettled = 50_000
	// sightingsAtOnce is how many files the store is asked about at a time.
	sightingsAtOnce = 256
	// followPatience is how long a source that has worked may go on failing.
	followPatience = time.Hour
	// recently is wide enough for a listing that gives only the day, in another time zone.
	recently = 72 * time.Hour
)

// A follower lists sources over and over. The store remembers the files that
// have been taken, and memory holds only those that are still settling.
type follower struct {
	*finder
	settle    time.Duration
	began     time.Time // this round, so all that it sees was true then or later
	sightings []row     // not judged yet
	unsettled map[store.Identity]*watched
}

// A look is all that shows whether a file is being written.
type look struct {
	size     model.Bytes
	modified int64
	tag      string
}

type watched struct {
	look
	since time.Time // when it was first seen to look so, by our clock
	seen  time.Time // the start of the last round that saw it
}

func (f *finder) follow(ctx context.Context, sources []model.URL) error {
	w := &follower{finder: f, settle: cmp.Or(f.Settle, model.DefaultSettle).Std(), unsettled: map[store.Identity]*watched{}}
	var lastGood time.Time
	for {
		switch err := w.scan(ctx, sources); {
		case err == nil:
			lastGood = time.Now()
		case lastGood.IsZero() || time.Since(lastGood) > followPatience || !mayPass(err):
			return err
		}
		// However large the source grows, listing it takes at most a fifth of the time.
		pause := max(w.settle/2, 4*time.Since(w.began))
		if len(w.unsettled) > 0 {
			pause = min(pause, w.settle)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// mayPass allows for a directory that is being replaced, and a server that is being restarted.
func mayPass(err error) bool {
	return !errors.Is(err, model.ErrInvalid) && !remote.Is(err, remote.Unauthorized)
}

func (w *follower) scan(ctx context.Context, sources []model.URL) error {
	w.began, w.sightings = time.Now(), nil
	// A closer look needs a connection, and during the walk the listing may hold the only one.
	var doubtful []row
	judge := func() error {
		more, err := w.judge(ctx, maxUnsettled-len(doubtful))
		doubtful = append(doubtful, more...)
		return err
	}
	walk := walk{remote: w.remote, prune: w.filter.excludes, growing: true, found: func(source int, at address, path string, e remote.Entry) error {
		if !w.filter.admits(path) || w.Include == nil && temporary(path) {
			return nil
		}
		if w.sightings = append(w.sightings, sighting(source, at, path, e)); len(w.sightings) < sightingsAtOnce {
			return nil
		}
		return judge()
	}}
	if err := walk.run(ctx, sources); err != nil {
		return err
	}
	if err := judge(); err != nil {
		return err
	}
	for rows := range slices.Chunk(doubtful, sightingsAtOnce) {
		if err := w.lookCloser(ctx, rows); err != nil {
			return err
		}
	}
	maps.DeleteFunc(w.unsettled, func(_ store.Identity, f *watched) bool { return f.seen.Before(w.began) })
	return nil
}

// temporary knows the names under which rsync, browsers and other programs write a file before renaming it.
func temporary(file string) bool {
	name := path.Base(file)
	return strings.HasPrefix(name, ".") || slices.Contains([]string{".tmp", ".part", ".partial", ".filepart", ".crdownload"}, path.Ext(name))
}

// judge deals with the sightings so far, but returns up to room of them of which the listing shows too little.
func (w *follower) judge(ctx context.Context, room int) (doubtful []row, err error) {
	ids := make([]store.Identity, len(w.sightings))
	for i, r := range w.sightings {
		ids[i] = r.files[0].Identity
	}
	w.listing.writing.Lock()
	known, err := w.listing.known(ctx, ids)
	w.listing.writing.Unlock()
	if err != nil {
		return nil, err
	}
	start := w.listing.now().Start
	for _, r := range w.sightings {
		f := &r.files[0]
		switch old := known[f.Identity]; {
		case old != nil && !differ(old, f):
			// It settled before; perhaps in an earlier run, so that this pass lacks it.
			if old.Position <= start {
				err = w.offer(r)
			}
		case !vague(f):
			err = w.observe(r, look{f.Size, f.Modified.UnixNano(), f.Tag})
		case len(doubtful) < room:
			doubtful = append(doubtful, r)
		}
		if err != nil {
			return nil, err
		}
	}
	w.sightings = w.sightings[:0]
	return doubtful, nil
}

// vague says whether a file could be changing without its listing showing it,
// as FTP and index pages give times only to the minute.
func vague(f *store.FileRecord) bool {
	return f.Tag == "" && f.Modified.Equal(f.Modified.Truncate(time.Minute)) && (f.Modified.IsZero() || time.Since(f.Modified) < recently)
}

func (w *follower) lookCloser(ctx context.Context, rows []row) error {
	entries := make([]remote.Entry, len(rows))
	var group errgroup.Group
	group.SetLimit(lookahead)
	for i, r := range rows {
		group.Go(func() error {
			e, err := w.remote.Stat(ctx, r.files[0].URLs[0])
			if _, refused := errors.AsType[*remote.Error](err); refused {
				// The listing's word must do. If the file cannot be fetched either, its task will say why.
				e, err = remote.Entry{Size: r.files[0].Size}, nil
			}
			entries[i] = e
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	for i, e := range entries {
		if err := w.observe(rows[i], look{e.Size, e.ModTime.UnixNano(), e.Tag}); err != nil {
			return err
		}
	}
	return nil
}

// observe takes a file once it has looked the same for long enough.
func (w *follower) observe(r row, now look) error {
	id := r.files[0].Identity
	switch f := w.unsettled[id]; {
	case f == nil && len(w.unsettled) >= maxUnsettled:
	case f == nil || f.look != now:
		w.unsettled[id] = &watched{now, time.Now(), w.began}
	case w.began.Sub(f.since) < w.settle:
		f.seen = w.began
	default:
		delete(w.unsettled, id)
		return w.offer(r)
	}
	return nil
}

package catalog

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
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
	// maxUnsettled bounds memory. Rows past it wait for a later round.
	maxUnsettled = 50_000
	// rowsPerLookUp is how many rows the store is asked about at a time.
	rowsPerLookUp = 256
	// maxOutage is how long a source that has worked may go on failing.
	maxOutage = time.Hour
	// recentWindow is wide enough for a listing that gives only the day, in another time zone.
	recentWindow = 72 * time.Hour
)

// A follower lists sources over and over, and takes each row once its files have stopped changing.
// The store remembers the files that have been taken, and memory holds only the rows that are still settling.
type follower struct {
	finder *finder
	// take records a row that has settled.
	take       func(row) error
	settleTime time.Duration
	// unsettled is keyed by the identity of each row's first file.
	unsettled map[store.Identity]*unsettledRow

	// roundStart is when this round began, so all that it sees was true then or later.
	roundStart time.Time
	// unjudged has the rows of this round that the store has not been asked about.
	unjudged []row
	// needStat has those of which the listing shows too little.
	needStat []row
}

type unsettledRow struct {
	// state is a hash of all that shows whether its files are being written.
	state uint64
	// since is when it was first seen in that state, by our clock.
	since time.Time
	// lastRound is the start of the last round that saw it.
	lastRound time.Time
}

// A fileState is all that shows whether a file is being written.
type fileState struct {
	size     model.Bytes
	modified int64
	tag      string
}

var stateSeed = maphash.MakeSeed()

func hashStates(states []fileState) uint64 {
	var h maphash.Hash
	h.SetSeed(stateSeed)
	for _, state := range states {
		maphash.WriteComparable(&h, state)
	}
	return h.Sum64()
}

// newFollower puts a follower between a finder and what takes its rows.
func newFollower(ctx context.Context, f *finder) *follower {
	w := &follower{
		finder:     f,
		take:       f.out,
		settleTime: cmp.Or(f.Settle, model.DefaultSettle).Std(),
		unsettled:  map[store.Identity]*unsettledRow{},
	}
	f.out = func(r row) error { return w.add(ctx, r) }
	return w
}

func (w *follower) run(ctx context.Context, sources []model.URL) error {
	var lastSuccess time.Time
	for {
		switch err := w.round(ctx, sources); {
		case err == nil:
			lastSuccess = time.Now()
		case lastSuccess.IsZero() || time.Since(lastSuccess) > maxOutage || !mayBeTransient(err):
			return err
		}
		// However large the source grows, listing it takes at most a fifth of the time.
		pause := max(w.settleTime/2, 4*time.Since(w.roundStart))
		if len(w.unsettled) > 0 {
			pause = min(pause, w.settleTime)
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// mayBeTransient allows for a directory that is being replaced, and a server that is being restarted.
func mayBeTransient(err error) bool {
	return !errors.Is(err, model.ErrInvalid) && !remote.Is(err, remote.Unauthorized)
}

// isTemporary knows the names under which rsync, browsers and other programs write a file before renaming it.
func isTemporary(file string) bool {
	name := path.Base(file)
	return strings.HasPrefix(name, ".") ||
		slices.Contains([]string{".tmp", ".part", ".partial", ".filepart", ".crdownload"}, path.Ext(name))
}

// round lists the sources once.
func (w *follower) round(ctx context.Context, sources []model.URL) error {
	w.roundStart = time.Now()
	w.unjudged, w.needStat = nil, nil
	w.finder.sidecars.reset()
	if err := w.finder.findInSources(ctx, sources); err != nil {
		return err
	}
	if err := w.judge(ctx); err != nil {
		return err
	}
	// This waits for the end of the walk, during which the listing may hold the only connection.
	for rows := range slices.Chunk(w.needStat, rowsPerLookUp) {
		if err := w.observeByStat(ctx, rows); err != nil {
			return err
		}
	}
	maps.DeleteFunc(w.unsettled, func(_ store.Identity, r *unsettledRow) bool { return r.lastRound.Before(w.roundStart) })
	return nil
}

func (w *follower) add(ctx context.Context, r row) error {
	switch {
	case r.Problem != "" && len(r.files) > 0:
		return nil // its sidecar may yet arrive
	case r.Problem != "":
		return model.Invalidf("%s", r.Problem)
	}
	w.unjudged = append(w.unjudged, r)
	if len(w.unjudged) < rowsPerLookUp {
		return nil
	}
	return w.judge(ctx)
}

// judge deals with the rows that have been listed since it was last called.
func (w *follower) judge(ctx context.Context) error {
	l := w.finder.listing
	l.writing.Lock()
	known, err := l.lookUp(ctx, w.unjudged)
	l.writing.Unlock()
	if err != nil {
		return err
	}
	for _, r := range w.unjudged {
		unchanged, inThisPass := compareWithStore(r, known)
		switch {
		case unchanged && inThisPass:
		case unchanged:
			err = w.take(r) // it settled in an earlier run
		case !slices.ContainsFunc(r.files, hasCoarseModTime):
			err = w.observe(r, listedStates(r))
		case len(w.needStat) < maxUnsettled:
			w.needStat = append(w.needStat, r)
		}
		if err != nil {
			return err
		}
	}
	w.unjudged = w.unjudged[:0]
	return nil
}

// compareWithStore says whether all of a row's files are stored as they are now, and all in the current pass.
func compareWithStore(r row, known knownFiles) (unchanged, inThisPass bool) {
	inThisPass = true
	for i := range r.files {
		stored := known.match(&r.files[i]).stored
		if stored == nil || Differ(stored, &r.files[i].FileRecord) {
			return false, false
		}
		inThisPass = inThisPass && known.inThisPass(stored)
	}
	return true, inThisPass
}

// hasCoarseModTime says whether a file could be changing without its listing
// showing it, as FTP and index pages give times only to the minute.
func hasCoarseModTime(f listedFile) bool {
	isWholeMinute := f.Modified.Equal(f.Modified.Truncate(time.Minute))
	return f.Tag == "" && isWholeMinute && (f.Modified.IsZero() || time.Since(f.Modified) < recentWindow)
}

func listedStates(r row) []fileState {
	states := make([]fileState, len(r.files))
	for i, f := range r.files {
		states[i] = fileState{f.Size, f.Modified.UnixNano(), f.Tag}
	}
	return states
}

// observeByStat asks the server about each file of some rows.
func (w *follower) observeByStat(ctx context.Context, rows []row) error {
	states := make([][]fileState, len(rows))
	var requests errgroup.Group
	requests.SetLimit(maxRequests)
	for i, r := range rows {
		states[i] = listedStates(r)
		for j, f := range r.files {
			requests.Go(func() error {
				e, err := w.finder.remote.Stat(ctx, f.URLs[0])
				if remote.IsError(err) {
					return nil // the listing's word must do, and if the file cannot be fetched either, its task will say why
				}
				states[i][j] = fileState{e.Size, e.ModTime.UnixNano(), e.Tag}
				return err
			})
		}
	}
	if err := requests.Wait(); err != nil {
		return err
	}
	for i, r := range rows {
		if err := w.observe(r, states[i]); err != nil {
			return err
		}
	}
	return nil
}

// observe takes a row once it has looked the same for long enough.
func (w *follower) observe(r row, states []fileState) error {
	id, state := r.files[0].Identity, hashStates(states)
	switch seen := w.unsettled[id]; {
	case seen == nil && len(w.unsettled) >= maxUnsettled:
	case seen == nil || seen.state != state:
		w.unsettled[id] = &unsettledRow{state: state, since: time.Now(), lastRound: w.roundStart}
	case w.roundStart.Sub(seen.since) < w.settleTime:
		seen.lastRound = w.roundStart
	default:
		delete(w.unsettled, id)
		return w.take(r)
	}
	return nil
}

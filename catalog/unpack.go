package catalog

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
)

const (
	// maxWaitingRows is how far a listing may run ahead of the archive that is being read. It is
	// large because a listing that had to wait might hold the only connection that the server allows.
	maxWaitingRows = 100_000
	// Up to maxRequests archives are opened before their turn, so long as what they read ahead fits in openAheadMemory.
	openAheadMemory = 96 << 20
)

// An unpacker stands between a finder and the listing, and puts each archive's members in its place.
// It reads one archive at a time, so that their order does not depend on timing.
type unpacker struct {
	model.Dataset
	store  *store.Store
	remote Remote
	filter filter
	out    func(row) error

	// taken has the archives that a follower has given, which it gives again in every round.
	taken   map[store.Identity]*store.FileRecord
	lookups []*memberLookup // the latest last
	// counts is what the members add to each of the finder's summaries.
	counts map[int]*SourceSummary
}

func newUnpacker(f *finder) *unpacker {
	return &unpacker{
		Dataset: f.Dataset,
		store:   f.listing.store,
		remote:  f.remote,
		filter:  newFilter(f.Listing),
		out:     f.out,
		taken:   map[store.Identity]*store.FileRecord{},
		counts:  map[int]*SourceSummary{},
	}
}

// findAndUnpack is find for a dataset whose archives are to be opened.
func (f *finder) findAndUnpack(ctx context.Context) error {
	u := newUnpacker(f)
	group, ctx := errgroup.WithContext(ctx)
	found := newQueue(ctx)
	found.limit = maxWaitingRows
	f.out = found.put
	group.Go(func() error {
		defer found.close()
		return f.find(ctx)
	})
	opened := make(chan *openedRow, maxRequests)
	group.Go(func() error {
		defer close(opened)
		return u.openAll(ctx, found, opened)
	})
	group.Go(func() error { return u.unpackAll(ctx, opened) })
	err := group.Wait()
	for o := range opened {
		o.close()
	}
	for source, members := range u.counts {
		f.summaries[source].add(members)
	}
	return err
}

// mayBeArchive says whether a file is to be opened. One that its user has named is, whatever it is called.
func mayBeArchive(r *row, f *listedFile) bool {
	if r.inListedDir {
		return isNamedAsArchive(f.Path)
	}
	// An archive inside another is a plain member.
	return r.list == "" || isNamedAsArchive(f.Path) && cutMember(f.URLs[0]) == ""
}

func isNamedAsArchive(name string) bool {
	return archive.FormatOf(name) != "" || archive.IsUnsupported(name)
}

// An openedRow is a row on its way to its turn.
type openedRow struct {
	row
	// ready is closed once the fields below are set. They stay empty for a row that is no archive.
	ready   chan struct{}
	index   *tarIndex
	archive *transfer.Archive // nil if the index is complete, or if it was too large to open before its turn
	err     error
	rank    uint64
	release func()
}

func (o *openedRow) close() {
	if o.ready == nil {
		return
	}
	<-o.ready
	o.closeArchive()
	o.release()
}

func (o *openedRow) closeArchive() {
	if o.archive != nil {
		o.archive.Close()
	}
}

// openAll begins to open the archives that come next, so that each does not cost several round trips.
func (u *unpacker) openAll(ctx context.Context, found *queue, opened chan<- *openedRow) error {
	memory := semaphore.NewWeighted(openAheadMemory)
	var rank uint64
	for rows := range found.batches {
		for _, r := range rows {
			rank++
			o := &openedRow{row: u.checkRow(r), rank: rank}
			if o.Problem == "" && len(o.files) == 1 && mayBeArchive(&o.row, &o.files[0]) {
				if u.isTakenAlready(&o.files[0]) {
					continue
				}
				if err := u.openAhead(ctx, o, memory); err != nil {
					return err
				}
			}
			select {
			case opened <- o:
			case <-ctx.Done():
				o.close()
				return ctx.Err()
			}
		}
	}
	return ctx.Err()
}

// checkRow rejects a row whose archives cannot be unpacked.
func (u *unpacker) checkRow(r row) row {
	i := slices.IndexFunc(r.files, func(f listedFile) bool { return mayBeArchive(&r, &f) && isNamedAsArchive(f.Path) })
	switch {
	case i < 0 || r.Problem != "":
		return r
	case archive.IsUnsupported(r.files[i].Path):
		return r.rejected("%q cannot be unpacked: `unpack` reads zip, and tar with gzip, zstd, bzip2 or xz; leave it out with %s",
			r.files[i].Path, excludeAdvice(r.files[i].Path))
	case len(r.files) > 1:
		return r.rejected("%q is one of several files of a task, so it cannot be unpacked: give it a row of its own",
			r.files[i].Path)
	}
	return r
}

func (u *unpacker) isTakenAlready(f *listedFile) bool {
	if !u.Follow {
		return false
	}
	earlier := u.taken[f.Identity]
	u.taken[f.Identity] = new(f.FileRecord)
	return earlier != nil && !Differ(earlier, &f.FileRecord)
}

func (u *unpacker) openAhead(ctx context.Context, o *openedRow, memory *semaphore.Weighted) error {
	// The index of a large zip may take as much memory as the window of a tar.
	weight := int64(transfer.TarWindow)
	if size := o.files[0].Size; size >= 0 {
		weight = min(weight, int64(size))
	}
	if err := memory.Acquire(ctx, weight); err != nil {
		return err
	}
	o.ready = make(chan struct{})
	o.release = func() { memory.Release(weight) }
	go func() {
		defer close(o.ready)
		o.err = u.loadIndex(ctx, o)
		// A large tar would stop at the end of its window, and might then hold a connection that an earlier one needs.
		if o.err == nil && (o.index == nil || o.index.Size >= 0 && o.index.Size <= transfer.TarWindow) {
			o.err = u.open(ctx, o)
		}
	}()
	return nil
}

// loadIndex does nothing for a zip, which has an index of its own.
func (u *unpacker) loadIndex(ctx context.Context, o *openedRow) (err error) {
	if file := &o.files[0]; archive.FormatOf(file.Path) != model.Zip {
		o.index, err = u.loadTarIndex(ctx, file)
	}
	return err
}

// open does nothing if the archive is open already, or need not be read.
func (u *unpacker) open(ctx context.Context, o *openedRow) (err error) {
	order := transfer.ArchiveOrder{File: o.files[0].File, Rank: o.rank}
	if o.index != nil {
		order.Listed = o.index.listed
	}
	if o.archive == nil && (o.index == nil || !o.index.complete) {
		o.archive, err = u.remote.OpenArchive(ctx, order)
	}
	return err
}

func (u *unpacker) unpackAll(ctx context.Context, opened <-chan *openedRow) error {
	for o := range opened {
		err := u.unpack(ctx, o)
		o.close()
		if err != nil {
			return err
		}
	}
	return nil
}

// unpack passes on a row's members, or else the row. An archive that cannot be read fails alone, after its whole members.
func (u *unpacker) unpack(ctx context.Context, o *openedRow) error {
	if o.ready == nil {
		r, err := u.findNamedMembers(ctx, o.row)
		if err != nil {
			return err
		}
		return u.passOn(r)
	}
	<-o.ready
	members := u.newMemberLister(o)
	err := o.err
	if err == nil {
		var skipped int64
		skipped, err = u.eachMember(ctx, o, members.offer)
		u.countsOf(o.Source).Skipped += skipped
	}
	if flushErr := members.sidecars.flush(ctx); flushErr != nil {
		return flushErr
	}
	file := &o.files[0]
	switch {
	case err == nil || ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, errJournal):
		return err
	case errors.Is(err, archive.ErrNotArchive) && !isNamedAsArchive(file.Path):
		return u.passOn(o.row)
	}
	return u.passOn(o.rejected("unpack %s: %v", display(file.URLs[0]), err))
}

// passOn filters and counts a row that is no archive. The finder has not filtered any that might have been one.
func (u *unpacker) passOn(r row) error {
	if r.Problem == "" && len(r.files) == 1 && !u.filter.admits(r.files[0].Path) {
		u.countsOf(r.Source).Filtered++
		return nil
	}
	u.countsOf(r.Source).count(r)
	return u.out(r)
}

func (u *unpacker) countsOf(source int) *SourceSummary {
	if u.counts[source] == nil {
		u.counts[source] = &SourceSummary{}
	}
	return u.counts[source]
}

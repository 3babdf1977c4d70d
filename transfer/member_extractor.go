package transfer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/model"
)

const (
	// maxRun bounds the neighbours that are read as one range, since one goroutine unpacks them in turn.
	maxRun = 4 << 20
	// A reader takes between minWindow and maxWindow of the readerMemory that a client has for each server.
	minWindow, maxWindow, readerMemory = 1 << 20, 32 << 20, 128 << 20
)

// An extractor reads the members that a client orders and that no pass holds.
// Where an archive can be read at any offset, each run of neighbours is one range.
// Otherwise a cursor goes through the archive from its start.
type extractor struct {
	client *Client

	mu sync.Mutex
	// memory is kept apart by origin, so that a slow server holds up no other.
	memory  map[string]*semaphore.Weighted
	cursors []*cursor // the one that was used last is last
	// rewinds counts the cursors that were made for a member which another had passed.
	rewinds int
}

// An archiveKey is equal for the members of one version of an archive.
type archiveKey struct {
	url  model.URL
	size model.Bytes
}

func byStart(a, b *memberFetch) int { return cmp.Compare(a.member().Start, b.member().Start) }

func (x *extractor) start(fetches ...*memberFetch) {
	byArchive := map[archiveKey][]*memberFetch{}
	var keys []archiveKey
	for _, f := range fetches {
		file := f.order.File.Archive()
		key := archiveKey{file.URLs[0], file.Size}
		if byArchive[key] == nil {
			keys = append(keys, key)
		}
		byArchive[key] = append(byArchive[key], f)
	}
	for _, key := range keys {
		members := byArchive[key]
		slices.SortStableFunc(members, byStart)
		if members[0].member().Sequential {
			x.addToCursors(key, members)
			continue
		}
		for len(members) > 0 {
			run := members[:runLength(members)]
			members = members[len(run):]
			x.client.pool.fetches.Go(func() { x.readRun(run) })
		}
	}
}

// runLength says how many of some members, which are in order, should be read as one range with the first.
func runLength(members []*memberFetch) int {
	first := members[0].member()
	// Between neighbours there may be the entry of a directory, and in a tar some padding.
	usualGap := model.Bytes(128)
	if first.Format == model.Tar {
		usualGap = 1024
	}
	for i := 1; i < len(members); i++ {
		previous, next := members[i-1].member(), members[i].member()
		gap := next.Start - previous.End
		if gap < 0 || gap > usualGap+(next.End-next.Start)/16 || next.End-first.Start > maxRun {
			return i
		}
	}
	return len(members)
}

// readRun unpacks neighbours from one range of their archive.
func (x *extractor) readRun(run []*memberFetch) {
	ctx, cancel := context.WithCancel(x.client.pool.ctx)
	defer cancel()
	var waiting atomic.Int64
	waiting.Store(int64(len(run)))
	rank := run[0].order.Rank
	for _, f := range run {
		rank = min(rank, f.order.Rank)
		f.notifyEnd(func() {
			if waiting.Add(-1) == 0 {
				cancel()
			}
		})
	}
	first, end := run[0].member(), run[len(run)-1].member().End
	if first.ArchiveSize >= 0 {
		end = max(first.Start+1, min(end, first.ArchiveSize))
	}
	order := ReadOrder{
		File:        run[0].order.File.Archive(),
		Offset:      first.Start,
		Length:      end - first.Start,
		SelfChecked: first.Format == model.Zip,
		FailIfDown:  true,
		Rank:        rank,
		Window:      min((end - first.Start).RoundUp(minWindow), maxWindow),
	}
	release, err := x.reserveMemory(ctx, order)
	if err != nil {
		return // Every fetch has ended, or is ending with the pool.
	}
	defer release()
	source := x.client.openSource(ctx, order)
	defer source.close()
	at := &archive.CountingReader{Reader: source, Count: first.Start}
	for i := range run {
		x.extract(run[i:i+1], source, at)
	}
}

func (x *extractor) reserveMemory(ctx context.Context, o ReadOrder) (release func(), err error) {
	origin := o.File.URLs[0].Origin()
	x.mu.Lock()
	if x.memory == nil {
		x.memory = map[string]*semaphore.Weighted{}
	}
	if x.memory[origin] == nil {
		x.memory[origin] = semaphore.NewWeighted(readerMemory)
	}
	memory := x.memory[origin]
	x.mu.Unlock()
	return func() { memory.Release(int64(o.Window)) }, memory.Acquire(ctx, int64(o.Window))
}

// extract reads on to one member, and ends its fetches. At reads from source.
func (x *extractor) extract(fetches []*memberFetch, source *archiveSource, at *archive.CountingReader) {
	file := fetches[0].order.File
	err := skipTo(at, file.Member.Start, fetches)
	if err == nil {
		buffer := buffers.Get().(*[bufferSize]byte)
		err = archive.Extract(&memberWriter{fetches: fetches}, at, file, buffer[:])
		buffers.Put(buffer)
	}
	if err != nil && source.hasFailed() {
		err = source.failure()
	}
	// The bytes may have been damaged on their way, so a member gets a second chance.
	mayBeTransient := err != nil && !source.hasFailed() && !errors.Is(err, archive.ErrMoved)
	for _, f := range fetches {
		if mayBeTransient && !f.damaged && !f.hasEnded() {
			f.damaged = true
			x.start(f)
		} else {
			f.end(err)
		}
	}
}

// skipTo reads up to an offset, for as long as any of some fetches wants it to.
func skipTo(at *archive.CountingReader, offset model.Bytes, fetches []*memberFetch) error {
	const step = 1 << 20
	for {
		switch {
		case !slices.ContainsFunc(fetches, func(f *memberFetch) bool { return !f.hasEnded() }):
			return context.Canceled
		case at.Count > offset:
			return errors.New("another member overlaps it: the archive is damaged")
		case at.Count == offset:
			return nil
		}
		if err := at.Skip(min(step, offset-at.Count)); err != nil {
			return err
		}
	}
}

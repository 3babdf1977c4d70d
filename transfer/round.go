package transfer

import (
	"context"
	"slices"
	"time"

	"github.com/sluice/sluice/internal/streams"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/internal/hostpool"
)

// A round is the part of a fetch's state that is thrown away when it begins again.
type round struct {
	size      model.Bytes // or model.UnknownSize
	wanted    model.Span  // all that there may be, unless a Reader has asked for a part
	version   string
	modTime   time.Time // zero unless a server has said
	confirmed bool      // a server has stated the size and the version
	ranges    bool      // that server can start at an offset
	// resumable says that ranges can be asked for, and shown to be of the same content.
	resumable bool
	// shared says that any mirror may serve any range, because a digest will show whether they agree.
	shared bool

	// sources are the mirrors that have been given a piece. Unless the round is shared, there is only one.
	sources []*mirror
	latest  *mirror // the one to blame if the round goes wrong

	have   spans // written
	todo   spans // neither written nor taken by a piece
	pieces []*piece
	// helpers counts the goroutines, other than pieces, that are reading the sink.
	helpers int

	err        error // why it has been ended early
	concluding bool

	check       checker
	record      record
	mirrorCheck *time.Timer // set only for a window that has several mirrors
}

// fileEnd is where the file ends, as far as is known.
func (r *round) fileEnd() model.Bytes {
	if r.size < 0 {
		return endless
	}
	return r.size
}

// end is where the round's work ends.
func (r *round) end() model.Bytes { return min(r.fileEnd(), r.wanted.End) }

// prefix is how far the file has been written with no gap.
func (r *round) prefix() model.Bytes { return r.have.prefix(r.wanted.Start) }

func (r *round) stopTimers() {
	r.record.stopTimer()
	if r.mirrorCheck != nil {
		r.mirrorCheck.Stop()
	}
}

func (r *round) isBoundTo(m *mirror) bool {
	return !r.shared && len(r.sources) > 0 && r.sources[0] == m
}

func (r *round) accepts(m *mirror) bool { return r.shared || len(r.sources) == 0 || r.sources[0] == m }

func (r *round) addSource(m *mirror) {
	r.latest = m
	if !slices.Contains(r.sources, m) {
		r.sources = append(r.sources, m)
	}
}

// stop ends the round with err, unless something has already.
func (r *round) stop(err error) {
	if r.err != nil || r.concluding {
		return
	}
	r.err = err
	for _, p := range r.pieces {
		p.cancel(err)
	}
}

// beginRound starts a round, with any parts that an earlier fetch left.
func (f *Fetch) beginRound(from Progress) {
	f.mu.Lock()
	defer f.mu.Unlock()
	file := f.order.File
	r := &round{size: file.Size, shared: file.Digest != "" && !f.strict, check: checker{want: file.Digest}}
	if f.sizeDoubted {
		r.size = model.UnknownSize
	}
	r.wanted = model.Span{End: endless}
	if f.window != nil {
		f.beginWindowLocked(r)
	}
	if len(from.Parts) > 0 {
		r.size = from.Size
		r.version = from.Version
		r.confirmed = true
		r.resumable = true
		r.record.parts = from.Parts
		r.addSource(f.mirrors[min(from.Mirror, len(f.mirrors)-1)])
		for _, part := range from.Parts {
			r.have = r.have.with(part.Span)
		}
	}
	r.todo = r.have.gaps(r.wanted.Start, r.end())
	if len(r.todo) == 0 {
		// Only an answer shows that an empty file exists, and gives the
		// version and digest to check a resumed one that is all written against.
		r.todo = spans{{Start: max(0, r.size-1), End: r.size}}
	}
	f.round = r
	f.writtenBytes.Store(int64(r.have.total()))
	f.updateLocked()
}

// updateLocked follows every change to the round. It tells each mirror's host how
// many streams the fetch can use, and concludes the round once nothing is left to wait for.
func (f *Fetch) updateLocked() {
	r := f.round
	if r == nil || r.concluding {
		return
	}
	f.knownSize.Store(int64(r.size))
	if f.ctx.Err() != nil {
		r.stop(context.Canceled)
	}
	chosen := f.chooseMirrorsLocked()
	for _, m := range f.mirrors {
		if slices.Contains(chosen, m) {
			m.want(f.piecesLeftLocked(m))
		} else {
			m.want(0, 0)
		}
	}
	if len(r.pieces) == 0 && r.helpers == 0 && (r.err != nil || len(r.todo) == 0) {
		r.concluding = true
		r.stopTimers()
		go f.concludeRound(r)
	}
}

// piecesLeftLocked says how many more requests could be made of a mirror now, and for how many bytes.
func (f *Fetch) piecesLeftLocked(m *mirror) (pieces int, bytes model.Bytes) {
	r := f.round
	bytes = min(r.todo.total(), f.allowed)
	if r.size < 0 && f.window == nil {
		return 1, bytes
	}
	size, _ := f.pieceSizeLocked(m, nil)
	if f.window == nil {
		return max(len(r.todo), int(piecesIn(r.todo.total(), size))), bytes
	}
	pieces, bytes = f.piecesInWindowLocked(size)
	if r.size < 0 {
		pieces = min(1, pieces)
	}
	return pieces, bytes
}

// piecesIn is how many equal pieces of about some size a length is cut into.
func piecesIn(length, size model.Bytes) model.Bytes { return max(1, (length+size/2)/size) }

// pieceSizeLocked is how much of the file a request to a mirror should ask for, on a lease if there
// is one yet. Due is how soon the jobs will want the file, or zero if that is unknown or does not matter.
func (f *Fetch) pieceSizeLocked(m *mirror, lease *hostpool.Lease) (size model.Bytes, due time.Duration) {
	r := f.round
	switch {
	case m.whole || r.size < 0 && r.confirmed:
		return endless, 0
	case r.end()-r.wanted.Start <= streams.MinSplit:
		return streams.MinSplit, 0
	}
	var need streams.Need
	if f.window != nil {
		need = f.windowNeedLocked()
	} else {
		need = f.order.Client.flow.need(f, r.size, 2*f.pool.config.MaxStreams)
	}
	size, whole := m.claim.PieceSize(need, lease)
	if whole {
		return endless, 0
	}
	return size, need.Due
}

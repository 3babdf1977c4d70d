package transfer

import (
	"hash/crc32"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Progress is what a later fetch needs in order to carry on from an earlier one. It is stored as JSON.
type Progress struct {
	Size    model.Bytes `json:"size"`
	Mirror  int         `json:"mirror,omitempty"`
	Version string      `json:"version,omitempty"`
	Parts   []Part      `json:"parts,omitempty"`
}

// A Part is bytes that have been written. Their sum shows whether a crash or a
// stranger has changed them since, which no file time could: writing goes on
// after progress is saved.
type Part struct {
	model.Span
	Sum uint32
}

const (
	// recordAfter is how long written bytes wait for their sums. Most files are whole by then, and never need any.
	recordAfter = time.Second
	largestPart = 256 << 20
)

// A record is the parts of a round that a later fetch could trust.
type record struct {
	parts    []Part
	unsummed spans
	timer    *time.Timer // from a write until its sum
	news     bool        // since Progress was last called
}

// Progress returns what could be resumed, if more can than when it was last called.
func (f *Fetch) Progress() (_ Progress, news bool) {
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()
	if !f.record.news || !f.resumable {
		return Progress{}, false
	}
	f.record.news = false
	return Progress{Size: f.size, Mirror: f.mirror, Version: f.version, Parts: slices.Clone(f.record.parts)}, true
}

// recordLater has a span summed if the round lasts. The caller holds the pool's lock, as for the two below.
func (f *Fetch) recordLater(written model.Span) {
	r := &f.record
	if !f.resumable || f.size < 0 || f.have.prefix() == f.size {
		return
	}
	if r.unsummed = r.unsummed.with(written); r.timer != nil || len(r.unsummed) == 0 {
		return
	}
	round, had := f.roundCtx, f.have.total()
	r.timer = time.AfterFunc(recordAfter, func() {
		f.pool.mu.Lock()
		defer f.pool.mu.Unlock()
		if round.Err() != nil || f.ending {
			return
		}
		f.pool.workers.Add(1)
		defer f.pool.workers.Done()
		f.workers++
		if has := f.have.total(); f.size-has > has-had { // or it will be whole before the next look
			f.sumParts()
		}
		r.timer = nil
		f.recordLater(model.Span{}) // for what is still unsummed
		f.workers--
		f.settle()
	})
}

// closeRecord ends a round's record, and completes it if the pool's closing is what cut the round short.
func (f *Fetch) closeRecord() {
	if f.record.timer != nil {
		f.record.timer.Stop()
	}
	if f.pool.ctx.Err() != nil {
		f.sumParts()
	}
}

// sumParts lets go of the lock while it reads. A span that cannot be read is left to be fetched again.
func (f *Fetch) sumParts() {
	r := &f.record
	todo, parts := r.unsummed, slices.Clone(r.parts)
	r.unsummed = nil
	f.pool.mu.Unlock()
	for _, span := range todo {
		// A part grows only so far, since damage anywhere in it loses it all.
		i := slices.IndexFunc(parts, func(p Part) bool { return p.End == span.Start && p.Len() < largestPart })
		part := Part{Span: model.Span{Start: span.Start, End: span.Start}}
		if i >= 0 {
			part = parts[i]
		}
		switch err := hashSpan(&part, f.Sink, span); {
		case err != nil:
		case i >= 0:
			parts[i] = part
		default:
			parts = append(parts, part)
		}
	}
	f.pool.mu.Lock()
	r.parts, r.news = parts, r.news || len(todo) > 0
}

// Write extends the part.
func (p *Part) Write(data []byte) (int, error) {
	p.End, p.Sum = p.End+model.Bytes(len(data)), crc32.Update(p.Sum, castagnoli, data)
	return len(data), nil
}

// resume begins the first round from those parts that are still intact.
func (f *Fetch) resume() {
	from := f.Resume
	from.Parts = slices.DeleteFunc(slices.Clone(from.Parts), func(part Part) bool {
		found := Part{Span: model.Span{Start: part.Start, End: part.Start}}
		return f.ctx.Err() != nil || hashSpan(&found, f.Sink, part.Span) != nil || found != part
	})
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()
	f.endRound(nil)
	f.begin(from)
	f.seekStream()
}

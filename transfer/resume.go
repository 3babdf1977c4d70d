package transfer

import (
	"hash/crc32"
	"io"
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
	maxPart     = 256 << 20
)

// A record is the parts of a round that a later fetch could trust.
type record struct {
	parts    []Part
	unsummed spans
	timer    *time.Timer // set from a write until its sum
	changed  bool        // since Progress was last called
}

func (r *record) stopTimer() {
	if r.timer != nil {
		r.timer.Stop()
	}
}

// Progress returns what could be resumed, and whether that is news since its last call.
func (f *Fetch) Progress() (_ Progress, news bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	r := f.round
	if r == nil || !r.record.changed || !r.resumable {
		return Progress{}, false
	}
	r.record.changed = false
	return Progress{Size: r.size, Mirror: r.latest.index, Version: r.version, Parts: slices.Clone(r.record.parts)}, true
}

// recordLaterLocked has a span summed, if the round lasts long enough for that to be worth it.
func (f *Fetch) recordLaterLocked(written model.Span) {
	r := f.round
	if f.window != nil || !r.resumable || r.size < 0 || r.prefix() == r.size {
		return
	}
	r.record.unsummed = r.record.unsummed.with(written)
	if r.record.timer == nil && len(r.record.unsummed) > 0 {
		had := r.have.total()
		r.record.timer = time.AfterFunc(recordAfter, func() { f.updateRecord(r, had) })
	}
}

// updateRecord sums what has been written since the round had that many bytes.
func (f *Fetch) updateRecord(r *round, had model.Bytes) {
	f.mu.Lock()
	if r.err != nil || r.concluding {
		f.mu.Unlock()
		return
	}
	r.helpers++
	has := r.have.total()
	nearlyWhole := r.size-has <= has-had
	f.mu.Unlock()

	if !nearlyWhole {
		f.sumParts(r)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	r.helpers--
	r.record.timer = nil
	f.recordLaterLocked(model.Span{}) // for what is still unsummed
	f.updateLocked()
}

// sumParts brings the record up to date.
func (f *Fetch) sumParts(r *round) {
	f.mu.Lock()
	unsummed := r.record.unsummed
	r.record.unsummed = nil
	parts := slices.Clone(r.record.parts)
	f.mu.Unlock()

	for _, span := range unsummed {
		parts = withSpan(parts, f.order.Sink, span)
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	r.record.parts = parts
	r.record.changed = r.record.changed || len(unsummed) > 0
}

// withSpan adds a span of the sink to parts. One that cannot be read is left to be fetched again.
func withSpan(parts []Part, sink io.ReaderAt, span model.Span) []Part {
	// A part grows only so far, since damage anywhere in it loses it all.
	i := slices.IndexFunc(parts, func(p Part) bool { return p.End == span.Start && p.Len() < maxPart })
	part := emptyPart(span.Start)
	if i >= 0 {
		part = parts[i]
	}
	if err := hashSpan(&part, sink, span); err != nil {
		return parts
	}
	if i < 0 {
		return append(parts, part)
	}
	parts[i] = part
	return parts
}

func emptyPart(at model.Bytes) Part { return Part{Span: model.Span{Start: at, End: at}} }

// Write extends the part.
func (p *Part) Write(data []byte) (int, error) {
	p.End += model.Bytes(len(data))
	p.Sum = crc32.Update(p.Sum, castagnoli, data)
	return len(data), nil
}

// resume begins the first round from those parts that are still intact.
func (f *Fetch) resume() {
	from := f.order.Resume
	from.Parts = slices.DeleteFunc(slices.Clone(from.Parts), func(part Part) bool {
		found := emptyPart(part.Start)
		return f.ctx.Err() != nil || hashSpan(&found, f.order.Sink, part.Span) != nil || found != part
	})
	f.beginRound(from)
}

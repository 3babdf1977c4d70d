package transfer

import (
	"hash/crc32"
	"slices"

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

// Progress returns what has been written, or nothing if it could not be resumed.
func (f *Fetch) Progress() Progress {
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()
	if !f.resumable || f.size < 0 {
		return Progress{}
	}
	return Progress{Size: f.size, Mirror: f.mirror, Version: f.version, Parts: slices.Clone(f.parts)}
}

// resume begins the first round from those parts that are still intact.
func (f *Fetch) resume() {
	from := f.Resume
	from.Parts = slices.DeleteFunc(slices.Clone(from.Parts), func(part Part) bool {
		sum := crc32.New(castagnoli)
		return f.ctx.Err() != nil || hashSpan(sum, f.Sink, part.Span) != nil || sum.Sum32() != part.Sum
	})
	f.pool.mu.Lock()
	defer f.pool.mu.Unlock()
	f.endRound(nil)
	f.begin(from)
}

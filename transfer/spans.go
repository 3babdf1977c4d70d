package transfer

import (
	"math"
	"slices"

	"github.com/sluice/sluice/model"
)

// endless ends the last span of a file whose size is not known.
const endless = model.Bytes(math.MaxInt64 / 2)

// spans is a set of bytes: sorted, with gaps between neighbours.
type spans []model.Span

func (s spans) with(add model.Span) spans {
	if add.Len() <= 0 {
		return s
	}
	first := 0
	for first < len(s) && s[first].End < add.Start {
		first++
	}
	last := first
	for ; last < len(s) && s[last].Start <= add.End; last++ {
		add = model.Span{Start: min(add.Start, s[last].Start), End: max(add.End, s[last].End)}
	}
	return slices.Replace(s, first, last, add)
}

// gaps returns the bytes below end that are not in s.
func (s spans) gaps(end model.Bytes) (gaps spans) {
	var at model.Bytes
	for _, span := range s {
		gaps = gaps.with(model.Span{Start: at, End: min(span.Start, end)})
		at = span.End
	}
	return gaps.with(model.Span{Start: at, End: end})
}

func (s spans) total() (total model.Bytes) {
	for _, span := range s {
		total += span.Len()
	}
	return total
}

// prefix is how many bytes s has from the start with no gap.
func (s spans) prefix() model.Bytes {
	if len(s) == 0 || s[0].Start > 0 {
		return 0
	}
	return s[0].End
}

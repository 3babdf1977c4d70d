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

// gaps returns the bytes from start to end that are not in s, which has none before start.
func (s spans) gaps(start, end model.Bytes) (gaps spans) {
	at := start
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

// prefix is how far s goes with no gap from start, before which it has nothing.
func (s spans) prefix(start model.Bytes) model.Bytes {
	if len(s) == 0 || s[0].Start > start {
		return start
	}
	return s[0].End
}

package transfer

import (
	"math/rand/v2"
	"testing"

	"github.com/sluice/sluice/model"
)

func TestSpansAgreeWithABitmap(t *testing.T) {
	const size = 64
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		var set spans
		var want [size]bool
		for range random.IntN(12) {
			start := random.IntN(size)
			end := min(size, start+random.IntN(10))
			set = set.with(model.Span{Start: model.Bytes(start), End: model.Bytes(end)})
			for i := start; i < end; i++ {
				want[i] = true
			}
		}
		var got, missing [size]bool
		for i, span := range set {
			if span.Len() <= 0 || i > 0 && set[i-1].End >= span.Start {
				t.Fatalf("seed %d: %v is not sorted with gaps", seed, set)
			}
			for at := span.Start; at < span.End; at++ {
				got[at] = true
			}
		}
		for _, gap := range set.gaps(0, size) {
			for at := gap.Start; at < gap.End; at++ {
				missing[at] = true
			}
		}
		for i := range size {
			if got[i] != want[i] || missing[i] == want[i] {
				t.Fatalf("seed %d: byte %d is wrong in %v or in its gaps %v", seed, i, set, set.gaps(0, size))
			}
		}
	}
}

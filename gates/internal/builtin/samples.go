package builtin

import (
	"hash/fnv"
	"math"
	"math/rand/v2"
)

// A countingSample is Gibbons and Matias' summary of a stream (SIGMOD 1998). A
// new value enters with probability 1/threshold, and is counted exactly from then on.
// The threshold stays at 1, and all counts are exact, until the footprint is full.
type countingSample struct {
	counts    *countTable
	footprint int // the most values that it holds
	threshold float64
	random    *rand.Rand
}

func (s *countingSample) add(l lookup) {
	if held, _ := s.counts.find(l.value, l.hash); held.count > 0 {
		held.count++
		return
	}
	if s.threshold > 1 && s.random.Float64()*s.threshold >= 1 {
		return
	}
	s.counts.add(l.value, 1)
	for s.counts.size > s.footprint {
		s.raise(s.threshold * 1.5)
	}
}

// raise leaves the sample as if the higher threshold had held from the start: each value
// keeps its first occurrence with probability old/new, or else loses them until a toss of 1/new lets it in.
func (s *countingSample) raise(threshold float64) {
	stays, perToss := s.threshold/threshold, math.Log1p(-1/threshold)
	s.threshold = threshold
	// The countTable's order differs from run to run. So each value has coins of its own, and the same input gives the same sample.
	var source rand.PCG
	coins, round, name := rand.New(&source), s.random.Uint64(), fnv.New64a()
	s.counts.rebuild(s.counts.size, func(value []byte, count int64) int64 {
		name.Reset()
		name.Write(value)
		source.Seed(name.Sum64(), round)
		if coins.Float64() < stays {
			return count
		}
		return count - 1 - int64(math.Log(1-coins.Float64())/perToss)
	})
}

// missed is how often a frequent value is expected to have occurred before it entered.
func (s *countingSample) missed() int64 { return int64(math.Round(s.threshold - 1)) }

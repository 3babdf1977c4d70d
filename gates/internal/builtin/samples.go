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

// raise leaves the sample as if the higher threshold had held from the start. Each value keeps
// its first occurrence with probability old/new. Otherwise it loses occurrences one by one,
// until a coin with probability 1/new lets it back in.
func (s *countingSample) raise(threshold float64) {
	stays := s.threshold / threshold
	perToss := math.Log1p(-1 / threshold)
	s.threshold = threshold
	// The table's order differs from run to run. So each value seeds its own
	// coins, and the same input gives the same sample.
	var source rand.PCG
	coins := rand.New(&source)
	round := s.random.Uint64()
	hash := fnv.New64a()
	s.counts.rebuild(s.counts.size, func(value []byte, count int64) int64 {
		hash.Reset()
		hash.Write(value)
		source.Seed(hash.Sum64(), round)
		if coins.Float64() < stays {
			return count
		}
		return count - 1 - int64(math.Log(1-coins.Float64())/perToss)
	})
}

// missed is how often a frequent value is expected to have occurred before it entered.
func (s *countingSample) missed() int64 { return int64(math.Round(s.threshold - 1)) }

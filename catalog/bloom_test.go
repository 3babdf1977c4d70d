package catalog

import (
	"testing"

	"github.com/sluice/sluice/store"
)

func identities(format string, n int) (ids []store.Identity) {
	for _, name := range numbered(format, n) {
		ids = append(ids, identifyName(name))
	}
	return ids
}

// Identities are hashes of their names, so these counts are the same in every run.
func TestABloomFilterRulesOutOnlyWhatItLacks(t *testing.T) {
	t.Parallel()
	held, others := identities("held%d", 25_000), identities("other%d", 1000)
	s := newBloomFilter()
	for _, id := range held {
		s.add(id)
	}
	if kept, slipped := len(s.candidates(held)), len(s.candidates(others)); kept != len(held) || slipped > 30 {
		t.Errorf("it passes %d of the %d that it holds, and %d of %d others", kept, len(held), slipped, len(others))
	}
	s.layers, s.room = make([][]uint64, maxLayers), 0
	for range 2 {
		s.add(held[0])
		if len(s.candidates(others)) != len(others) {
			t.Error("it rules identities out although it has stopped taking them")
		}
	}
}

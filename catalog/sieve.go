package catalog

import (
	"encoding/binary"
	"slices"

	"github.com/sluice/sluice/store"
)

const (
	// Each layer of a sieve is four times the last, with 16 bits for an identity.
	firstLayerWords, identitiesPerWord = 1 << 10, 4
	// maxLayers hold 5.6 million identities in 11 MB. Past that, the store is asked about all.
	maxLayers = 6
)

// A sieve is a Bloom filter over all the identities that the store has, which
// spares a first pass its look-ups. The zero value rules nothing out.
type sieve struct {
	layers [][]uint64
	room   int // in the last layer
}

// newSieve is for a store that has no identities yet.
func newSieve() sieve {
	return sieve{layers: [][]uint64{make([]uint64, firstLayerWords)}, room: firstLayerWords * identitiesPerWord}
}

// probe finds an identity's word in a layer, and its bits, from the part of it that is a hash.
func probe(id store.Identity, layer []uint64) (word *uint64, bits uint64) {
	for _, b := range id[12:] {
		bits |= 1 << (b % 64)
	}
	return &layer[int(binary.BigEndian.Uint32(id[8:])>>1)%len(layer)], bits
}

func (s *sieve) add(id store.Identity) {
	if s.room == 0 {
		if len(s.layers) == 0 || len(s.layers) == maxLayers {
			s.layers = nil
			return
		}
		words := firstLayerWords << (2 * len(s.layers))
		s.layers, s.room = append(s.layers, make([]uint64, words)), words*identitiesPerWord
	}
	word, bits := probe(id, s.layers[len(s.layers)-1])
	*word |= bits
	s.room--
}

func (s *sieve) mayHave(id store.Identity) bool {
	return s.layers == nil || slices.ContainsFunc(s.layers, func(layer []uint64) bool {
		word, bits := probe(id, layer)
		return *word&bits == bits
	})
}

// sift returns those of the identities that the store may have.
func (s *sieve) sift(ids []store.Identity) []store.Identity {
	return slices.DeleteFunc(slices.Clone(ids), func(id store.Identity) bool { return !s.mayHave(id) })
}

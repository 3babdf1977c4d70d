package catalog

import (
	"encoding/binary"
	"slices"

	"github.com/sluice/sluice/store"
)

const (
	// Each layer is four times the size of the last, and has 16 bits for an identity.
	firstLayerWords   = 1 << 10
	identitiesPerWord = 4
	// With maxLayers, the filter holds 5.6 million identities in 11 MB. Past that, the store is asked about every one.
	maxLayers = 6
)

// A bloomFilter covers all the identities that the store has, which spares a first
// pass its look-ups. It grows by adding layers. The zero value rules nothing out.
type bloomFilter struct {
	layers [][]uint64
	// room is how many more identities the last layer takes.
	room int
}

// newBloomFilter is for a store that has no identities yet.
func newBloomFilter() bloomFilter {
	return bloomFilter{layers: [][]uint64{make([]uint64, firstLayerWords)}, room: firstLayerWords * identitiesPerWord}
}

// bloomBits finds an identity's word in a layer, and its bits in that word.
// An identity ends in a hash already, so it needs no hashing again.
func bloomBits(id store.Identity, layer []uint64) (word *uint64, bits uint64) {
	for _, b := range id[12:] {
		bits |= 1 << (b % 64)
	}
	return &layer[int(binary.BigEndian.Uint32(id[8:])>>1)%len(layer)], bits
}

func (f *bloomFilter) add(id store.Identity) {
	if f.room == 0 {
		if len(f.layers) == 0 || len(f.layers) == maxLayers {
			f.layers = nil
			return
		}
		words := firstLayerWords << (2 * len(f.layers))
		f.layers = append(f.layers, make([]uint64, words))
		f.room = words * identitiesPerWord
	}
	word, bits := bloomBits(id, f.layers[len(f.layers)-1])
	*word |= bits
	f.room--
}

func (f *bloomFilter) mayHave(id store.Identity) bool {
	return f.layers == nil || slices.ContainsFunc(f.layers, func(layer []uint64) bool {
		word, bits := bloomBits(id, layer)
		return *word&bits == bits
	})
}

// candidates returns those of the identities that the store may have.
func (f *bloomFilter) candidates(ids []store.Identity) []store.Identity {
	return slices.DeleteFunc(slices.Clone(ids), func(id store.Identity) bool { return !f.mayHave(id) })
}

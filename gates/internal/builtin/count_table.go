package builtin

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"iter"
	"math/bits"
)

// A countTable counts byte strings. It is a hash table of its own because counting
// is the whole of a pipeline's inner loop, and a value of up to seven bytes can
// be its own key here, found with one comparison and no pointer to follow.
type countTable struct {
	slots []slot // open addressing; a power of two, and at most half full
	texts []byte // the longer values, each after its length as a varint
	size  int
	seed  maphash.Seed
	mix   uint64 // odd and random, so that no input collides every time
	shift uint
	// touched is never read. It keeps the compiler from dropping the reads of [countTable.prepare].
	touched uint64
}

// A slot holds one value and its count. From its low byte up, the key of a short value is
// its length and its bytes. The key of a long one is the byte longMarker, 16 bits of its
// hash, and its offset in texts. The first two of those are its tag.
type slot struct {
	key   uint64
	count int64 // zero in an empty slot
}

const (
	shortValue = 7
	longMarker = 0xff
	tagBits    = 24
	tagMask    = 1<<tagBits - 1
)

func newCountTable(capacity int) *countTable {
	width := bits.Len(uint(2*max(capacity, 256) - 1))
	t := &countTable{slots: make([]slot, 1<<width), seed: maphash.MakeSeed(), shift: uint(64 - width)}
	t.mix = maphash.String(t.seed, "") | 1
	return t
}

// hash is what find needs for a long value. A rebuild does not change it.
func (t *countTable) hash(value []byte) uint64 {
	if len(value) <= shortValue {
		return 0
	}
	return maphash.Bytes(t.seed, value)
}

// A lookup is a value that is about to be counted.
type lookup struct {
	value []byte
	hash  uint64
}

// prepare fills in hashes, and brings the slots and then the texts into the processor's cache.
// Finding a long value misses it twice in a row; here the misses of all the values overlap.
func (t *countTable) prepare(lookups []lookup) {
	for i := range lookups {
		lookups[i].hash = t.hash(lookups[i].value)
	}
	touched, last := t.touched, uint64(len(t.slots)-1)
	for i := range lookups {
		touched += t.slots[lookups[i].hash>>t.shift].key
	}
	for i := range lookups {
		// A value is seldom more than one slot past the one that its hash gives.
		for next := range uint64(2) {
			s := &t.slots[(lookups[i].hash>>t.shift+next)&last]
			if s.key&tagMask == lookups[i].hash&tagMask|longMarker {
				text := t.texts[s.key>>tagBits:]
				touched += uint64(text[0] + text[min(len(lookups[i].value), len(text)-1)])
				break
			}
		}
	}
	t.touched = touched
}

// find returns the slot that holds value, or the empty one where it belongs.
// It also returns the value's key, which for a long value lacks the offset.
func (t *countTable) find(value []byte, hash uint64) (s *slot, key uint64) {
	if len(value) <= shortValue {
		word := [8]byte{byte(len(value))}
		copy(word[1:], value)
		key = binary.LittleEndian.Uint64(word[:])
		return t.findShort(key), key
	}
	key = hash&tagMask | longMarker
	for i := hash >> t.shift; ; i++ {
		s = &t.slots[i&uint64(len(t.slots)-1)]
		if s.count == 0 || s.key&tagMask == key && bytes.Equal(t.text(s.key), value) {
			return s, key
		}
	}
}

func (t *countTable) findShort(key uint64) *slot {
	high, low := bits.Mul64(key, t.mix)
	for i := (high ^ low) * 0x9e3779b97f4a7c15 >> (t.shift & 63); ; i++ {
		if s := &t.slots[i&uint64(len(t.slots)-1)]; s.key == key || s.count == 0 {
			return s
		}
	}
}

func (t *countTable) text(key uint64) []byte {
	length, width := binary.Uvarint(t.texts[key>>tagBits:])
	return t.texts[key>>tagBits:][width:][:length]
}

// add counts value n more times.
func (t *countTable) add(value []byte, n int64) {
	s, key := t.find(value, t.hash(value))
	if s.count == 0 {
		s.key = key
		t.size++
		if len(value) > shortValue {
			s.key |= uint64(len(t.texts)) << tagBits
			t.texts = append(binary.AppendUvarint(t.texts, uint64(len(value))), value...)
		}
	}
	s.count += n
	if 2*t.size > len(t.slots) {
		t.rebuild(t.size, func(_ []byte, count int64) int64 { return count })
	}
}

// countKnown counts records from the start of a batch's bytes, for as long as
// they are short values that t holds already, and returns the rest. The bytes of
// such a record, its length included, are its key.
func (t *countTable) countKnown(records []byte) []byte {
	at := 0
	for at+8 <= len(records) {
		word := binary.LittleEndian.Uint64(records[at:])
		length := word & 0xff
		if length > shortValue {
			break
		}
		s := t.findShort(word & (^uint64(0) >> ((56 - 8*length) & 63)))
		if s.count == 0 {
			break
		}
		s.count++
		at += int(length) + 1
	}
	return records[at:]
}

// rebuild changes every count, and drops the values that are left with none.
func (t *countTable) rebuild(capacity int, change func(value []byte, count int64) int64) {
	next := newCountTable(capacity)
	next.texts = make([]byte, 0, len(t.texts))
	// With the same hash, values keep their order, and the new table fills from one end to the other.
	next.seed, next.mix = t.seed, t.mix
	for value, count := range t.all() {
		count = change(value, count)
		if count > 0 {
			next.add(value, count)
		}
	}
	*t = *next
}

// all yields each value and its count. The value's memory may be reused.
func (t *countTable) all() iter.Seq2[[]byte, int64] {
	return func(yield func([]byte, int64) bool) {
		var word [8]byte
		for _, s := range t.slots {
			if s.count == 0 {
				continue
			}
			var value []byte
			binary.LittleEndian.PutUint64(word[:], s.key)
			if word[0] == longMarker {
				value = t.text(s.key)
			} else {
				value = word[1:][:word[0]]
			}
			if !yield(value, s.count) {
				return
			}
		}
	}
}

package builtin

import (
	"encoding/binary"
	"hash/maphash"
	"iter"
	"math/bits"
)

// A tally counts byte strings. It is a hash table of its own because counting
// is the whole of a pipeline's inner loop, and a value of up to seven bytes can
// be its own key here, found with one comparison and no pointer to follow.
type tally struct {
	slots []slot   // open addressing; a power of two, and at most half full
	texts []string // beside slots, for values that are not their own keys
	size  int
	seed  maphash.Seed
	mix   uint64 // odd and random, so that no input collides every time
	shift uint
}

type slot struct {
	key   uint64
	count int64 // zero in an empty slot
}

const (
	shortValue = 7
	// The top byte of a key is a short value's length, or else this.
	hashed = 0xff << 56
)

func newTally(room int) *tally {
	width := bits.Len(uint(2*max(room, 256) - 1))
	t := &tally{slots: make([]slot, 1<<width), texts: make([]string, 1<<width), seed: maphash.MakeSeed(), shift: uint(64 - width)}
	t.mix = maphash.String(t.seed, "") | 1
	return t
}

// find returns the slot that holds value, or the empty one where it belongs, and its key.
func (t *tally) find(value []byte) (index int, key uint64) {
	switch n := len(value); {
	case n > shortValue:
		key = maphash.Bytes(t.seed, value) | hashed
	case n >= 4: // two loads that may overlap
		key = uint64(binary.LittleEndian.Uint32(value)) | uint64(binary.LittleEndian.Uint32(value[n-4:]))<<(8*(n-4)) | uint64(n)<<56
	case n > 0:
		key = uint64(value[0]) | uint64(value[n/2])<<(8*(n/2)) | uint64(value[n-1])<<(8*(n-1)) | uint64(n)<<56
	}
	for index = t.home(key); ; index = (index + 1) & (len(t.slots) - 1) {
		if s := t.slots[index]; s.count == 0 || s.key == key && (key < hashed || t.texts[index] == string(value)) {
			return index, key
		}
	}
}

func (t *tally) home(key uint64) int {
	high, low := bits.Mul64(key, t.mix)
	return int((high ^ low) * 0x9e3779b97f4a7c15 >> t.shift)
}

// add counts value n more times.
func (t *tally) add(value []byte, n int64) {
	index, key := t.find(value)
	if t.slots[index].count == 0 {
		t.slots[index].key, t.size = key, t.size+1
		if key >= hashed {
			t.texts[index] = string(value)
		}
	}
	if t.slots[index].count += n; 2*t.size > len(t.slots) {
		t.rebuild(t.size, func(count int64) int64 { return count })
	}
}

// rebuild changes every count, and drops the values that are left with none.
func (t *tally) rebuild(room int, change func(count int64) int64) {
	old := *t
	*t = *newTally(room)
	t.seed, t.mix = old.seed, old.mix
	for i, s := range old.slots {
		if s.count > 0 {
			s.count = change(s.count)
		}
		if s.count > 0 {
			index := t.home(s.key)
			for t.slots[index].count > 0 {
				index = (index + 1) & (len(t.slots) - 1)
			}
			t.slots[index], t.texts[index], t.size = s, old.texts[i], t.size+1
		}
	}
}

// all yields each value and its count. The value's memory is reused.
func (t *tally) all() iter.Seq2[[]byte, int64] {
	return func(yield func([]byte, int64) bool) {
		var value []byte
		for i, s := range t.slots {
			switch {
			case s.count == 0:
				continue
			case s.key >= hashed:
				value = append(value[:0], t.texts[i]...)
			default:
				value = binary.LittleEndian.AppendUint64(value[:0], s.key)[:s.key>>56]
			}
			if !yield(value, s.count) {
				return
			}
		}
	}
}

package transfer

import (
	"sync"

	"github.com/sluice/sluice/model"
)

const (
	// A window has at least this many blocks, unless the whole file is no larger than oneBlock.
	minBlocks          = 16
	oneBlock, maxBlock = 256 << 10, 1 << 20
	unplaced           = -1
)

// A blockMap says where in a buffer each block of a window is.
//
// A ring would be simpler, but it passes over the whole buffer however little is in it. Here the place
// that was freed last is used first, so a reader that keeps up touches only a few pages of a large window.
type blockMap struct {
	buffer Buffer
	size   model.Bytes // of each block
	slots  int32       // how many blocks the buffer may hold

	start  model.Bytes // the offset in the file of the first block
	placed []int32     // the slot of each block from that one on, or unplaced
	free   []int32
	used   int32 // slots from this one on have never been written
}

// newBlockMap divides a window that is for no more than wanted bytes, and probably for no more than expected.
func newBlockMap(buffer Buffer, window, wanted, expected model.Bytes) blockMap {
	size := min(maxBlock, max(1, window/minBlocks))
	if expected >= 0 && min(wanted, expected) <= min(window, oneBlock) || wanted <= min(window, oneBlock) {
		size = min(window, oneBlock, wanted)
	}
	if buffer == nil {
		buffer = &memoryBuffer{blockSize: int64(size)}
	}
	b := blockMap{buffer: buffer, size: size}
	b.widen(window)
	return b
}

func (b *blockMap) widen(window model.Bytes) {
	const maxSlots = 1 << 22 // This bounds the memory that the map takes.
	b.slots = max(b.slots, int32(min(maxSlots, window/b.size)))
}

func (b *blockMap) capacity() model.Bytes { return model.Bytes(b.slots) * b.size }

func (b *blockMap) reset(start model.Bytes) {
	b.start = start
	b.placed = nil
	b.free = nil
	b.used = 0
}

// startOf is the offset of the block that has some byte.
func (b *blockMap) startOf(offset model.Bytes) model.Bytes {
	return offset - max(0, offset-b.start)%b.size
}

// locate returns where a byte is in the buffer, and how many follow it in its block. It places the block if need be.
func (b *blockMap) locate(offset model.Bytes) (at int64, length int) {
	block, within := int((offset-b.start)/b.size), (offset-b.start)%b.size
	for len(b.placed) <= block {
		b.placed = append(b.placed, unplaced)
	}
	if b.placed[block] == unplaced {
		b.placed[block] = b.takeSlot()
	}
	return int64(model.Bytes(b.placed[block])*b.size + within), int(b.size - within)
}

func (b *blockMap) takeSlot() int32 {
	if last := len(b.free) - 1; last >= 0 {
		slot := b.free[last]
		b.free = b.free[:last]
		return slot
	}
	b.used++
	return b.used - 1
}

// dropBefore frees the blocks that end at or before an offset, and says whether there were any.
func (b *blockMap) dropBefore(offset model.Bytes) (dropped bool) {
	for b.start+b.size <= offset {
		b.free = append(b.free, b.placed[0])
		b.placed = b.placed[1:]
		b.start += b.size
		dropped = true
	}
	return dropped
}

// A memoryBuffer is a Buffer that takes memory a block at a time, as it is used. No read or write crosses blocks.
type memoryBuffer struct {
	blockSize int64

	// mu is held during copies too, since a new round may write over a block that is being read.
	mu     sync.Mutex
	blocks [][]byte
}

func (m *memoryBuffer) atLocked(offset int64) []byte {
	block := int(offset / m.blockSize)
	for len(m.blocks) <= block {
		m.blocks = append(m.blocks, make([]byte, m.blockSize))
	}
	return m.blocks[block][offset%m.blockSize:]
}

func (m *memoryBuffer) ReadAt(data []byte, offset int64) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return copy(data, m.atLocked(offset)), nil
}

func (m *memoryBuffer) WriteAt(data []byte, offset int64) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return copy(m.atLocked(offset), data), nil
}

package gates

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
)

// EmitLines emits each line of text as a record, without its "\n". On short
// lines it is several times faster than a call of [Output.Emit] for each.
func (o *Output) EmitLines(text []byte) {
	for len(text) > 0 {
		room := min(max(o.batchSize-len(o.batch.data), 0), len(text))
		taken := o.batch.appendShortLines(text[:room])
		text = text[taken:]
		// The line that follows is long, or fills the batch, or is near the end of the text.
		if len(text) > 0 {
			var line []byte
			line, text, _ = bytes.Cut(text, []byte{'\n'})
			o.Emit(line)
		}
	}
}

// appendShortLines appends lines from the start of text, and returns how many bytes it took.
//
// A line of up to 127 bytes is as long as its record. So the text is copied in blocks, one
// byte to the right, and the byte before each line is overwritten with the line's length.
// BenchmarkEmitLines compares this with the plain loop.
func (b *Batch) appendShortLines(text []byte) (taken int) {
	const blockSize, maxLength = 64, 0x7f
	b.data = slices.Grow(b.data, len(text)+1)
	out := b.data[len(b.data):][:len(text)+1]
	count := 0
scan:
	for at := 0; at+blockSize <= len(text) && at-taken <= maxLength; at += blockSize {
		block := (*[blockSize]byte)(text[at:])
		*(*[blockSize]byte)(out[at+1:]) = *block
		for ends := newlines(block); ends != 0; ends &= ends - 1 {
			length := at + bits.TrailingZeros64(ends) - taken
			if length > maxLength {
				break scan
			}
			out[taken] = byte(length)
			taken += length + 1
			count++
		}
	}
	b.data = b.data[:len(b.data)+taken]
	b.count += count
	return taken
}

// newlines returns a mask with bit i set if block[i] is a newline.
// It looks at eight bytes at a time, with no branch to mispredict.
func newlines(block *[64]byte) (found uint64) {
	const ones, low7, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0102040810204080
	for i := 0; i < len(block); i += 8 {
		// Newlines become zero bytes.
		word := binary.LittleEndian.Uint64(block[i:]) ^ ones*'\n'
		// Zero bytes become 1, and all others 0.
		zeros := ^(word&low7 + low7 | word | low7) >> 7
		// The multiplication gathers those eight bits in the top byte.
		found |= zeros * gather >> 56 << i
	}
	return found
}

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
		room := min(max(o.full-len(o.batch.data), 0), len(text))
		// The line that follows is long, or fills the batch, or ends the text.
		if text = text[o.batch.appendShortLines(text[:room]):]; len(text) > 0 {
			var line []byte
			line, text, _ = bytes.Cut(text, []byte{'\n'})
			o.Emit(line)
		}
	}
}

// appendShortLines takes lines from the start of text, and returns how many bytes they had.
// A line whose length fits in one byte is a record already, if the newline before it is made that length.
func (b *Batch) appendShortLines(text []byte) (taken int) {
	const stride, longest = 64, 0x7f
	b.data = slices.Grow(b.data, len(text)+1)
	out, count := b.data[len(b.data):][:len(text)+1], 0
scan:
	for at := 0; at+stride <= len(text) && at-taken <= longest; at += stride {
		block := (*[stride]byte)(text[at:])
		*(*[stride]byte)(out[at+1:]) = *block
		for ends := newlines(block); ends != 0; ends &= ends - 1 {
			length := at + bits.TrailingZeros64(ends) - taken
			if length > longest {
				break scan
			}
			out[taken] = byte(length)
			taken, count = taken+length+1, count+1
		}
	}
	b.data, b.count = b.data[:len(b.data)+taken], b.count+count
	return taken
}

// newlines has a bit for each newline in block. It looks at eight bytes at a time, with no branch to mispredict.
func newlines(block *[64]byte) (found uint64) {
	const ones, low7, gather = 0x0101010101010101, 0x7f7f7f7f7f7f7f7f, 0x0102040810204080
	for i := 0; i < len(block); i += 8 {
		word := binary.LittleEndian.Uint64(block[i:]) ^ ones*'\n'
		zeros := ^(word&low7 + low7 | word | low7) >> 7 // the low bit of each byte that is now zero
		found |= zeros * gather >> 56 << i
	}
	return found
}

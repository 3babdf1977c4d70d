package gates

import (
	"encoding/binary"
	"errors"
	"iter"
)

// MaxRecord is the size of the largest record, in bytes.
const MaxRecord = 64 << 20

// A Batch is a sequence of records from one input. Records travel in batches so
// that queues, clocks and system calls cost nothing per record.
type Batch struct {
	// From is the stage that sent it, followed by "/output" for a named output.
	From string

	data  []byte
	count int
}

// ParseBatch checks that data is in the form that [Batch.Bytes] returns, and
// makes a batch that shares its memory.
func ParseBatch(data []byte) (Batch, error) {
	b := Batch{data: data}
	for len(data) > 0 {
		size, width := uint64(data[0]), 1
		if size >= 0x80 {
			size, width = binary.Uvarint(data)
		}
		if width <= 0 || size > uint64(len(data)-width) {
			return Batch{}, errors.New("a batch ends in the middle of a record")
		}
		data = data[width+int(size):]
		b.count++
	}
	return b, nil
}

// Len is the number of records in b.
func (b Batch) Len() int { return b.count }

// Bytes returns the records, each preceded by its length as an unsigned varint.
// Rates, links and queues count these bytes. A short line has as many here as in its file.
func (b Batch) Bytes() []byte { return b.data }

// Records yields each record in turn. Copy any that must outlive the batch.
func (b Batch) Records() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for data := b.data; len(data) > 0; {
			size, width := uint64(data[0]), 1
			if size >= 0x80 {
				size, width = binary.Uvarint(data)
			}
			end := width + int(size)
			if !yield(data[width:end:end]) {
				return
			}
			data = data[end:]
		}
	}
}

// Append adds a copy of record to b.
func (b *Batch) Append(record []byte) {
	b.data = append(binary.AppendUvarint(b.data, uint64(len(record))), record...)
	b.count++
}

// Set makes b a copy of other, in b's own memory.
func (b *Batch) Set(other Batch) {
	*b = Batch{From: other.From, data: append(b.data[:0], other.data...), count: other.count}
}

// An Output gathers a stage's records into batches. Use it from one goroutine at a time.
type Output struct {
	batch     Batch
	batchSize int
	send      func(Batch) int
}

// NewOutput returns an output that hands its batches to send, which must not
// keep them, and which returns how many bytes it would like in the next.
// It is for the runtime, and for a stage's tests.
func NewOutput(send func(Batch) (next int)) *Output { return &Output{send: send} }

// Emit sends a copy of record downstream. It waits while a queue there is full.
func (o *Output) Emit(record []byte) {
	o.batch.Append(record)
	if len(o.batch.data) >= o.batchSize {
		o.Flush()
	}
}

// Flush sends the records gathered so far. The runtime calls it after each of
// a stage's methods, so only a stage that waits inside a method needs to call it.
func (o *Output) Flush() {
	if o.batch.count > 0 {
		o.batchSize = o.send(o.batch)
		o.batch.Set(Batch{})
	}
}

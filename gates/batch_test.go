package gates_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/sluice/sluice/gates"
)

func FuzzBatch(f *testing.F) {
	f.Add([]byte("\x01a\x00\x02bc"))
	f.Add(append(bytes.Repeat([]byte("x"), 20000), "\n\nshort"...))
	f.Add([]byte("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if b, err := gates.ParseBatch(data); err == nil && len(slices.Collect(b.Records())) != b.Len() {
			t.Errorf("Len is %d, and there are %d records", b.Len(), len(slices.Collect(b.Records())))
		}
		var made gates.Batch
		records := bytes.Split(data, []byte("\n"))
		for _, record := range records {
			made.Append(record)
		}
		parsed, err := gates.ParseBatch(made.Bytes())
		if got := slices.Collect(parsed.Records()); err != nil || !slices.EqualFunc(got, records, bytes.Equal) {
			t.Errorf("%q came back as %q, %v", records, got, err)
		}
	})
}

func TestEmitLinesAgreesWithEmit(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 300 {
		var want, got [][]byte
		longest, size := 1<<random.IntN(10), 1<<random.IntN(14)
		for range random.IntN(200) {
			line := make([]byte, random.IntN(longest+3))
			for i := range line {
				line[i] = []byte{0, '\n' - 1, '\n' + 1, '\n' | 0x80, 0xff}[random.IntN(5)]
			}
			want = append(want, line)
		}
		want = append(want, []byte("last"))
		out := gates.NewOutput(func(b gates.Batch) int {
			parsed, err := gates.ParseBatch(bytes.Clone(b.Bytes()))
			if err != nil || parsed.Len() != b.Len() || len(b.Bytes()) > size+longest+6 {
				t.Fatalf("a batch of %d bytes, with %d asked for, has %d records of %d: %v",
					len(b.Bytes()), size, parsed.Len(), b.Len(), err)
			}
			got = slices.AppendSeq(got, parsed.Records())
			return size
		})
		out.EmitLines(append(bytes.Join(want, []byte("\n")), "\n"[:random.IntN(2)]...))
		out.Flush()
		if !slices.EqualFunc(got, want, bytes.Equal) {
			t.Fatalf("got %q, want %q", got, want)
		}
	}
}

// BenchmarkEmitLines uses numbers of up to five digits, as count-samps reads.
func BenchmarkEmitLines(b *testing.B) {
	random := rand.New(rand.NewPCG(1, 1))
	var text []byte
	for len(text) < 1<<20 {
		text = fmt.Appendln(text, random.IntN(1<<random.IntN(17)))
	}
	out := gates.NewOutput(func(gates.Batch) int { return 64 << 10 })
	b.Run("EmitLines", func(b *testing.B) {
		b.SetBytes(int64(len(text)))
		for b.Loop() {
			out.EmitLines(text)
		}
	})
	b.Run("Emit for each line", func(b *testing.B) {
		b.SetBytes(int64(len(text)))
		for b.Loop() {
			for line := range bytes.Lines(text) {
				out.Emit(line[:len(line)-1])
			}
		}
	})
}

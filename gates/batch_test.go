package gates_test

import (
	"bytes"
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

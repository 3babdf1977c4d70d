package transfer

import (
	"bytes"
	"errors"
	"io"

	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/model"
)

const (
	// firstTail is how much of a zip's end is asked for first. It says where the index begins, and holds a short one.
	firstTail = 4 << 10
	// sequentialTail takes its place on a server without ranges, where each request costs the whole archive.
	sequentialTail = 16 << 20
	// maxIndex is about ten million members.
	maxIndex = 1 << 30
)

// A zipTail is the end of a zip archive. It fetches more when a read begins before it.
type zipTail struct {
	archive *Archive
	order   ReadOrder
	start   model.Bytes
	data    []byte
	// sequential says that the server sends no ranges.
	sequential bool
}

func (a *Archive) readZipIndex(o ArchiveOrder) error {
	tail := &zipTail{archive: a, order: ReadOrder{File: o.File, Rank: o.Rank, SelfChecked: true}}
	size, err := tail.measure()
	if err != nil {
		return err
	}
	tail.start = size
	if err := tail.extendTo(max(0, size-firstTail)); err != nil {
		return err
	}
	if a.index, err = archive.ReadZipIndex(tail, size); err != nil {
		return err
	}
	for i := range a.index.Entries {
		a.index.Entries[i].Member.Sequential = tail.sequential
	}
	return nil
}

// measure returns the archive's exact size.
func (t *zipTail) measure() (model.Bytes, error) {
	if file := t.order.File; file.Declared || file.Listed {
		return file.Size, nil
	}
	client, ctx := t.archive.client, t.archive.ctx
	firstByte := t.order
	firstByte.Length = 1
	reader := client.Open(ctx, firstByte)
	version, err := reader.Version()
	_ = reader.Close() // It was only read.
	if err != nil || version.Size >= 0 {
		return version.Size, err
	}
	reader = client.Open(ctx, t.order)
	defer reader.Close()
	size, err := io.Copy(io.Discard, reader)
	return model.Bytes(size), err
}

// extendTo makes the tail begin at start, or earlier.
func (t *zipTail) extendTo(start model.Bytes) error {
	if start >= t.start {
		return nil
	}
	if t.start-start+model.Bytes(len(t.data)) > maxIndex {
		return errors.New("its index is larger than the limit of 1GiB: split the archive")
	}
	order := t.order
	order.Offset, order.Length = start, t.start-start
	reader := t.archive.client.Open(t.archive.ctx, order)
	defer reader.Close()
	version, err := reader.Version()
	if err != nil {
		return err
	}
	if !version.Ranges && !t.sequential {
		t.sequential = true
		_ = reader.Close() // Nothing of it has been read.
		return t.extendTo(max(0, start-sequentialTail))
	}
	t.order.Version = version
	data := make([]byte, order.Length, int(order.Length)+len(t.data))
	if _, err := io.ReadFull(reader, data); err != nil {
		return err
	}
	t.start, t.data = start, append(data, t.data...)
	return nil
}

func (t *zipTail) ReadAt(p []byte, offset int64) (int, error) {
	if offset < 0 {
		return 0, io.ErrUnexpectedEOF
	}
	if err := t.extendTo(model.Bytes(offset)); err != nil {
		return 0, err
	}
	return bytes.NewReader(t.data).ReadAt(p, offset-int64(t.start))
}

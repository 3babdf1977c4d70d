package conformance

import (
	"bytes"
	"io"
	"os"
	"slices"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

var (
	keep      = remote.WriteOptions{}
	overwrite = remote.WriteOptions{Replace: true}
)

func (t *trial) put(conn remote.Conn, name string, content []byte, replace bool) error {
	t.Helper()
	uploader, ok := conn.(remote.Uploader)
	if !ok {
		t.Fatalf("%T cannot upload", conn)
	}
	_, renames := conn.(remote.Renamer)
	section := io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content)))
	return uploader.Put(t.ctx, t.url(name), section, remote.WriteOptions{Replace: replace || renames})
}

func upload(t *trial) {
	conn, sizes := t.dial(), map[string]int{"empty": 0, "large": 3<<20 + 1}
	for i, name := range OddNames {
		if !slices.Contains(t.Unnameable, name) && !slices.Contains(t.Unwritable, name) {
			sizes[name] = 1 + i
		}
	}
	for name, size := range sizes {
		content := t.noise(size)
		if err := t.put(conn, "new/and new/"+name, content, false); err != nil {
			t.Fatalf("put %q: %v", name, err)
		}
		t.expect(conn, "new/and new/"+name, content)
	}
	t.expectListing(conn, "new/and new/", sizes)
}

func replace(t *trial) {
	conn := t.dial()
	first := t.noise(2000)
	second := t.noise(1000)
	renamer, renames := conn.(remote.Renamer)
	if !renames {
		t.must(t.put(conn, "file", first, false))
		t.refuses("a second Put", t.put(conn, "file", second, false), remote.Exists)
		t.expect(conn, "file", first)
		t.must(t.put(conn, "file", second, true))
		t.expect(conn, "file", second)
		return
	}
	t.must(t.put(conn, "part", first, true))
	t.expectSize(conn, "part", len(first))
	t.must(renamer.Rename(t.ctx, t.url("part"), t.url("file"), keep))
	t.expectSize(conn, "file", len(first))
	t.expect(conn, "file", first)
	t.must(t.put(conn, "part", first, true))
	t.must(t.put(conn, "part", second, true)) // A shorter file leaves nothing of a longer one.
	t.expectSize(conn, "part", len(second))
	t.refuses("renaming over a file", renamer.Rename(t.ctx, t.url("part"), t.url("file"), keep), remote.Exists)
	t.expect(conn, "file", first)
	t.must(renamer.Rename(t.ctx, t.url("part"), t.url("file"), overwrite))
	t.must(t.put(conn, "abandoned", first, true))
	t.must(renamer.Remove(t.ctx, t.url("abandoned")))
	_, err := conn.Stat(t.ctx, t.url("abandoned"))
	t.refuses("a Stat of what was removed", err, remote.Missing)
	t.refuses("renaming nothing", renamer.Rename(t.ctx, t.url("abandoned"), t.url("file"), overwrite), remote.Missing)
	t.expect(conn, "file", second)
	t.expectListing(conn, "", map[string]int{"file": len(second)})
}

func (t *trial) expectSize(conn remote.Conn, name string, want int) {
	t.Helper()
	if entry, err := conn.Stat(t.ctx, t.url(name)); err != nil || int(entry.Size) != want {
		t.Errorf("%q is %+v, %v; want %d bytes", name, entry, err, want)
	}
}

func times(t *trial) {
	conn := t.dial()
	options := remote.WriteOptions{ModTime: time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)}
	t.must(t.put(conn, "draft", t.noise(10), true))
	t.must(conn.(remote.Renamer).Rename(t.ctx, t.url("draft"), t.url("a file"), options))
	info, err := os.Stat(t.onDisk("a file"))
	t.must(err)
	if !info.ModTime().Equal(options.ModTime) {
		t.Errorf("the file's time is %v", info.ModTime())
	}
}

// parts sends them backwards, each on a connection of its own, and one of them twice.
func parts(t *trial) {
	conn := t.dial()
	u := t.url("new/file")
	content := t.noise(2*remote.SmallestPart + 1000)
	splitter, ok := conn.(remote.Splitter)
	if !ok || !splitter.Splits() {
		t.Fatalf("%T takes no parts", conn)
	}
	t.must(t.put(conn, "new/file", t.noise(len(content)+1), true))
	upload, err := splitter.Begin(t.ctx, u, overwrite)
	t.must(err)
	receipts := make([]string, 3)
	for _, i := range []int{2, 1, 0, 1} {
		offset := int64(i) * remote.SmallestPart
		part := io.NewSectionReader(bytes.NewReader(content), offset, min(remote.SmallestPart, int64(len(content))-offset))
		receipts[i], err = t.dial().(remote.Splitter).PutPart(t.ctx, u,
			remote.Part{Upload: upload, Index: i, Offset: offset, Content: part})
		t.must(err)
	}
	if store, ok := conn.(remote.ObjectStore); ok {
		t.refuses("joining over a file", store.Join(t.ctx, u, upload, receipts, keep), remote.Exists)
		t.must(t.dial().(remote.ObjectStore).Join(t.ctx, u, upload, receipts, overwrite))
	}
	t.expect(conn, "new/file", content)
}

package conformance

import (
	"bytes"
	"io"
	"slices"

	"github.com/sluice/sluice/transfer/remote"
)

func (t *trial) put(conn remote.Conn, name string, content []byte, replace bool) error {
	t.Helper()
	uploader, ok := conn.(remote.Uploader)
	if !ok {
		t.Fatalf("%T cannot upload", conn)
	}
	_, renames := conn.(remote.Renamer)
	return uploader.Put(t.ctx, t.url(name), io.NewSectionReader(bytes.NewReader(content), 0, int64(len(content))), replace || renames)
}

func upload(t *trial) {
	conn, sizes := t.dial(), map[string]int{"empty": 0, "large": 3<<20 + 1}
	for i, name := range OddNames {
		if !slices.Contains(t.Unnameable, name) {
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
	conn, first, second := t.dial(), t.noise(2000), t.noise(1000)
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
	t.must(renamer.Rename(t.ctx, t.url("part"), t.url("file"), false))
	t.expect(conn, "file", first)
	t.must(t.put(conn, "part", first, true))
	t.must(t.put(conn, "part", second, true)) // a shorter file leaves nothing of a longer one
	t.must(renamer.Rename(t.ctx, t.url("part"), t.url("file"), true))
	t.must(t.put(conn, "abandoned", first, true))
	t.must(renamer.Remove(t.ctx, t.url("abandoned")))
	t.refuses("renaming nothing", renamer.Rename(t.ctx, t.url("abandoned"), t.url("file"), true), remote.Missing)
	t.expect(conn, "file", second)
	t.expectListing(conn, "", map[string]int{"file": len(second)})
}

package conformance

import (
	"bytes"
	"fmt"
	"io"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// large is more than a server can hand to its sockets before anything is read.
const large = 12 << 20

func wholeFiles(t *trial) {
	files := map[string][]byte{}
	for _, size := range []int{0, 1, 4096, 32<<10 + 1, 1<<20 + 7} {
		name := fmt.Sprint(size, ".dat")
		files[name] = t.store(name, size)
	}
	conn := t.dial()
	for name, content := range files {
		if body := t.expect(conn, name, content); body.Offset != 0 || int(body.Size) != len(content) {
			t.Errorf("%s has offset %d and size %d", name, body.Offset, body.Size)
		}
	}
}

func ranges(t *trial) {
	const size = 300_000
	content, conn := t.store("file", size), t.dial()
	whole := t.expect(conn, "file", content)
	entry, err := conn.Stat(t.ctx, t.url("file"))
	if t.must(err); !whole.ModTime.Equal(entry.ModTime) {
		t.Errorf("the body is dated %v, and the file %v", whole.ModTime, entry.ModTime)
	}
	version := whole.Version
	cases := [][2]int{{0, 1}, {size - 1, 0}, {size - 1, 1}, {1, 0}, {0, size}, {size - 10, 100}, {0, 2 * size}}
	for range 12 {
		cases = append(cases, [2]int{t.random.IntN(size), t.random.IntN(size / 2)})
	}
	for _, c := range cases {
		offset, length := c[0], c[1]
		want := content[offset:]
		if length > 0 {
			want = want[:min(length, len(want))]
		}
		body, got := t.read(conn, "file", offset, length)
		if !bytes.Equal(got, want) {
			t.Errorf("%d bytes from %d gave %d wrong ones", length, offset, len(got))
		}
		if int(body.Offset) != offset || body.Size != size || !body.Ranges || body.Version != version {
			t.Errorf("%d bytes from %d came as %+v, want size %d and version %q", length, offset, body, size, version)
		}
	}
	t.expect(conn, "file", content) // no offset lingers
}

func earlyClose(t *trial) {
	t.store("large", large)
	next, conn := t.store("next", 1000), t.dial()
	for _, taken := range []int64{0, 100_000} {
		body, err := conn.Open(t.ctx, remote.Request{URL: t.url("large")})
		t.must(err)
		_, err = io.CopyN(io.Discard, body, taken)
		t.must(err)
		if body.Close() != nil {
			conn = t.dial()
		}
		t.expect(conn, "next", next)
	}
}

func pastTheEnd(t *trial) {
	content, conn := t.store("file", 100), t.dial()
	t.refuses("an offset past the end", t.open(conn, "file", 200), remote.OutOfRange)
	t.expect(conn, "file", content)
}

func changedFile(t *trial) {
	content, conn := t.store("file", 5000), t.dial()
	before := t.expect(conn, "file", content).Version
	if again := t.expect(t.dial(), "file", content).Version; again != before {
		t.Errorf("one file has the versions %q and %q", before, again)
	}
	if after := t.expect(conn, "file", t.store("file", len(content))).Version; after == before {
		t.Errorf("a file replaced by one of equal length keeps the version %q", after)
	}
}

func missing(t *trial) {
	content, conn := t.store("present", 100), t.dial()
	t.refuses("Open", t.open(conn, "absent", 0), remote.Missing)
	t.refuses("Open at an offset", t.open(conn, "absent", 50), remote.Missing)
	t.expect(conn, "present", content)
	_, err := conn.Stat(t.ctx, t.url("absent"))
	t.refuses("Stat", err, remote.Missing)
	t.refuses("List", conn.List(t.ctx, t.url("absent/"), func(remote.Entry) error { return nil }), remote.Missing)
	t.expect(conn, "present", content)
}

// checksum holds a server to any digest that it gives.
func checksum(t *trial) {
	content, conn := t.store("file", 70_000), t.dial()
	digests := []model.Digest{t.expect(conn, "file", content).Digest}
	if summer, ok := conn.(remote.Checksummer); ok && summer.Algorithm() != "" {
		digest, err := summer.Checksum(t.ctx, t.url("file"))
		if t.must(err); digest.Algorithm() != summer.Algorithm() {
			t.Errorf("the checksum is %q, want one by %s", digest, summer.Algorithm())
		}
		digests = append(digests, digest)
	}
	for _, digest := range digests {
		if hash := digest.Algorithm().New(); hash != nil {
			hash.Write(content)
			if want := model.NewDigest(digest.Algorithm(), hash.Sum(nil)); digest != want {
				t.Errorf("the server's digest is %s, want %s", digest, want)
			}
		}
	}
}

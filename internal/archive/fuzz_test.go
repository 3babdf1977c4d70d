package archive

import (
	"bytes"
	"io/fs"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

// largestFuzzed leaves out the members that would take too long to unpack, as a sparse one may.
const largestFuzzed = 1 << 20

var fuzzedMembers = []testbed.Member{
	{Name: "d/a.txt", Content: []byte(strings.Repeat("text ", 20))},
	{Name: "../d/a.txt"},
	{Name: strings.Repeat("long é", 20), Content: []byte("x")},
}

// checkName fails unless a name is new, and stays inside its archive.
func checkName(t *testing.T, e Entry, seen map[string]bool) {
	t.Helper()
	isInside := fs.ValidPath(strings.ToValidUTF8(e.Name, "_")) && e.Name != "."
	if !isInside || seen[e.Name] || strings.Contains(e.Name, "\x00") || e.Member.Depth != strings.Count(e.Name, "/")+1 {
		t.Fatalf("unsound entry %+v", e)
	}
	seen[e.Name] = true
}

// Whatever the bytes, a member that a pass has read is the same when it is fetched again from its own range.
func FuzzTar(f *testing.F) {
	f.Add(testbed.Pack(f, "a.tar", fuzzedMembers...))
	f.Fuzz(func(t *testing.T, packed []byte) {
		r := NewTarReader(bytes.NewReader(packed), 0, nil)
		seen := map[string]bool{}
		for {
			entry, hasContent, err := r.Next()
			if err != nil || entry.Size > largestFuzzed {
				return
			}
			checkName(t, entry, seen)
			if !hasContent {
				continue
			}
			content, err := r.ReadAll(&entry)
			if err != nil {
				return
			}
			if again, err := extract(packed, entry); err != nil || again != string(content) {
				t.Fatalf("%+v is %q in a pass, and by itself %q, %v", entry, content, again, err)
			}
		}
	})
}

// Whatever the bytes, a member lies inside the archive and unpacks to no more than its size.
func FuzzZip(f *testing.F) {
	f.Add(testbed.Pack(f, "a.zip", fuzzedMembers...))
	f.Fuzz(func(t *testing.T, packed []byte) {
		size := model.Bytes(len(packed))
		index, _ := ReadZipIndex(bytes.NewReader(packed), size) // It is empty after an error.
		seen := map[string]bool{}
		for _, e := range index.Entries {
			checkName(t, e, seen)
			if e.Problem != "" || e.Size > largestFuzzed {
				continue
			}
			if e.Size < 0 || e.Member.Start < 0 || e.Member.End < e.Member.Start || e.Member.End > size {
				t.Fatalf("%+v is not inside an archive of %d bytes", e, size)
			}
			content, err := extract(packed, e)
			if got := model.Bytes(len(content)); got > e.Size || err == nil && got != e.Size {
				t.Fatalf("%+v unpacks to %d bytes, %v", e, got, err)
			}
		}
	})
}

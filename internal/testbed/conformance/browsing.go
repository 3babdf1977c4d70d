package conformance

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// directory stands for the size of one, in what expectListing is given.
const directory = -2

// OddNames are names of files that tools have been known to mangle.
var OddNames = []string{
	"a#1.cram", "two  spaces", " leading", "trailing ", "100%", "%41", "a+b", "12:30", `"double"`, "'single'", "$(touch x)", "`x`",
	"-dash", "what?", "star*", "[ab]", "{a,b}", "a&b=c;d", "a -> b", `back\slash`, "<tag>", "~tilde", "..dots", "données-数据",
}

func (t *trial) expectListing(conn remote.Conn, dir string, want map[string]int) {
	t.Helper()
	unseen := maps.Clone(want)
	maps.DeleteFunc(unseen, func(name string, _ int) bool { return t.HidesDotFiles && name[0] == '.' })
	t.must(conn.List(t.ctx, t.url(dir), func(entry remote.Entry) error {
		size, expected := unseen[entry.Name]
		delete(unseen, entry.Name)
		if !expected {
			t.Errorf("%q is listed twice, or is not there", entry.Name)
		} else if entry.Dir != (size == directory) || !entry.Dir && entry.Size != model.UnknownSize && int(entry.Size) != size {
			t.Errorf("listed %+v, want size %d", entry, size)
		}
		return nil
	}))
	for name := range unseen {
		t.Errorf("%q is not listed", name)
	}
}

func stat(t *trial) {
	t.store("sub/file", 1234)
	conn := t.dial()
	file, err := conn.Stat(t.ctx, t.url("sub/file"))
	if t.must(err); file.Name != "file" || file.Dir || file.Size != 1234 || time.Since(file.ModTime).Abs() > 72*time.Hour {
		t.Errorf("the file is %+v", file)
	}
	for _, name := range []string{"sub", "sub/"} {
		if dir, err := conn.Stat(t.ctx, t.url(name)); err != nil || !dir.Dir {
			t.Errorf("%s is %+v, %v; want a directory", name, dir, err)
		}
	}
}

func listing(t *trial) {
	t.store("empty", 0)
	t.store("file", 123_456)
	content := t.store("sub/deep/inner", 7)
	conn := t.dial()
	t.expectListing(conn, "", map[string]int{"empty": 0, "file": 123_456, "sub": directory})
	t.expectListing(conn, "sub/", map[string]int{"deep": directory})
	t.expectListing(conn, "sub/deep/", map[string]int{"inner": 7})
	t.expect(conn, "sub/deep/inner", content)
	if t.Dir != "" {
		t.must(os.Mkdir(t.onDisk("bare"), 0o755))
		t.expectListing(conn, "bare/", nil)
	}
}

// longListing is longer than a page of S3's.
func longListing(t *trial) {
	want := map[string]int{}
	for i := range 1100 {
		name := fmt.Sprintf("file%04d", i)
		want[name] = len(t.store(name, i%3))
	}
	conn := t.dial()
	t.expectListing(conn, "", want)

	enough, calls := errors.New("enough"), 0
	err := conn.List(t.ctx, t.url(""), func(remote.Entry) error { calls++; return enough })
	if !errors.Is(err, enough) || calls != 1 {
		t.Errorf("a listing that was stopped made %d calls and gave %v", calls, err)
	}
}

func links(t *trial) {
	content := t.store("real/file", 4321)
	t.must(os.Mkdir(t.onDisk("links"), 0o755))
	t.must(os.Symlink("../real/file", t.onDisk("links/to -> file")))
	t.must(os.Symlink("../real", t.onDisk("links/to dir")))
	conn := t.dial()
	t.expectListing(conn, "links/", map[string]int{"to -> file": 4321, "to dir": directory})
	t.expectListing(conn, "links/to dir/", map[string]int{"file": 4321})
	t.expect(conn, "links/to -> file", content)
}

func oddNames(t *trial) {
	const dir = "odd [dir]* #1/"
	files, sizes := map[string][]byte{}, map[string]int{}
	for i, name := range OddNames {
		files[name], sizes[name] = t.store(dir+name, 10+i), 10+i
	}
	conn := t.dial()
	t.expectListing(conn, "", map[string]int{dir[:len(dir)-1]: directory})
	t.expectListing(conn, dir, sizes)
	for name, content := range files {
		if slices.Contains(t.Unnameable, name) {
			t.refuses("opening "+name, t.open(conn, dir+name, 0), remote.Unusable)
		} else {
			t.expect(conn, dir+name, content)
		}
	}
}

// lineBreaks checks that no part of a name passes for a command.
func lineBreaks(t *trial) {
	content, conn := t.store("file", 100), t.dial()
	for _, name := range []string{"file\r\nREST 50", "file\nQUIT", "file\x00"} {
		err := t.open(conn, name, 10)
		if _, refused := errors.AsType[*remote.Error](err); !refused {
			t.Fatalf("opening %q gave %v, want a refusal", name, err)
		}
		t.expect(conn, "file", content)
	}
}

package catalog

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

var md5A, md5B = strings.Repeat("a", 32), strings.Repeat("b", 32)

func TestSourcesAndFilters(t *testing.T) {
	t.Parallel()
	files := []string{"d/a#1.fits", "d/b[1].txt", "d/x/c d.fits", "d/x/tmp/e.fits", "d/y/f.txt"}
	onEachServer(t, files, func(t *testing.T, url, dir string) {
		for _, tc := range []struct{ sources, include, exclude, want string }{
			{"d", "", "", "a#1.fits,b[1].txt,x/c d.fits,x/tmp/e.fits,y/f.txt"},
			{"d/*.fits", "", "", "a#1.fits"},
			{"d/**/*.fits", "", "", "a#1.fits,x/c d.fits,x/tmp/e.fits"},
			{"d/{x,y}/*.*", "", "", "x/c d.fits,y/f.txt"},
			{"d/b[1].txt d/a#1.fits", "", "", "a#1.fits,b[1].txt"},
			{"d/y/ d/y/f.txt", "", "", "f.txt"},
			{"d/", "*.fits", "tmp", "a#1.fits,x/c d.fits"},
			{"d/", "/*.txt x/tmp/", "", "b[1].txt,x/tmp/e.fits"},
		} {
			s := newSite(t)
			s.dataset.Sources = each(strings.Fields(tc.sources), func(source string) string { return url + source })
			s.dataset.Include, s.dataset.Exclude = strings.Fields(tc.include), strings.Fields(tc.exclude)
			if got := strings.Join(slices.Sorted(slices.Values(each(s.plan().pending(), paths))), ","); got != tc.want {
				t.Errorf("%+v finds %s", tc, got)
			}
		}
		s := newSite(t)
		s.dataset.Sources = []string{url + "d/*.fit", url + "d/"}
		s.refuses("found no files at " + url + "d/*.fit")
		s.dataset.Sources, s.dataset.Include = []string{url + "d/"}, []string{".fits"}
		s.refuses("`include`")
		s.must(os.Symlink("..", filepath.Join(dir, "d/y/up")))
		s.dataset.Include = nil
		s.refuses("`exclude: /y/up`")
		s.dataset.Exclude = []string{"/y/up"}
		if got := s.plan().pending(); len(got) != 5 {
			t.Errorf("without the loop there are %d files, want 5", len(got))
		}
	})
}

func TestASiteIsNoPartOfASource(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, name := range []string{"kept/a", ".sluice/sluice.db", ".sluice/sluice.token", ".sluice/staging-1/1/a", ".sluice/kept/a.png"} {
		s.write(name, "x")
	}
	s.dataset.Sources = []string{s.dir}
	s.plan().wantPending("kept/a")
}

func firstURL(task model.Task) string {
	return string(task.Files[0].URLs[0]) + " " + task.Files[0].Path
}

func TestWherePathsStart(t *testing.T) {
	t.Parallel()
	server := testbed.Nginx(t)
	for _, tc := range []struct{ name, text, base, want string }{
		{"checksums start beside the list", md5A + "  ./x/a b%20#.gz", "", server.URL + "pub/x/a%20b%2520%23.gz x/a b%20#.gz"},
		{"a base keeps its query", "x/a.gz", "https://h/d?sig=1", "https://h/d/x/a.gz?sig=1 x/a.gz"},
		{"dots stay out of the path", "../../a.gz", "ftp://h/d/e/f/", "ftp://h/d/a.gz a.gz"},
		{"ENA leaves out the scheme", "fastq_ftp\nh/v/a#1.cram", "", "ftp://h/v/a%231.cram v/a#1.cram"},
		{"a base may be only a scheme", "fastq_ftp\nh/v/a.gz", "https://", "https://h/v/a.gz v/a.gz"},
		{"a URL ignores the base", "HTTP://h/a%20b c?q=1", "ftp://o/", "http://h/a%20b%20c?q=1 a b c"},
		{"a name cannot climb", "'../../.bashrc' 'http://h/a' '' ''", "", "http://h/a .bashrc"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			server.Write(t, "pub/list.txt", []byte(tc.text))
			s := newSite(t)
			s.dataset.Lists, s.dataset.Base = []string{server.URL + "pub/list.txt"}, tc.base
			if got := each(s.plan().pending(), firstURL); len(got) != 1 || got[0] != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
	s := newSite(t)
	s.dataset.Lists = []string{server.URL + "pub/list.txt"}
	server.Write(t, "pub/list.txt", []byte("crawl/a.gz\n"))
	s.refuses(`line 1: "crawl/a.gz" is not a URL: say where paths start, as in ` + "`base: " + server.URL)
	private := s.write("private", "x")
	server.Write(t, "pub/list.txt", []byte("http://h/a\nfile://"+private+"\n"+private+"\n"))
	s.plan().wantPending("a").wantFailed("is a local file", "line 3: ")

	s.list("x/a.gz").refuses("nor a file in " + s.dir)
	local := s.write("x/a.gz", "data")
	s.list("x/a.gz", local).plan().wantPending("x/a.gz")
	s.list("# nothing").refuses("lists no files")
}

func TestRepeatsAreDroppedAndConflictsAreNot(t *testing.T) {
	t.Parallel()
	s := newSite(t).list("url,size,md5", "http://h/a,1,", "http://h/a,1,"+md5A, "http://h/a,2,", "http://h/get?id=1,,", "http://h/get?id=2,,")
	s.plan().wantFailed("line 4: http://h/a is listed earlier with another size")
	if got := each(s.pending(), urlOf); !slices.Equal(got, []string{"http://h/a", "http://h/get?id=1", "http://h/get?id=2"}) {
		t.Errorf("pending = %q", got)
	}
	if got := s.pending()[0].Files[0].Digest; got != model.Digest("md5:"+md5A) {
		t.Errorf("digest = %q, want the one that the repeat gave", got)
	}
}

func TestChecksumsForADirectory(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	for _, name := range []string{"d/a", "d/sub/a", "d/sub/README"} {
		s.write(name, "x")
	}
	sums := md5A + "  ./a\n" + md5B + "  ./sub/a\n"
	digests := func(task model.Task) string { return task.Files[0].Path + " " + string(task.Files[0].Digest[:5]) }
	for source, want := range map[string]string{"d": "a md5:a,sub/a md5:b", "d/sub": "a md5:b"} {
		s.dataset.Sources, s.dataset.Checksums = []string{filepath.Join(s.dir, source)}, s.write("d/MD5SUMS", sums)
		s.plan().wantFailed(`README": add one`)
		if got := strings.Join(each(s.pending(), digests), ","); got != want {
			t.Errorf("%s has %s, want %s", source, got, want)
		}
	}
	s.must(os.Remove(s.dataset.Checksums))
	s.dataset.Sources, s.dataset.Exclude = []string{filepath.Join(s.dir, "d")}, []string{"README"}
	s.dataset.Checksums = s.write("downloaded/sums", strings.ReplaceAll(sums, "./", "d/"))
	if got := strings.Join(each(s.plan().wantFailed().pending(), digests), ","); got != "a md5:a,sub/a md5:b" {
		t.Errorf("with names from the folder above: %s", got)
	}
	s.write("downloaded/sums", sums+md5A[1:]+"  b\n")
	s.refuses("line 3: the digest of \"b\" has 31 digits")
}

func TestATaskIsPlannedWhileTheListIsStillOpen(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	in, out := io.Pipe()
	defer out.Close()
	s.restart(in)
	s.dataset.Lists = []string{"-"}
	go func() { _, _ = io.WriteString(out, "http://h/a\n") }()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	_, err := s.try(ctx, true, func(counts model.TaskCounts) {
		if counts.Total > 0 {
			stop()
		}
	})
	if s.wantPending("a"); !errors.Is(err, context.Canceled) {
		t.Errorf("error = %v, want it to end with its context", err)
	}
}

func TestAppend(t *testing.T) {
	t.Parallel()
	s := newSite(t).plan()
	file := model.File{URLs: []model.URL{"http://h/a b", "http://m/a b"}, Size: 3, Declared: true, Digest: model.Digest("MD5:" + md5A)}
	if _, err := s.catalog.Append(t.Context(), s.dataset, []model.File{file, {}}); !errors.Is(err, model.ErrInvalid) {
		t.Errorf("error = %v for a file with no URL", err)
	}
	if total, err := s.catalog.Append(t.Context(), s.dataset, []model.File{file, file}); total != 1 || err != nil {
		t.Errorf("Append = %d, %v; want 1", total, err)
	}
	_, err := s.try(t.Context(), false, nil)
	s.must(err)
	if got := s.wantPending("a b").pending()[0].Files[0]; got.URLs[1] != "http://m/a%20b" || !got.Declared || got.Digest.Algorithm() != model.MD5 {
		t.Errorf("file = %+v", got)
	}
}

func TestCheck(t *testing.T) {
	t.Parallel()
	type listing = model.Listing
	type grouping = model.Grouping
	follow := listing{Follow: true}
	for _, tc := range []struct {
		field string
		listing
		grouping
	}{
		{"columns", listing{Columns: map[string]string{"link": "url"}}, grouping{}},
		{"exclude", listing{Exclude: []string{"a["}}, grouping{}},
		{"sidecar", listing{Sidecar: []string{""}}, grouping{}},
		{"sidecar", listing{Sidecar: []string{"*.bai"}}, grouping{}},
		{"lists", listing{Lists: []string{"-"}, Checksums: "-"}, grouping{}},
		{"follow", listing{Lists: []string{"-"}, Follow: true}, grouping{}},
		{"epochs", follow, grouping{Epochs: 2}},
		{"window", follow, grouping{Window: "2"}},
		{"group_size", follow, grouping{Group: "."}},
		{"group_size", listing{}, grouping{GroupSize: 2}},
		{"batch", listing{}, grouping{Batch: maxOperands + 1}},
		{"shard", listing{}, grouping{Shard: "0/4"}},
		{"group", listing{}, grouping{Group: "*.fits"}},
		{"group", listing{}, grouping{Group: "(H|L)-(.*)"}},
		{"group_by", listing{}, grouping{Group: ".", GroupBy: "sample"}},
		{"window", listing{}, grouping{Window: "3:0"}},
		{"window", listing{}, grouping{Window: "3", Batch: 2}},
		{"rank", listing{}, grouping{World: 2, Rank: 2}},
		{"world", listing{}, grouping{Rank: 1}},
		{"world", listing{}, grouping{World: 2, Shard: "1/2"}},
	} {
		err := Check(tc.listing, tc.grouping)
		if refusal, ok := errors.AsType[*model.FieldError](err); !ok || refusal.Field != tc.field {
			t.Errorf("%+v: error = %v, want a refusal of that field", tc, err)
		}
	}
}

// Whatever is typed, a URL that is accepted parses, is located as itself, and gives a safe path.
func FuzzLocate(f *testing.F) {
	for _, seed := range []string{"ftp://ann:p@ss@h:21/a b#1?.%zz", "https://h/../%2e%2e/a?x=1#y", "../d/*.{a,b}", "file:///a%00"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		u, err := Locate(text, "/work[1]")
		if err != nil {
			return
		}
		if again, err := Locate(string(u), ""); again != u || err != nil {
			t.Fatalf("%q is located as %q, and that as %q, %v", text, string(u), string(again), err)
		}
		if _, err := u.Parse(); err != nil {
			t.Fatal(err)
		}
		if name := split(u).name(); !filepath.IsLocal(name) || strings.Contains(name, "\x00") {
			t.Fatalf("%q has the path %q", text, name)
		}
	})
}

func TestRepeatsAreFoundHoweverFarApart(t *testing.T) {
	t.Parallel()
	testbed.Slow(t)
	names := numbered("f%d", maxRecent+2*maxCommit)
	s := newSite(t).names(append(names, names[0], names[len(names)-1])...)
	if counts, err := s.try(t.Context(), true, nil); err != nil || counts.Total != int64(len(names)) {
		t.Errorf("planned %d tasks, %v; want %d", counts.Total, err, len(names))
	}
}

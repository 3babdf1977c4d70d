package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/model"
)

// remoteFile is the file at a path under a source.
func remoteFile(id int, source, path string) model.File {
	return model.File{ID: model.FileID(id), Path: path, URLs: []model.URL{model.URL(source + "/" + path)}}
}

// openWorkspace stages files that each hold their URL, and opens a workspace on them.
func openWorkspace(t *testing.T, a *Area, files ...model.File) (*Workspace, []string) {
	t.Helper()
	var copies []*Copy
	for _, f := range files {
		c, _ := stage(t, a, Alone(f), string(f.URLs[0]))
		copies = append(copies, c)
	}
	w := a.Workspace("token", files, copies)
	paths, err := w.Open(false)
	must(t, err)
	return w, paths
}

func removeCopies(t *testing.T, w *Workspace) {
	t.Helper()
	for _, c := range w.copies {
		_, err := c.Remove()
		must(t, err)
	}
}

func write(t *testing.T, path string, size int) {
	t.Helper()
	must(t, os.WriteFile(path, []byte(strings.Repeat("x", size)), 0o644))
}

func wantContents(t *testing.T, dir string, want map[string]string) {
	t.Helper()
	if got := contents(t, dir); !maps.Equal(got, want) {
		t.Errorf("the site holds %v, want %v", got, want)
	}
}

func TestATasksFilesLieUnderOneFolderWithNoCopy(t *testing.T) {
	a, dir := openArea(t)
	w, paths := openWorkspace(t, a, remoteFile(1, "ftp://h", "s1/x.bam"), remoteFile(2, "ftp://h", "s1/x.bam.bai"), remoteFile(3, "ftp://other", "ref.fa"))
	root := strings.TrimSuffix(paths[0], "s1/x.bam")
	if paths[1] != paths[0]+".bai" || paths[2] != root+"ref.fa" {
		t.Fatalf("the paths are %q", paths)
	}
	given, err := os.Lstat(paths[0])
	must(t, err)
	if !os.SameFile(given, w.copies[0].stat()) {
		t.Error("the task's file is not the staged copy itself")
	}

	write(t, paths[0]+".stats", 1)
	if kept, err := w.Close(true); kept != 1 || err != nil {
		t.Errorf("kept %d: %v", kept, err)
	}
	removeCopies(t, w)
	wantContents(t, dir, map[string]string{"kept/s1/x.bam.stats": "x"})
	if left, _ := os.ReadDir(a.Dir()); len(left) > 0 {
		t.Errorf("%v are left in the staging folder", left)
	}
}

func TestEveryFileIsAtItsPathAndBesideThoseOfItsSource(t *testing.T) {
	names := []string{"a", "a.idx", "a/b", "d/a", "d/a.idx", "d/e/a"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var files []model.File
		for source := range 1 + random.IntN(4) {
			for _, i := range random.Perm(len(names))[:1+random.IntN(3)] {
				files = append(files, remoteFile(len(files), fmt.Sprint("s3://bucket", source), names[i]))
			}
		}
		random.Shuffle(len(files), func(i, j int) { files[i], files[j] = files[j], files[i] })

		l := newLayout("token", files)
		for i, f := range files {
			for j, other := range files[:i] {
				together := l.treeOf[i] == l.treeOf[j]
				clash := strings.HasPrefix(f.Path+"/", other.Path+"/") || strings.HasPrefix(other.Path+"/", f.Path+"/")
				isIndex := f.URLs[0] == other.URLs[0]+".idx" && f.Path != "a.idx" // a source may have both a and a/b
				if together && clash || isIndex && !together {
					t.Fatalf("seed %d: %v and %v are together: %t", seed, f.URLs, other.URLs, together)
				}
			}
		}
	}
}

func TestOneDirectoryFromTwoSourcesIsTwoDirectories(t *testing.T) {
	files := []model.File{remoteFile(1, "s3://a", "t.zarr/0"), remoteFile(2, "s3://b", "t.zarr/1")}
	for i := range files {
		files[i].Dir = "t.zarr"
	}
	if l := newLayout("token", files); l.treeOf[0] == l.treeOf[1] {
		t.Error("they have been merged")
	}
}

func TestWhatAnAttemptWritesIsMeasuredAndItsInputsAreNot(t *testing.T) {
	const size, slack = 100 << 10, 16 << 10
	for _, count := range []int{1, 2} {
		a, dir := openArea(t)
		long := "ftp://" + strings.Repeat("h", size)
		w, paths := openWorkspace(t, a, []model.File{remoteFile(1, long, "d/a"), remoteFile(2, long, "d/b")}[:count]...)
		if got := w.Measure(); got != 0 {
			t.Errorf("with %d files, %v is measured before anything is written", count, got)
		}
		scratch, err := w.Scratch()
		must(t, err)
		must(t, os.MkdirAll(filepath.Join(scratch, "deep"), 0o755))
		write(t, filepath.Join(scratch, "deep/x"), size)
		must(t, os.Link(filepath.Join(scratch, "deep/x"), filepath.Join(scratch, "again")))
		must(t, os.Link(paths[0], filepath.Join(scratch, "input")))
		write(t, paths[0]+".out", size)
		if got := w.Measure(); got < 2*size || got > 2*size+slack {
			t.Errorf("with %d files, %d bytes are measured, and %d were written", count, got, 2*size)
		}

		_, err = w.Close(false)
		must(t, err)
		removeCopies(t, w)
		wantContents(t, dir, map[string]string{})
	}
}

func TestAnAttemptIsNeitherChargedForEarlierOutputsNorDeletesThem(t *testing.T) {
	a, dir := openArea(t)
	first, paths := openWorkspace(t, a, remoteFile(1, "ftp://h", "a"))
	write(t, paths[0]+".first", 1)
	_, err := first.Close(true)
	must(t, err)

	second := a.Workspace("second", first.files, first.copies)
	_, err = second.Open(false)
	must(t, err)
	if got, beside := second.Measure(), second.Beside(); got != 0 || beside == 0 {
		t.Errorf("it is charged %v, of the %v beside its input", got, beside)
	}
	write(t, paths[0]+".second", 1)
	_, err = second.Close(false)
	must(t, err)
	removeCopies(t, first)
	wantContents(t, dir, map[string]string{"kept/a.first": "x"})
}

func TestAfterACrashLinksAreDeletedAndOutputsKept(t *testing.T) {
	a, dir := openArea(t)
	files := []model.File{remoteFile(1, "ftp://h", "d/a"), remoteFile(2, "ftp://other", "d/a")}
	w, paths := openWorkspace(t, a, files...)
	write(t, paths[1]+".out", 1)
	scratch, err := w.Scratch()
	must(t, err)
	write(t, filepath.Join(scratch, "x"), 1)

	survey, err := a.Survey()
	must(t, err)
	found := []*Copy{a.Find(Alone(files[0])), a.Find(Alone(files[1]))}
	if kept, err := a.SweepWorkspaces(survey.Workspaces["token"], found); kept != 1 || err != nil {
		t.Errorf("kept %d: %v", kept, err)
	}
	removeCopies(t, w)
	wantContents(t, dir, map[string]string{"kept/d/a.out": "x"})
}

func TestWhatIsWrittenAmongSharedCopiesIsMeasured(t *testing.T) {
	a, _ := openArea(t)
	c, _ := stage(t, a, Together(model.File{Dataset: 7, Path: "index/genome.fa"}), strings.Repeat("A", 100<<10))
	write(t, c.Path()+".fai", 8<<10)
	if got := a.MeasureShared(7); got != 8<<10 {
		t.Errorf("%d bytes are measured", got)
	}
}

func TestAStagingFolderThatIsRemovedIsMadeAgain(t *testing.T) {
	a, _ := openArea(t)
	unfinished := a.Copy(Alone(model.File{ID: 1, Path: "a"}))
	_, err := unfinished.WriteAt([]byte("a"), 0)
	must(t, err)
	must(t, os.RemoveAll(a.Dir()))

	if _, err := unfinished.Seal(1); !errors.Is(err, ErrVanished) || !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("sealing a copy that is gone gave %v", err)
	}
	_, err = unfinished.Remove()
	must(t, err)
	c, _ := stage(t, a, Alone(model.File{ID: 1, Path: "a"}), "again")
	if text, err := os.ReadFile(c.Path()); string(text) != "again" {
		t.Errorf("the new copy holds %q (%v)", text, err)
	}
}

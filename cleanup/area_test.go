package cleanup

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"syscall"
	"testing"

	"github.com/sluice/sluice/model"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func openArea(t testing.TB) (*Area, string) {
	t.Helper()
	dir := t.TempDir()
	a, err := Open(dir, "site")
	must(t, err)
	t.Cleanup(func() { must(t, a.Close()) })
	return a, dir
}

func stage(t testing.TB, a *Area, p Place, content string) (*Copy, Stamp) {
	t.Helper()
	c := a.Copy(p)
	_, err := c.WriteAt([]byte(content), 0)
	must(t, err)
	stamp, err := c.Seal(model.Bytes(len(content)))
	must(t, err)
	return c, stamp
}

func contents(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text, _ := os.ReadFile(path)
			files[path[len(dir)+1:]] = string(text)
		}
		return err
	}))
	return files
}

func TestOutputsBesideAnInputAreKeptAndNoneIsOverwritten(t *testing.T) {
	a, dir := openArea(t)
	for id, output := range []string{"first", "second", "third"} {
		c, _ := stage(t, a, Alone(model.File{ID: model.FileID(id), Path: "night/a.fits"}), "input")
		must(t, os.WriteFile(filepath.Join(filepath.Dir(c.Path()), "a.png"), []byte(output), 0o644))
		if kept, err := c.Remove(); kept != 1 || err != nil {
			t.Fatalf("kept %d: %v", kept, err)
		}
	}
	want := map[string]string{"kept/night/a.png": "third", "kept/night/a.png.~1~": "first", "kept/night/a.png.~2~": "second"}
	if got := contents(t, dir); !reflect.DeepEqual(got, want) {
		t.Errorf("the site holds %v", got)
	}
}

func TestASharedFolderLastsUntilItsLastCopyGoes(t *testing.T) {
	a, dir := openArea(t)
	first, _ := stage(t, a, Together(model.File{Dataset: 7, Path: "genome.fa"}), "1")
	second, _ := stage(t, a, Together(model.File{Dataset: 7, Path: "index/genome.idx"}), "2")
	_, err := first.Remove()
	if got := contents(t, dir); err != nil || len(got) != 1 {
		t.Fatalf("with one copy left, the site holds %v (%v)", got, err)
	}
	_, err = second.Remove()
	if left, _ := a.Survey(); err != nil || len(contents(t, dir)) > 0 || len(left.Datasets) > 0 {
		t.Errorf("in the end it holds %v and %+v (%v)", contents(t, dir), left, err)
	}
}

func TestAStampShowsAChangeOfEqualSize(t *testing.T) {
	a, _ := openArea(t)
	c, sealed := stage(t, a, Alone(model.File{ID: 1, Path: "a"}), "same")
	if now, _ := c.Look(); now != sealed {
		t.Fatalf("the stamp went from %q to %q by itself", sealed, now)
	}
	must(t, os.Chmod(c.Path(), 0o644))
	must(t, os.WriteFile(c.Path(), []byte("size"), 0o644))
	if now, _ := c.Look(); now == sealed {
		t.Error("the stamp has not changed")
	}
}

func TestLinksThatAJobLeavesAreNotFollowed(t *testing.T) {
	a, _ := openArea(t)
	outside := t.TempDir()
	must(t, os.WriteFile(filepath.Join(outside, "a"), []byte("theirs"), 0o644))
	c, _ := stage(t, a, Alone(model.File{ID: 1, Path: "a"}), "ours")
	must(t, os.RemoveAll(filepath.Dir(c.Path())))
	must(t, os.Symlink(outside, filepath.Dir(c.Path())))
	_, _ = c.Remove()
	w := a.Workspace("token", []model.File{{ID: 1, Path: "a"}}, []*Copy{c})
	_, err := w.Open(false)
	must(t, err)
	scratch, err := w.Scratch()
	must(t, err)
	must(t, os.Symlink(outside, filepath.Join(scratch, "link")))
	_, _ = w.Close(false) // it reports the link that stands in for the copy's folder
	if got := contents(t, outside); got["a"] != "theirs" {
		t.Errorf("the other folder now holds %v", got)
	}
}

func TestOneLockAtATime(t *testing.T) {
	dir := t.TempDir()
	first, err := TakeLock(dir)
	must(t, err)
	if _, err := TakeLock(dir); !errors.Is(err, ErrLocked) {
		t.Errorf("a second lock gave %v", err)
	}
	for _, orderly := range []bool{true, false} {
		must(t, first.Release(orderly))
		first, err = TakeLock(dir)
		must(t, err)
		if first.WasClosed != orderly {
			t.Errorf("WasClosed is %t after Release(%t)", first.WasClosed, orderly)
		}
	}
	must(t, first.Release(true))
}

func TestACopyThatTurnsOutSmallerGivesBackItsBlocks(t *testing.T) {
	a, _ := openArea(t)
	c := a.Copy(Alone(model.File{ID: 1, Path: "a"}))
	c.Expect(2 * worthAllocating)
	_, err := c.WriteAt([]byte("short"), 0)
	must(t, err)
	_, err = c.Seal(5)
	must(t, err)
	info, err := os.Stat(c.Path())
	must(t, err)
	if info.Sys().(*syscall.Stat_t).Blocks*512 > 1<<20 {
		t.Errorf("it holds %d sectors", info.Sys().(*syscall.Stat_t).Blocks)
	}
}

func TestAHiddenCopyIsAtItsPathOnlyOnceItIsWhole(t *testing.T) {
	a, dir := openArea(t)
	place := Alone(model.File{ID: 1, Path: "a"})
	c := a.Copy(place)
	c.Hide()
	_, err := c.WriteAt([]byte("ha"), 0)
	must(t, errors.Join(err, c.Close()))
	if text, err := os.ReadFile(c.Path()); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("its path holds %q (%v)", text, err)
	}

	// A later process finds the part, and can carry on with it or remove it.
	c = a.Find(place)
	left, err := a.Survey()
	if _, size := c.Look(); err != nil || size != 2 || len(left.Files) != 1 {
		t.Errorf("found %d bytes in %+v (%v)", size, left, err)
	}
	if kept, err := c.Remove(); kept != 0 || err != nil || len(contents(t, dir)) > 0 {
		t.Errorf("kept %d, and the site holds %v (%v)", kept, contents(t, dir), err)
	}
}

func TestAHiddenCopyOutlastsTheOthersInItsFolder(t *testing.T) {
	a, _ := openArea(t)
	gone, late := a.Copy(Together(model.File{ID: 1, Path: "sub/a"})), a.Copy(Together(model.File{ID: 2, Path: "sub/b"}))
	late.Hide()
	for _, c := range []*Copy{gone, late} {
		_, err := c.WriteAt([]byte("ha"), 0)
		must(t, err)
	}
	_, err := gone.Remove()
	must(t, err)
	_, err = late.Seal(2)
	if text, _ := os.ReadFile(late.Path()); err != nil || string(text) != "ha" {
		t.Errorf("its path holds %q (%v)", text, err)
	}
}

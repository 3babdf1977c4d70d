package outputs

import (
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func openTestFolder(t *testing.T, dir string) *Folder {
	t.Helper()
	folder, err := OpenFolder(dir)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = folder.Close() })
	return folder
}

func TestPagesOfAnySizeListEachFileOnce(t *testing.T) {
	// These sort differently as whole paths than they do folder by folder.
	names := []string{"a", "a.b", "a-", "a0", "b", "\xff", "é"}
	for seed := range uint64(20) {
		random := rand.New(rand.NewPCG(seed, 0))
		dir := t.TempDir()
		for range 30 {
			path := dir
			for range 1 + random.IntN(3) {
				path = filepath.Join(path, names[random.IntN(len(names))])
			}
			// A name may be taken by the other kind of thing.
			_ = os.MkdirAll(filepath.Dir(path), 0o777)
			_ = os.WriteFile(path, nil, 0o666)
		}
		var want []string
		err := filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() {
				want = append(want, path[len(dir)+1:])
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}

		folder := openTestFolder(t, dir)
		var got []string
		for after := ""; len(got) <= len(want); {
			page, err := folder.List(after, 1+random.IntN(4))
			if err != nil {
				t.Fatal(err)
			}
			if len(page) == 0 {
				break
			}
			for _, entry := range page {
				got = append(got, entry.Name)
				after = entry.Name
			}
			if random.IntN(2) == 0 {
				// The file at which a page has ended may be gone by the next.
				_ = os.Remove(filepath.Join(dir, after))
			}
		}
		if !slices.Equal(got, want) {
			t.Fatalf("seed %d: got %q, want %q", seed, got, want)
		}
	}
}

func TestAFolderYieldsOnlyItsOwnFinishedFiles(t *testing.T) {
	outside := t.TempDir()
	dir := filepath.Join(outside, "job")
	draft := atomicfile.TemporaryPath("sub/draft")
	for _, name := range []string{"secret", "job/sub/result", "job/" + draft} {
		testbed.WriteFile(t, filepath.Join(outside, name), []byte(name), 0o600)
	}
	err := errors.Join(os.Symlink("../secret", dir+"/link"), os.Symlink(outside, dir+"/up"), syscall.Mkfifo(dir+"/pipe", 0o600))
	if err != nil {
		t.Fatal(err)
	}
	folder := openTestFolder(t, dir)
	if entries, err := folder.List("", 10); err != nil || len(entries) != 1 || entries[0].Name != "sub/result" {
		t.Errorf("listed %v, %v", entries, err)
	}
	for _, name := range []string{"link", "up/secret", "../secret", outside + "/secret", "pipe", "sub", draft, ""} {
		if _, _, err := folder.Open(name); !errors.Is(err, model.ErrNotFound) {
			t.Errorf("opening %q: %v", name, err)
		}
	}
	if err := folder.Delete("up/secret", false); err == nil {
		t.Error("a file was deleted through a link")
	}

	if err := folder.Delete(".", true); err != nil {
		t.Fatal(err)
	}
	if left, _ := filepath.Glob(dir + "/*/*"); !slices.Equal(left, []string{filepath.Join(dir, draft)}) {
		t.Errorf("with tasks running, %q was left", left)
	}
	if err := folder.Delete(".", false); err != nil {
		t.Fatal(err)
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("after the job's end, %v was left (%v)", left, err)
	}
	if _, err := os.Stat(outside + "/secret"); err != nil {
		t.Error(err)
	}
}

func TestAFileThatItsTaskHasClosedToAllCanStillBeRead(t *testing.T) {
	dir := t.TempDir()
	testbed.WriteFile(t, dir+"/closed", []byte("result"), 0)
	file, _, err := openTestFolder(t, dir).Open("closed")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	if content, err := io.ReadAll(file); string(content) != "result" {
		t.Errorf("got %q, %v", content, err)
	}
}

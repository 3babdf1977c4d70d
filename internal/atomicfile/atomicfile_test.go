package atomicfile_test

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/sluice/sluice/internal/atomicfile"
)

// wantOnly checks that path holds text, and that its folder holds nothing else.
func wantOnly(t *testing.T, path, text string) {
	t.Helper()
	if got, err := os.ReadFile(path); string(got) != text {
		t.Errorf("the file holds %q (%v), want %q", got, err, text)
	}
	if entries, _ := os.ReadDir(filepath.Dir(path)); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}

func TestAFailedWriteLeavesTheOldFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "new", "folder", "file")
	if err := atomicfile.WriteDurable(path, 0o600, atomicfile.Text("old")); err != nil {
		t.Fatal(err)
	}
	if info, _ := os.Stat(path); info.Mode().Perm() != 0o600 {
		t.Errorf("the mode is %v", info.Mode())
	}
	err := atomicfile.Write(path, 0o600, func(w io.Writer) error {
		return errors.Join(atomicfile.Text("half")(w), io.ErrUnexpectedEOF)
	})
	if !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %v", err)
	}
	wantOnly(t, path, "old")
}

func TestTheLaterOfTwoWritersWins(t *testing.T) {
	path := filepath.Join(t.TempDir(), "file")
	earlier, err := atomicfile.Create(path, 0o666)
	if err != nil {
		t.Fatal(err)
	}
	err = atomicfile.Write(path, 0o666, func(w io.Writer) error {
		if earlier.Commit() == nil {
			t.Error("the earlier writer published the later one's unfinished file")
		}
		return atomicfile.Text("later")(w)
	})
	if err != nil {
		t.Fatal(err)
	}
	wantOnly(t, path, "later")
}

func TestOnlyAPlainFileIsReplaced(t *testing.T) {
	link := filepath.Join(t.TempDir(), "null")
	if err := os.Symlink(os.DevNull, link); err != nil {
		t.Fatal(err)
	}
	if err := atomicfile.Write(link, 0o666, atomicfile.Text("text")); err == nil {
		t.Error("a device was replaced")
	}
}

package rootedfs

import (
	"errors"
	"io/fs"
	"os"
	"slices"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

// newFolders returns an FS for the folders "job" and "scratch" in dir. Beside them is
// the folder "job2", with a secret in it, to which "job/link" leads.
func newFolders(t *testing.T) (files FS, dir string) {
	t.Helper()
	dir = t.TempDir()
	for _, name := range []string{"job/own", "scratch/own", "job2/secret"} {
		testbed.WriteFile(t, dir+"/"+name, []byte(name), 0o600)
	}
	if err := os.Symlink("../job2", dir+"/job/link"); err != nil {
		t.Fatal(err)
	}
	files, err := Open(dir+"/job", dir+"/scratch/")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(files.Close)
	return files, dir
}

func TestNoOperationLeavesTheFolders(t *testing.T) {
	// Each is given a folder that holds a file "secret".
	for name, operation := range map[string]func(files FS, folder, own string) error{
		"OpenFile": func(files FS, folder, _ string) error {
			file, err := files.OpenFile(folder+"/secret", os.O_RDONLY, 0)
			if err != nil {
				return err
			}
			return file.Close()
		},
		"Stat":        func(files FS, folder, _ string) error { _, err := files.Stat(folder + "/secret"); return err },
		"Lstat":       func(files FS, folder, _ string) error { _, err := files.Lstat(folder + "/secret"); return err },
		"Mkdir":       func(files FS, folder, _ string) error { return files.Mkdir(folder+"/new", 0o700) },
		"MkdirAll":    func(files FS, folder, _ string) error { return files.MkdirAll(folder+"/a/b", 0o700) },
		"Remove":      func(files FS, folder, _ string) error { return files.Remove(folder + "/secret") },
		"RemoveAll":   func(files FS, folder, _ string) error { return files.RemoveAll(folder + "/secret") },
		"Rename from": func(files FS, folder, own string) error { return files.Rename(folder+"/secret", own) },
		"Rename to":   func(files FS, folder, own string) error { return files.Rename(own, folder+"/secret") },
	} {
		t.Run(name, func(t *testing.T) {
			files, dir := newFolders(t)
			own := dir + "/job/own"
			for _, outside := range []string{"/job2", "/job/link", "/job/../job2"} {
				if operation(files, dir+outside, own) == nil {
					t.Errorf("it reached %s", outside)
				}
			}
			if err := operation(FS{}, dir+"/job/link", own); err != nil {
				t.Errorf("with the zero FS: %v", err)
			}
			testbed.WriteFile(t, dir+"/job/inside/secret", nil, 0o600)
			testbed.WriteFile(t, own, nil, 0o600)
			if err := operation(files, dir+"/job/inside", own); err != nil {
				t.Errorf("inside the folder: %v", err)
			}
		})
	}
}

func TestARenameBetweenTwoFoldersFailsAsBetweenTwoDisks(t *testing.T) {
	files, dir := newFolders(t)
	if err := files.Rename(dir+"/scratch/own", dir+"/job/moved"); !errors.Is(err, syscall.EXDEV) {
		t.Errorf("got %v", err)
	}
}

func TestAWalkTakesAnyNameAndFollowsNoLink(t *testing.T) {
	files, dir := newFolders(t)
	testbed.WriteFile(t, dir+"/job/caf\xe9/file", nil, 0o600)
	var seen []string
	err := files.WalkDir(dir+"/job", func(path string, _ fs.DirEntry, err error) error {
		seen = append(seen, path[len(dir):])
		return err
	})
	want := []string{"/job", "/job/caf\xe9", "/job/caf\xe9/file", "/job/link", "/job/own"}
	if err != nil || !slices.Equal(seen, want) {
		t.Errorf("got %q, %v; want %q", seen, err, want)
	}
}

func TestOpeningANamedPipeDoesNotWait(t *testing.T) {
	files, dir := newFolders(t)
	if err := syscall.Mkfifo(dir+"/job/pipe", 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := files.OpenFile(dir+"/job/pipe", os.O_WRONLY, 0); !errors.Is(err, syscall.ENXIO) {
		t.Errorf("got %v, want to be told that it has no reader", err)
	}
}

package cleanup

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"syscall"
)

// Remove deletes the copy. Once its folder holds no other copy, whatever else
// is there is a job's output, and moves to the kept folder; kept counts that.
// It may be called again if it fails.
func (c *Copy) Remove() (kept int, err error) {
	_ = c.Close() // its bytes are not wanted
	defer c.lockIfShared()()
	a, p := c.area, c.place
	a.spares.withdraw(p.folder)
	if c.hidden {
		err = unlessMissing(a.staging().Remove(c.name()))
	}
	err = errors.Join(err, a.unlink(p.folder, p.name))
	if p.shared && !a.sharedNames.remove(p) {
		return 0, err
	}
	kept, keepErr := a.vacate(p.folder, p.keptIn, nil)
	return kept, errors.Join(err, keepErr)
}

// unlink deletes a file in a folder, and the directories between the two that it leaves empty.
func (a *Area) unlink(folder, name string) error {
	root, file := a.staging(), folder+"/"+name
	err := root.Remove(file)
	if errors.Is(err, fs.ErrPermission) && root.Chmod(path.Dir(file), 0o755) == nil {
		err = root.Remove(file)
	}
	for dir := path.Dir(name); dir != "." && root.Remove(folder+"/"+dir) == nil; {
		dir = path.Dir(dir)
	}
	if errors.Is(err, syscall.ENOTEMPTY) { // a job has put a directory of output in its place
		return nil
	}
	return unlessMissing(err)
}

// removeAll also removes read-only directories, which unpacked archives often have.
func removeAll(root *os.Root, name string) error {
	if root.RemoveAll(name) == nil {
		return nil
	}
	_ = fs.WalkDir(root.FS(), name, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			_ = root.Chmod(name, 0o700)
		}
		return nil
	})
	return root.RemoveAll(name)
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"syscall"

	"github.com/sluice/sluice/model"
)

// Remove deletes the copy. Once its folder holds no other copy, whatever else
// is there is a job's output, and moves to the kept folder; kept counts that.
func (c *Copy) Remove() (kept int, err error) {
	_ = c.Close() // its bytes are not wanted
	a, p := c.area, c.place
	if c.hidden {
		err = unlessMissing(a.staging.Remove(c.name()))
	}
	if p.shared {
		a.mu.Lock()
		defer a.mu.Unlock()
	}
	err = errors.Join(err, a.unlink(p))
	if p.shared {
		if !c.removed {
			a.shared[p.folder]--
		}
		c.removed = true
		if a.shared[p.folder] > 0 {
			return 0, err
		}
		delete(a.shared, p.folder)
	}
	kept, keepErr := a.vacate(p.folder, p.keptIn)
	return kept, errors.Join(err, keepErr)
}

// unlink deletes a copy and the folders, below its own, that were made for it alone.
func (a *Area) unlink(p Place) error {
	err := a.staging.Remove(p.path())
	if errors.Is(err, fs.ErrPermission) && a.staging.Chmod(path.Dir(p.path()), 0o755) == nil {
		err = a.staging.Remove(p.path())
	}
	for dir := path.Dir(p.name); dir != "." && a.staging.Remove(p.folder+"/"+dir) == nil; {
		dir = path.Dir(dir)
	}
	if errors.Is(err, syscall.ENOTEMPTY) { // a job has put a folder of output in its place
		return nil
	}
	return unlessMissing(err)
}

// vacate removes a folder, after moving what it holds to keptIn under the kept folder.
func (a *Area) vacate(folder, keptIn string) (kept int, err error) {
	if unlessMissing(a.staging.Remove(folder)) == nil {
		return 0, nil
	}
	entries, err := a.list(folder)
	if err != nil {
		return 0, err
	}
	a.keeping.Lock()
	defer a.keeping.Unlock()
	to := path.Join(model.KeptFolder, keptIn)
	if a.site.MkdirAll(to, 0o755) != nil { // an earlier output has the name of one of these folders
		to = model.KeptFolder
	}
	for _, entry := range entries {
		if err := a.keep(path.Join(a.name, folder, entry.Name()), path.Join(to, entry.Name())); err != nil {
			return kept, fmt.Errorf("a job's output stays in %s (%w): see that %s is a folder that can be written, and no link", a.absolute(folder), err, a.Kept())
		}
		kept++
	}
	return kept, a.staging.Remove(folder)
}

// list is fs.ReadDir for names that need not be UTF-8.
func (a *Area) list(folder string) ([]os.DirEntry, error) {
	dir, err := a.staging.Open(folder)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(-1)
}

// keep moves an output. One that has the name already becomes a numbered backup, as with mv --backup.
func (a *Area) keep(from, to string) error {
	if a.taken(to) {
		backup := func(n int) string { return fmt.Sprintf("%s.~%d~", to, n) }
		// Every task may leave the same name, so the first free number is found by bisection.
		taken, free := 0, 1
		for a.taken(backup(free)) {
			taken, free = free, 2*free
		}
		for free-taken > 1 {
			if middle := (taken + free) / 2; a.taken(backup(middle)) {
				taken = middle
			} else {
				free = middle
			}
		}
		if err := a.site.Rename(to, backup(free)); err != nil {
			return err
		}
	}
	return a.site.Rename(from, to)
}

func (a *Area) taken(name string) bool {
	_, err := a.site.Lstat(name)
	return err == nil
}

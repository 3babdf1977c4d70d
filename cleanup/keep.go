package cleanup

import (
	"fmt"
	"path"

	"github.com/sluice/sluice/model"
)

// vacate removes a folder, after moving what it holds to keptIn under the kept folder.
// The directories in merged are Sluice's own, so what they hold joins what is kept under their names already.
func (a *Area) vacate(folder, keptIn string, merged map[string]bool) (kept int, err error) {
	if unlessMissing(a.staging().Remove(folder)) == nil {
		return 0, nil
	}
	entries, err := a.list(folder)
	if err != nil {
		return 0, err
	}
	for _, entry := range entries {
		name := folder + "/" + entry.Name()
		moved := 1
		if entry.IsDir() && merged[name] {
			moved, err = a.vacate(name, path.Join(keptIn, entry.Name()), merged)
		} else {
			err = a.keep(name, keptIn)
		}
		if err != nil {
			return kept, err
		}
		kept += moved
	}
	return kept, a.staging().Remove(folder)
}

// keep moves an output into a directory under the kept folder.
// One that has the name already becomes a numbered backup, as with mv --backup.
func (a *Area) keep(name, keptIn string) (err error) {
	a.keeping.Lock()
	defer a.keeping.Unlock()
	dir := path.Join(model.KeptFolder, keptIn)
	if a.site.MkdirAll(dir, 0o755) != nil { // an earlier output has the name of one of these directories
		dir = model.KeptFolder
	}
	to := path.Join(dir, path.Base(name))
	if a.taken(to) {
		err = a.site.Rename(to, a.freeBackupName(to))
	}
	if err == nil {
		err = a.site.Rename(path.Join(a.name, name), to)
	}
	if err != nil {
		return fmt.Errorf("a job's output stays in %s (%w): see that %s is a folder that can be written, and no link",
			a.absolute(path.Dir(name)), err, a.Kept())
	}
	return nil
}

// freeBackupName finds the first free number by bisection, since every task may leave the same name.
func (a *Area) freeBackupName(name string) string {
	backup := func(n int) string { return fmt.Sprintf("%s.~%d~", name, n) }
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
	return backup(free)
}

func (a *Area) taken(name string) bool {
	_, err := a.site.Lstat(name)
	return err == nil
}

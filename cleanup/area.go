// Package cleanup owns the staging area. It creates copies and the folders that
// tasks work in, measures what tasks write there, deletes all of that, and sweeps
// up after a crash. Nothing else in the engine removes a file.
//
//	DIR/staging-SITE/FILE/name       a copy, alone in its folder
//	DIR/staging-SITE/withSET/path    copies that every task of a job needs, side by side
//	DIR/staging-SITE/part-FILE       a copy that is hidden until it is whole
//	DIR/staging-SITE/task-TOKEN/path hard links to the copies of one attempt that has several
//	DIR/staging-SITE/scratch-TOKEN/  one attempt's scratch
//	DIR/kept/                        what jobs left beside their inputs
//	DIR/sluice.jobs/JOB/             an executor's bookkeeping
package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/model"
)

const (
	scratchPrefix = "scratch-"
	sharedPrefix  = "with"
	taskPrefix    = "task-"
)

// ErrVanished says that something else has removed a copy, or the whole staging folder. The file can be fetched again.
var ErrVanished = errors.New("removed from the staging area")

// An Area is a site's staging area. It is safe for concurrent use.
type Area struct {
	site *os.Root
	name string // of the staging folder
	dir  string // its absolute path

	root       atomic.Pointer[os.Root] // the staging folder
	recreating sync.Mutex
	oldRoots   []*os.Root // of staging folders that have been removed. Other goroutines may still be using them.

	folderMode fs.FileMode // what a new folder gets, given the umask
	spares     spareFolders

	sharedNames sharedNames
	// sharing is held while a shared folder changes, or one copy could remove the directory that another is entering.
	sharing sync.Mutex
	// keeping is held while outputs move, or two could take the same name.
	keeping sync.Mutex
}

// Open creates the staging folder in dir, which is absolute. Its name has the
// site's ID in it, so that no folder of the user's can be taken for it.
func Open(dir, siteID string) (*Area, error) {
	site, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	name := model.StagingPrefix + siteID
	a := &Area{site: site, name: name, dir: filepath.Join(dir, name)}
	if err := a.openStaging(); err != nil {
		return nil, errors.Join(err, site.Close())
	}
	if info, err := site.Stat(name); err == nil { // Without this, no folder is recycled.
		a.folderMode = info.Mode()
	}
	return a, nil
}

func (a *Area) openStaging() error {
	if err := a.site.MkdirAll(a.name, 0o755); err != nil {
		return err
	}
	root, err := a.site.OpenRoot(a.name)
	if err != nil {
		return err
	}
	if old := a.root.Swap(root); old != nil {
		a.oldRoots = append(a.oldRoots, old)
	}
	return nil
}

func (a *Area) staging() *os.Root { return a.root.Load() }

// makeDir creates a directory in the staging folder, and that folder too if something has removed it.
func (a *Area) makeDir(name string) error {
	root := a.staging()
	err := root.MkdirAll(name, 0o755)
	if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	a.recreating.Lock()
	defer a.recreating.Unlock()
	if a.staging() == root {
		if err := a.openStaging(); err != nil {
			return err
		}
	}
	return markVanished(a.staging().MkdirAll(name, 0o755))
}

// markVanished is for errors about something that Sluice has just made.
func markVanished(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return model.Mark(ErrVanished, err)
	}
	return err
}

// Close removes the staging folder if it is empty.
func (a *Area) Close() error {
	a.RemoveSpareFolders()
	_ = a.site.Remove(a.name)
	err := errors.Join(a.staging().Close(), a.site.Close())
	for _, root := range a.oldRoots {
		err = errors.Join(err, root.Close())
	}
	return err
}

func (a *Area) absolute(name string) string { return a.dir + "/" + name }

// Dir is the absolute path of the staging folder.
func (a *Area) Dir() string { return a.dir }

// Kept is the absolute path of the kept folder.
func (a *Area) Kept() string { return filepath.Join(a.site.Name(), model.KeptFolder) }

// JobFolder is the absolute path that a job's executor may keep its records under.
func (a *Area) JobFolder(id model.JobID) string { return JobFolder(a.site.Name(), id) }

// JobFolder is Area.JobFolder for the site in dir, which need not be open.
func JobFolder(dir string, id model.JobID) string {
	return filepath.Join(dir, model.JobsFolder, fmt.Sprint(id))
}

// RemoveJobFolder deletes a job's records.
func (a *Area) RemoveJobFolder(id model.JobID) error {
	return removeAll(a.site, path.Join(model.JobsFolder, fmt.Sprint(id)))
}

// list is fs.ReadDir for names that need not be UTF-8.
func (a *Area) list(folder string) ([]os.DirEntry, error) {
	dir, err := a.staging().Open(folder)
	if err != nil {
		return nil, err
	}
	defer dir.Close()
	return dir.ReadDir(-1)
}

// walk visits all that is under a folder, as far as it can be read, and follows no link.
func (a *Area) walk(folder string, visit func(name string, entry fs.DirEntry)) {
	entries, _ := a.list(folder) // a task may be changing it
	for _, entry := range entries {
		name := folder + "/" + entry.Name()
		visit(name, entry)
		if entry.IsDir() {
			a.walk(name, visit)
		}
	}
}

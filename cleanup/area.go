// Package cleanup owns the staging area. It creates copies and scratch
// folders, deletes them, and sweeps up after a crash; nothing else in the
// engine removes a file.
//
//	DIR/staging-SITE/FILE/name       a copy, alone in its folder
//	DIR/staging-SITE/withSET/path    copies that tasks need side by side
//	DIR/staging-SITE/part-FILE       a copy that is hidden until it is whole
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
	"strconv"
	"sync"

	"github.com/sluice/sluice/model"
)

const (
	scratchPrefix = "scratch-"
	sharedPrefix  = "with"
)

// An Area is a site's staging area. It is safe for concurrent use.
type Area struct {
	site, staging *os.Root
	name          string // of the staging folder

	mu     sync.Mutex
	shared map[string]int // how many copies each shared folder holds

	keeping sync.Mutex // held while outputs move, or two could take the same name
}

// Open creates the staging folder in dir, which is absolute. Its name has the
// site's ID in it, so that no folder of the user's can be taken for it.
func Open(dir, siteID string) (*Area, error) {
	a := &Area{name: model.StagingPrefix + siteID, shared: map[string]int{}}
	var err error
	if a.site, err = os.OpenRoot(dir); err != nil {
		return nil, err
	}
	if err = a.site.MkdirAll(a.name, 0o755); err == nil {
		a.staging, err = a.site.OpenRoot(a.name)
	}
	if err != nil {
		return nil, errors.Join(err, a.site.Close())
	}
	return a, nil
}

// Close removes the staging folder if it is empty.
func (a *Area) Close() error {
	_ = a.site.Remove(a.name)
	return errors.Join(a.staging.Close(), a.site.Close())
}

// A Place is where one file is staged.
type Place struct {
	file         model.FileID
	folder, name string
	keptIn       string
	shared       bool
}

// Alone places a file in a folder of its own, so that equal names cannot clash.
func Alone(f model.File) Place {
	return Place{file: f.ID, folder: strconv.FormatInt(int64(f.ID), 10), name: f.Name(), keptIn: path.Dir(f.Path)}
}

// Together places a file among the others of its dataset, as they are at the source.
func Together(f model.File) Place {
	return Place{file: f.ID, folder: fmt.Sprint(sharedPrefix, f.Dataset), name: f.Path, shared: true}
}

func (p Place) path() string  { return p.folder + "/" + p.name }
func (p Place) draft() string { return fmt.Sprint("part-", int64(p.file)) }

// Path is the absolute path of the copy at p.
func (a *Area) Path(p Place) string { return a.absolute(p.path()) }

// Folder is the absolute path of the folder that p is under.
func (a *Area) Folder(p Place) string { return a.absolute(p.folder) }

func (a *Area) absolute(name string) string { return filepath.Join(a.site.Name(), a.name, name) }

// Dir is the absolute path of the staging folder.
func (a *Area) Dir() string { return a.absolute(".") }

// Kept is the absolute path of the kept folder.
func (a *Area) Kept() string { return filepath.Join(a.site.Name(), model.KeptFolder) }

// Scratch creates an attempt's scratch folder if need be, and returns its absolute path.
func (a *Area) Scratch(token string) (string, error) {
	return a.absolute(scratchPrefix + token), a.staging.MkdirAll(scratchPrefix+token, 0o755)
}

// RemoveScratch deletes an attempt's scratch folder, whatever is in it.
func (a *Area) RemoveScratch(token string) error { return removeAll(a.staging, scratchPrefix+token) }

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

// removeAll also removes read-only folders, which unpacked archives often have.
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

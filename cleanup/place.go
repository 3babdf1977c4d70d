package cleanup

import (
	"maps"
	"path"
	"strconv"
	"sync"

	"github.com/sluice/sluice/model"
)

// A Place is where one file is staged.
type Place struct {
	file         model.FileID
	folder, name string
	keptIn       string // where, under the kept folder, what is left beside it goes
	shared       bool
}

// Alone places a file in a folder of its own, so that equal names cannot clash.
func Alone(f model.File) Place {
	return Place{file: f.ID, folder: strconv.FormatInt(int64(f.ID), 10), name: f.Name(), keptIn: path.Dir(f.Path)}
}

// Together places a file among the others of its dataset, as they are at the source.
func Together(f model.File) Place {
	return Place{file: f.ID, folder: sharedFolder(f.Dataset), name: f.Path, shared: true}
}

func sharedFolder(id model.DatasetID) string { return sharedPrefix + strconv.FormatInt(int64(id), 10) }

func (p Place) path() string  { return p.folder + "/" + p.name }
func (p Place) draft() string { return "part-" + strconv.FormatInt(int64(p.file), 10) }

// Path is the absolute path of the copy at p.
func (a *Area) Path(p Place) string { return a.absolute(p.path()) }

// Folder is the absolute path of the folder that p is under.
func (a *Area) Folder(p Place) string { return a.absolute(p.folder) }

// sharedNames knows which names in each shared folder are those of copies. Its lock is never held over I/O.
type sharedNames struct {
	mu       sync.Mutex
	byFolder map[string]map[string]bool
}

func (s *sharedNames) add(p Place) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byFolder == nil {
		s.byFolder = map[string]map[string]bool{}
	}
	if s.byFolder[p.folder] == nil {
		s.byFolder[p.folder] = map[string]bool{}
	}
	s.byFolder[p.folder][p.path()] = true
}

// remove says whether the folder has no other copy.
func (s *sharedNames) remove(p Place) (last bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.byFolder[p.folder], p.path())
	if len(s.byFolder[p.folder]) > 0 {
		return false
	}
	delete(s.byFolder, p.folder)
	return true
}

func (s *sharedNames) in(folder string) map[string]bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return maps.Clone(s.byFolder[folder])
}

package cleanup

import (
	"errors"
	"io/fs"
	"path"
	"sync/atomic"

	"github.com/sluice/sluice/model"
)

// A Workspace is what one attempt has in the staging area: its inputs, its scratch,
// and whatever it writes beside the one or in the other.
//
// Scratch and Measure may be called at any time between Open and Close, from any goroutine.
type Workspace struct {
	area        *Area
	token       string
	files       []model.File
	copies      []*Copy
	usedScratch atomic.Bool
	kept        int // the files that Keep has moved

	// layout is nil for a task of one file, which is given the copy's own path.
	layout *layout
	// The rest is only for such a task.
	earlier      map[string]bool // the names that other attempts had left beside the copy
	earlierBytes model.Bytes
	attempt      int  // its place among the copy's attempts
	beganAlone   bool // no other attempt had the copy when it began
}

// Workspace returns the workspace of an attempt, given the copy of each of its task's files. It does no I/O.
// A file that is streamed has nil for its copy, and nothing is at its path until NewPipe is called.
func (a *Area) Workspace(token string, files []model.File, copies []*Copy) *Workspace {
	return &Workspace{area: a, token: token, files: files, copies: copies}
}

// Open returns the absolute path at which the attempt finds each of its files. Even if it fails, Close must be called.
// Resumed says that an earlier process may have opened the workspace already.
func (w *Workspace) Open(resumed bool) (paths []string, err error) {
	w.usedScratch.Store(resumed)
	if len(w.files) == 1 && !model.NeedFolder(w.files) && w.copies[0] != nil {
		w.enterCopy()
		return []string{w.copies[0].path}, nil
	}
	w.layout = newLayout(w.token, w.files)
	paths = make([]string, len(w.files))
	made := map[string]bool{}
	for i, f := range w.files {
		name := w.layout.treeOf[i].folder + "/" + f.Path
		paths[i] = w.area.absolute(name)
		if dir := path.Dir(name); !made[dir] {
			made[dir] = true
			if err := waitForDescriptors(func() error { return w.area.makeDir(dir) }); err != nil {
				return nil, err
			}
		}
		if w.copies[i] == nil {
			continue
		}
		err := waitForDescriptors(func() error { return w.area.link(w.copies[i], name) })
		if err != nil && !resumed { // an attempt that runs already must be re-attached, whatever has become of its inputs
			return nil, err
		}
	}
	return paths, nil
}

// link gives a copy a second name. Tools resolve symbolic links and then miss
// the files beside them, so one is used only where a hard link cannot be made.
func (a *Area) link(c *Copy, name string) error {
	err := a.staging().Link(c.place.path(), name)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, fs.ErrPermission) || isLinkLimit(err) {
		err = a.staging().Symlink(c.path, name)
	}
	if errors.Is(err, fs.ErrExist) { // the task has the file twice, or is being resumed
		return nil
	}
	return markVanished(err)
}

// enterCopy notes what is beside the copy already, so that it is not put down to this attempt.
func (w *Workspace) enterCopy() {
	c := w.copies[0]
	c.mu.Lock()
	c.attempts++
	c.inUse++
	w.attempt = c.attempts
	w.beganAlone = c.inUse == 1
	c.mu.Unlock()
	if w.attempt == 1 {
		return
	}
	entries, _ := w.area.list(c.place.folder) // if it cannot be read, nothing in it can be deleted either
	w.earlier = make(map[string]bool, len(entries))
	for _, entry := range entries {
		w.earlier[entry.Name()] = true
	}
	if len(entries) > 1 {
		w.earlierBytes = w.Beside()
	}
}

// Scratch creates the attempt's scratch folder if need be, and returns its absolute path.
func (w *Workspace) Scratch() (string, error) {
	w.usedScratch.Store(true)
	name := scratchPrefix + w.token
	return w.area.absolute(name), waitForDescriptors(func() error { return w.area.makeDir(name) })
}

// UsedScratch says whether the attempt may have a scratch folder.
func (w *Workspace) UsedScratch() bool { return w.usedScratch.Load() }

// Close deletes the attempt's scratch and its links. What it has written beside its inputs is deleted too, unless
// keepOutputs is set. Then that moves to the kept folder, at once or, beside a copy itself, when the copy is removed.
func (w *Workspace) Close(keepOutputs bool) (kept int, err error) {
	a := w.area
	kept = w.kept
	if w.UsedScratch() {
		err = waitForDescriptors(func() error { return removeAll(a.staging(), scratchPrefix+w.token) })
	}
	if w.layout == nil {
		return kept, errors.Join(err, w.leaveCopy(keepOutputs))
	}
	for _, t := range w.layout.trees {
		err = errors.Join(err, waitForDescriptors(func() error {
			if !keepOutputs {
				return removeAll(a.staging(), t.folder)
			}
			links := make([]string, 0, len(t.files))
			for name := range t.files {
				links = append(links, name)
			}
			moved, err := a.clearTree(t.folder, links)
			kept += moved
			return err
		}))
	}
	return kept, err
}

// leaveCopy deletes what is new beside the copy, if that is not to be kept and no other attempt can have written it.
func (w *Workspace) leaveCopy(keepOutputs bool) error {
	c := w.copies[0]
	c.mu.Lock()
	c.inUse--
	alone := w.beganAlone && c.attempts == w.attempt
	c.mu.Unlock()
	if keepOutputs || !alone {
		return nil
	}
	entries, err := w.area.list(c.place.folder)
	for _, entry := range entries {
		if name := entry.Name(); name != c.place.name && !w.earlier[name] {
			err = errors.Join(err, removeAll(w.area.staging(), c.place.folder+"/"+name))
		}
	}
	return unlessMissing(err)
}

// clearTree deletes the links at some paths in an attempt's folder, and moves all else there to the kept folder.
func (a *Area) clearTree(folder string, links []string) (kept int, err error) {
	ownDirs := map[string]bool{}
	for _, name := range links {
		err = errors.Join(err, a.unlink(folder, name))
		for dir := path.Dir(name); dir != "." && !ownDirs[folder+"/"+dir]; dir = path.Dir(dir) {
			ownDirs[folder+"/"+dir] = true
		}
	}
	if err != nil {
		return 0, err
	}
	return a.vacate(folder, ".", ownDirs)
}

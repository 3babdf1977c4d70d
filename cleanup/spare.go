package cleanup

import (
	"errors"
	"io"
	"os"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// smallFolder is the most that a folder takes if it has never held many names. One that has does not shrink again.
const smallFolder = 4096

// spareFolders are the empty folders of copies that have been removed. For a small file, making and removing a
// folder costs more than all else that is done to it, so a new copy renames one of these if it can.
//
// A spare keeps the name of its last file. After a crash it is swept away as that file's copy would be.
type spareFolders struct {
	// mu is held while a spare is renamed or removed, since the file whose name it has may be fetched again at any time.
	mu    sync.Mutex
	names []string
	peak  int // the most that there have been at once, since they were last all removed
}

// withdraw makes sure that a folder is not a spare, so that its own copy can use it.
func (s *spareFolders) withdraw(folder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.Index(s.names, folder); i >= 0 {
		s.names = slices.Delete(s.names, i, i+1)
	}
}

// add makes an empty folder a spare, unless there are enough.
func (s *spareFolders) add(folder string, limit int) (added bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.names) >= limit {
		return false
	}
	s.names = append(s.names, folder)
	s.peak = max(s.peak, len(s.names))
	return true
}

// reuseFolder renames a spare to be the folder of a new copy, and says whether it could.
func (a *Area) reuseFolder(folder string) bool {
	s := &a.spares
	s.withdraw(folder)
	s.mu.Lock()
	defer s.mu.Unlock()
	last := len(s.names) - 1
	if last < 0 {
		return false
	}
	// Neither name can lead out of the staging folder, and os.Root would look the new one up first, at half the cost again.
	err := unix.Rename(a.absolute(s.names[last]), a.absolute(folder))
	if unlessMissing(err) == nil {
		s.names = s.names[:last]
	}
	return err == nil
}

// Recycle is Remove, but keeps the copy's folder for a later copy if it is empty and there are fewer than limit such spares.
// Whoever has had the folder may still hold it open, so that must be someone who is trusted with every file.
func (c *Copy) Recycle(limit int) (kept int, err error) {
	if limit == 0 || c.hidden || c.place.shared {
		return c.Remove()
	}
	_ = c.Close() // Its bytes are not wanted.
	a := c.area
	a.spares.withdraw(c.place.folder)
	if a.emptyFolder(c.place) && a.spares.add(c.place.folder, limit) {
		return 0, nil
	}
	return c.Remove()
}

// emptyFolder deletes a copy, and says whether its folder is then as good as a new one.
func (a *Area) emptyFolder(p Place) bool {
	dir, err := a.staging().OpenFile(p.folder, os.O_RDONLY|unix.O_DIRECTORY|unix.O_NONBLOCK, 0)
	if err != nil {
		return false
	}
	defer dir.Close()
	if unix.Unlinkat(int(dir.Fd()), p.name, 0) != nil {
		return false
	}
	info, err := dir.Stat()
	if err != nil || info.Mode() != a.folderMode || info.Size() > smallFolder {
		return false
	}
	_, err = dir.Readdirnames(1)
	return errors.Is(err, io.EOF)
}

// SpareFolders is the most spares that there have been at once since RemoveSpareFolders. Each may take a block of the disk.
func (a *Area) SpareFolders() int {
	a.spares.mu.Lock()
	defer a.spares.mu.Unlock()
	return a.spares.peak
}

// RemoveSpareFolders removes the folders that Recycle has kept.
func (a *Area) RemoveSpareFolders() {
	s := &a.spares
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, folder := range s.names {
		_ = a.staging().Remove(folder) // If a stray process has written there since, the next start keeps that as output.
	}
	s.names = nil
	s.peak = 0
}

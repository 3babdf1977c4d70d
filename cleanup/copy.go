package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	readOnly        = 0o444
	worthAllocating = 16 << 20
)

// A Copy is one staged file. It reaches the disk only when first written, so
// that thousands can be on order at no cost. Reads and writes may be concurrent.
type Copy struct {
	area    *Area
	place   Place
	path    string
	hidden  bool // it is at its place's draft
	removed bool // Remove has been called, though it may have failed

	mu   sync.Mutex
	file *os.File

	// The kernel lets one writer into a file at a time, and the others would spin.
	writing   sync.Mutex
	allocated model.Bytes
	expected  atomic.Int64
}

// A Stamp changes whenever a sealed copy is written to or replaced.
type Stamp string

// Copy returns a copy for p, which must be removed before another is made for the same place.
func (a *Area) Copy(p Place) *Copy {
	if p.shared {
		a.mu.Lock()
		defer a.mu.Unlock()
		a.shared[p.folder]++
	}
	return &Copy{area: a, place: p, path: a.Path(p)}
}

// Find is Copy for one that an earlier process may have left.
func (a *Area) Find(p Place) *Copy {
	c := a.Copy(p)
	_, err := a.staging.Lstat(p.draft())
	c.hidden = err == nil
	return c
}

// Hide keeps a copy that has not been written from its path until it is whole, at the cost of a rename.
func (c *Copy) Hide() { c.hidden = true }

// name is where the copy is now, in the staging folder.
func (c *Copy) name() string {
	if c.hidden {
		return c.place.draft()
	}
	return c.place.path()
}

// Path is the copy's absolute path.
func (c *Copy) Path() string { return c.path }

func (c *Copy) open() (*os.File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file != nil {
		return c.file, nil
	}
	root, name := c.area.staging, c.name()
	err := root.MkdirAll(path.Dir(c.place.path()), 0o755) // even for a draft, since that is what Survey finds
	if err != nil {
		return nil, err
	}
	// O_NONBLOCK means nothing to a file, and spares the runtime setting and clearing it.
	c.file, err = root.OpenFile(name, os.O_RDWR|os.O_CREATE|syscall.O_NONBLOCK, readOnly)
	if errors.Is(err, fs.ErrPermission) && root.Chmod(name, 0o644) == nil { // it is being resumed
		if c.file, err = root.OpenFile(name, os.O_RDWR, 0); err == nil {
			err = c.file.Chmod(readOnly)
		}
	}
	return c.file, err
}

// WriteAt implements io.WriterAt.
func (c *Copy) WriteAt(data []byte, offset int64) (n int, err error) {
	err = c.WriteFile(func(file *os.File) error { n, err = file.WriteAt(data, offset); return err })
	return n, err
}

// WriteFile lends the open file for one write.
func (c *Copy) WriteFile(write func(*os.File) error) error {
	file, err := c.open()
	if err != nil {
		return err
	}
	c.writing.Lock()
	defer c.writing.Unlock()
	if expected := model.Bytes(c.expected.Load()); expected > max(c.allocated, worthAllocating) {
		c.allocated = expected
		allocate(file, c.allocated)
	}
	return write(file)
}

// Expect lets the copy take that much disk at its next write, which makes the rest cheaper.
func (c *Copy) Expect(size model.Bytes) { c.expected.Store(int64(size)) }

// ReadAt implements io.ReaderAt.
func (c *Copy) ReadAt(data []byte, offset int64) (int, error) {
	file, err := c.open()
	if err != nil {
		return 0, err
	}
	return file.ReadAt(data, offset)
}

// Empty throws away what has been written.
func (c *Copy) Empty() error {
	file, err := c.open()
	if err != nil {
		return err
	}
	return file.Truncate(0)
}

// Seal ends the writing of a copy that is whole at that size.
func (c *Copy) Seal(size model.Bytes) (Stamp, error) {
	file, err := c.open()
	if err != nil {
		return "", err
	}
	if info, err := file.Stat(); err != nil || info.Size() != int64(size) || c.allocated > size {
		if err := file.Truncate(int64(size)); err != nil {
			return "", err
		}
	}
	if err := c.Close(); err != nil {
		return "", err
	}
	// File times are coarse, so a job's write shows only against a time that is safely past.
	past := time.Now().Add(-2 * time.Second)
	if err := c.area.staging.Chtimes(c.name(), past, past); err != nil {
		return "", err
	}
	if c.hidden {
		if err := c.reveal(); err != nil {
			return "", err
		}
	}
	stamp, _ := c.Look()
	if stamp == "" {
		return "", fmt.Errorf("%s was removed while it was being written", c.Path())
	}
	return stamp, nil
}

// reveal moves a draft to its path, whose folder may have gone with the last other copy in it.
func (c *Copy) reveal() error {
	a := c.area
	err := a.staging.Rename(c.name(), c.place.path())
	if errors.Is(err, fs.ErrNotExist) {
		a.mu.Lock()
		defer a.mu.Unlock()
		if err = a.staging.MkdirAll(path.Dir(c.place.path()), 0o755); err == nil {
			err = a.staging.Rename(c.name(), c.place.path())
		}
	}
	c.hidden = err != nil
	return err
}

// Look returns the copy's stamp and size as they are now, or nothing if it is not there.
func (c *Copy) Look() (Stamp, model.Bytes) {
	at := c.path
	if c.hidden {
		at = c.area.absolute(c.name())
	}
	info, err := os.Lstat(at)
	if err != nil || !info.Mode().IsRegular() {
		return "", 0
	}
	inode := info.Sys().(*syscall.Stat_t).Ino
	return Stamp(fmt.Sprintf("%d %d %d", info.Size(), info.ModTime().UnixNano(), inode)), model.Bytes(info.Size())
}

// Close lets go of the file and leaves it on disk.
func (c *Copy) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	file := c.file
	if c.file = nil; file == nil {
		return nil
	}
	return file.Close()
}

package cleanup

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/sluice/sluice/model"
)

const (
	readOnly = 0o444
	// A file larger than worthAllocating is given its blocks before it is written.
	worthAllocating = 16 << 20
)

// A Copy is one staged file. It reaches the disk only when first written, so
// that thousands can be on order at no cost. Reads and writes may be concurrent.
type Copy struct {
	area   *Area
	place  Place
	path   string
	hidden bool // it is under its draft's name

	mu       sync.Mutex
	file     *os.File
	sealed   inode // as it was when it was sealed or found
	attempts int   // that have been given its own path. A copy that was found may have had any number.
	inUse    int   // those of them that have not ended

	// The kernel lets one writer into a file at a time, and the others would spin.
	writing   sync.Mutex
	allocated model.Bytes
	expected  atomic.Int64
}

// An inode tells a file from others whatever its name is, and has the disk that it takes.
type inode struct {
	number uint64
	blocks model.Bytes
}

func inodeOf(info fs.FileInfo) inode {
	stat := info.Sys().(*syscall.Stat_t)
	return inode{number: stat.Ino, blocks: model.Bytes(stat.Blocks) * 512}
}

// A Stamp changes whenever a sealed copy is written to or replaced. The journal stores it.
type Stamp string

func stampOf(info fs.FileInfo) Stamp {
	text := make([]byte, 0, 64)
	text = strconv.AppendInt(text, info.Size(), 10)
	text = strconv.AppendInt(append(text, ' '), info.ModTime().UnixNano(), 10)
	text = strconv.AppendUint(append(text, ' '), inodeOf(info).number, 10)
	return Stamp(text)
}

// Copy returns a copy for p, which must be removed before another is made for the same place. It does no I/O.
func (a *Area) Copy(p Place) *Copy {
	if p.shared {
		a.sharedNames.add(p)
	}
	return &Copy{area: a, place: p, path: a.Path(p)}
}

// Find is Copy for one that an earlier process may have left.
func (a *Area) Find(p Place) *Copy {
	c := a.Copy(p)
	c.attempts = 1
	_, err := a.staging().Lstat(p.draft())
	c.hidden = err == nil
	if info := c.stat(); info != nil {
		c.noteSealed(info)
	}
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

// lockIfShared keeps the copy's directory from being removed, until the function that it returns is called.
func (c *Copy) lockIfShared() (unlock func()) {
	if !c.place.shared {
		return func() {}
	}
	c.area.sharing.Lock()
	return c.area.sharing.Unlock
}

func (c *Copy) open() (*os.File, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.file != nil {
		return c.file, nil
	}
	defer c.lockIfShared()()
	// A draft needs its folder too, since that is what Survey finds.
	if c.place.shared || !c.area.reuseFolder(c.place.folder) {
		if err := c.area.makeDir(path.Dir(c.place.path())); err != nil {
			return nil, err
		}
	}
	root, name := c.area.staging(), c.name()
	var err error
	// O_NONBLOCK means nothing to a file, and spares the runtime setting and clearing it.
	c.file, err = root.OpenFile(name, os.O_RDWR|os.O_CREATE|syscall.O_NONBLOCK, readOnly)
	if errors.Is(err, fs.ErrPermission) && root.Chmod(name, 0o644) == nil { // it is being resumed
		if c.file, err = root.OpenFile(name, os.O_RDWR, 0); err == nil {
			err = c.file.Chmod(readOnly)
		}
	}
	return c.file, markVanished(err)
}

// WriteAt implements io.WriterAt.
func (c *Copy) WriteAt(data []byte, offset int64) (n int, err error) {
	err = c.WriteFile(func(file *os.File) error {
		n, err = file.WriteAt(data, offset)
		return err
	})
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
	// File times are coarse, so a job's write shows only against a time that is safely past.
	err = setTimes(file, time.Now().Add(-2*time.Second))
	if err := errors.Join(err, c.Close()); err != nil {
		return "", err
	}
	if c.hidden {
		if err := c.reveal(); err != nil {
			return "", markVanished(err)
		}
	}
	info := c.stat()
	if info == nil {
		return "", markVanished(fmt.Errorf("%s was removed while it was being written: %w", c.Path(), fs.ErrNotExist))
	}
	c.noteSealed(info)
	return stampOf(info), nil
}

func (c *Copy) noteSealed(info fs.FileInfo) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.sealed = inodeOf(info)
	// Some filesystems count the blocks of a file only once it has reached the disk.
	c.sealed.blocks = max(c.sealed.blocks, model.Bytes(info.Size()))
}

func (c *Copy) sealedInode() inode {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.sealed
}

// reveal moves a draft to its path, whose directory may have gone with the last other copy in it.
func (c *Copy) reveal() error {
	defer c.lockIfShared()()
	a := c.area
	err := a.staging().Rename(c.name(), c.place.path())
	if errors.Is(err, fs.ErrNotExist) {
		if err = a.makeDir(path.Dir(c.place.path())); err == nil {
			err = a.staging().Rename(c.name(), c.place.path())
		}
	}
	c.hidden = err != nil
	return err
}

// stat returns nil unless the copy is there.
func (c *Copy) stat() fs.FileInfo {
	at := c.path
	if c.hidden {
		at = c.area.absolute(c.name())
	}
	info, err := os.Lstat(at)
	if err != nil || !info.Mode().IsRegular() {
		return nil
	}
	return info
}

// Look returns the copy's stamp and size as they are now, or nothing if it is not there.
func (c *Copy) Look() (Stamp, model.Bytes) {
	info := c.stat()
	if info == nil {
		return "", 0
	}
	return stampOf(info), model.Bytes(info.Size())
}

// FolderIsGone says that not only the copy has been removed, as a task might do, but the folder that held it.
func (c *Copy) FolderIsGone() bool {
	_, err := os.Lstat(c.area.Folder(c.place))
	return errors.Is(err, fs.ErrNotExist)
}

// Close lets go of the file and leaves it on disk.
func (c *Copy) Close() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	file := c.file
	if file == nil {
		return nil
	}
	c.file = nil
	return file.Close()
}

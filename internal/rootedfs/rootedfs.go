// Package rootedfs is for working in folders that a confined task can write to. The task may
// have left links there, which would lead the daemon to files that the task itself cannot reach.
package rootedfs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// An FS has the functions of package os, and keeps each path inside the
// one of its folders that the path begins with. The zero FS reaches everything.
type FS struct{ roots []*os.Root }

var errOutside = errors.New("it is outside the job's folder")

// Open returns an FS for some absolute folders. The caller must Close it.
func Open(folders ...string) (FS, error) {
	var f FS
	for _, folder := range folders {
		root, err := os.OpenRoot(filepath.Clean(folder))
		if err != nil {
			f.Close()
			return FS{}, err
		}
		f.roots = append(f.roots, root)
	}
	return f, nil
}

// Close leaves open the files that have been opened through f.
func (f FS) Close() {
	for _, root := range f.roots {
		_ = root.Close() // Nothing is written through a folder's descriptor.
	}
}

// operations are what os.Root and package os have in common.
type operations interface {
	OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error)
	Stat(name string) (fs.FileInfo, error)
	Lstat(name string) (fs.FileInfo, error)
	Mkdir(name string, perm fs.FileMode) error
	MkdirAll(name string, perm fs.FileMode) error
	Remove(name string) error
	RemoveAll(name string) error
	Rename(from, to string) error
}

// locate returns what to do an operation with, and the name to give it.
func (f FS) locate(path string) (operations, string, error) {
	if f.roots == nil {
		return wholeMachine{}, path, nil
	}
	for _, root := range f.roots {
		if path == root.Name() {
			return root, ".", nil
		}
		if name, isInside := strings.CutPrefix(path, root.Name()+"/"); isInside {
			return root, name, nil
		}
	}
	return nil, "", &fs.PathError{Op: "use", Path: path, Err: errOutside}
}

// OpenFile is os.OpenFile, but it does not wait if a named pipe has been put in a file's place.
func (f FS) OpenFile(path string, flag int, perm fs.FileMode) (*os.File, error) {
	in, name, err := f.locate(path)
	if err != nil {
		return nil, err
	}
	// A file that must be new can be no pipe, and a command may inherit it with its flags.
	if f.roots != nil && flag&os.O_EXCL == 0 {
		flag |= syscall.O_NONBLOCK
	}
	return in.OpenFile(name, flag, perm)
}

// Stat is os.Stat.
func (f FS) Stat(path string) (fs.FileInfo, error) {
	in, name, err := f.locate(path)
	if err != nil {
		return nil, err
	}
	return in.Stat(name)
}

// Lstat is os.Lstat.
func (f FS) Lstat(path string) (fs.FileInfo, error) {
	in, name, err := f.locate(path)
	if err != nil {
		return nil, err
	}
	return in.Lstat(name)
}

func (f FS) do(path string, operation func(in operations, name string) error) error {
	in, name, err := f.locate(path)
	if err != nil {
		return err
	}
	return operation(in, name)
}

// Mkdir is os.Mkdir.
func (f FS) Mkdir(path string, perm fs.FileMode) error {
	return f.do(path, func(in operations, name string) error { return in.Mkdir(name, perm) })
}

// MkdirAll is os.MkdirAll.
func (f FS) MkdirAll(path string, perm fs.FileMode) error {
	return f.do(path, func(in operations, name string) error { return in.MkdirAll(name, perm) })
}

// Remove is os.Remove.
func (f FS) Remove(path string) error { return f.do(path, operations.Remove) }

// RemoveAll is os.RemoveAll.
func (f FS) RemoveAll(path string) error { return f.do(path, operations.RemoveAll) }

// Rename is os.Rename, for two paths in the same one of the folders.
func (f FS) Rename(from, to string) error {
	return f.do(from, func(source operations, fromName string) error {
		return f.do(to, func(target operations, toName string) error {
			if source != target {
				return &os.LinkError{Op: "rename", Old: from, New: to, Err: syscall.EXDEV}
			}
			return source.Rename(fromName, toName)
		})
	})
}

// WalkDir is filepath.WalkDir.
func (f FS) WalkDir(path string, visit fs.WalkDirFunc) error {
	if f.roots == nil {
		return filepath.WalkDir(path, visit)
	}
	return fs.WalkDir(walkable{f}, path, visit)
}

// walkable serves fs.WalkDir. The fs.FS of an os.Root would refuse names that are not UTF-8.
type walkable struct{ FS }

func (w walkable) Open(path string) (fs.File, error) { return w.OpenFile(path, os.O_RDONLY, 0) }

type wholeMachine struct{}

func (wholeMachine) OpenFile(name string, flag int, perm fs.FileMode) (*os.File, error) {
	return os.OpenFile(name, flag, perm)
}
func (wholeMachine) Stat(name string) (fs.FileInfo, error)        { return os.Stat(name) }
func (wholeMachine) Lstat(name string) (fs.FileInfo, error)       { return os.Lstat(name) }
func (wholeMachine) Mkdir(name string, perm fs.FileMode) error    { return os.Mkdir(name, perm) }
func (wholeMachine) MkdirAll(name string, perm fs.FileMode) error { return os.MkdirAll(name, perm) }
func (wholeMachine) Remove(name string) error                     { return os.Remove(name) }
func (wholeMachine) RemoveAll(name string) error                  { return os.RemoveAll(name) }
func (wholeMachine) Rename(from, to string) error                 { return os.Rename(from, to) }

// Package atomicfile writes files that a reader finds either whole or as they were.
//
// The temporary name is the same each time that a path is written, so a second
// try clears away what a kill has left. General libraries choose a random name,
// which would leave litter among users' outputs.
package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"hash/crc64"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/internal/rootedfs"
)

// Write replaces the file at path with what write produces, unless write fails.
// It does not wait for the disk, so a power cut may leave the file empty.
func Write(path string, mode fs.FileMode, write func(io.Writer) error) error {
	return writeWhole(path, mode, func(file *os.File) error { return write(file) })
}

// WriteDurable is Write for a file that must also be whole after a power cut.
func WriteDurable(path string, mode fs.FileMode, write func(io.Writer) error) error {
	return writeWhole(path, mode, func(file *os.File) error { return cmp.Or(write(file), file.Sync()) })
}

func writeWhole(path string, mode fs.FileMode, write func(*os.File) error) error {
	file, err := Create(path, mode)
	if err != nil {
		return err
	}
	if err := write(file.File); err != nil {
		file.Discard()
		return err
	}
	return file.Commit()
}

// Text returns the argument of Write or WriteDurable for a file that holds text.
func Text(text string) func(io.Writer) error {
	return func(w io.Writer) error {
		_, err := io.WriteString(w, text)
		return err
	}
}

// A File is written under a temporary name. Its owner calls either Commit or Discard.
type File struct {
	*os.File
	path  string
	files rootedfs.FS
}

// Create begins to write the file at path, and makes the folders above it. The umask applies to mode.
func Create(path string, mode fs.FileMode) (*File, error) { return CreateIn(rootedfs.FS{}, path, mode) }

// CreateIn is Create for a path that must stay inside some folders.
func CreateIn(files rootedfs.FS, path string, mode fs.FileMode) (*File, error) {
	// Renaming over /dev/null, for one, would destroy it.
	if info, err := files.Stat(path); err == nil && !info.Mode().IsRegular() {
		return nil, fmt.Errorf("%q is in the way, and is not a plain file: choose another name", path)
	}
	temporary := TemporaryPath(path)
	create := func() (*os.File, error) { return files.OpenFile(temporary, os.O_RDWR|os.O_CREATE|os.O_EXCL, mode) }
	file, err := create()
	switch {
	case errors.Is(err, fs.ErrExist):
		_ = files.RemoveAll(temporary) // if this fails, so does the next line
		file, err = create()
	case errors.Is(err, fs.ErrNotExist):
		if err = files.MkdirAll(filepath.Dir(path), 0o777); err == nil {
			file, err = create()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("write %q: %w", path, errors.Unwrap(err))
	}
	return &File{File: file, path: path, files: files}, nil
}

var crcTable = crc64.MakeTable(crc64.ECMA)

// TemporaryPath is the hidden name beside path under which it is written.
func TemporaryPath(path string) string {
	dir, name := filepath.Split(path)
	return filepath.Join(dir, fmt.Sprintf(".sluice-%016x.part", crc64.Checksum([]byte(name), crcTable)))
}

// IsTemporary says whether a file's name is one that TemporaryPath gives.
func IsTemporary(name string) bool {
	return strings.HasPrefix(name, ".sluice-") && strings.HasSuffix(name, ".part")
}

// Commit closes the file and gives it its name. If that fails, it removes the file.
func (f *File) Commit() error {
	ours := f.stillOurs()
	err := f.Close()
	if !ours {
		return errors.Join(err, fmt.Errorf("%q was removed or replaced while it was being written", f.Name()))
	}
	if err == nil {
		err = f.files.Rename(f.Name(), f.path)
	}
	if err != nil {
		_ = f.files.Remove(f.Name()) // the first error is the one to report
	}
	return err
}

// Discard closes the file and removes it.
func (f *File) Discard() {
	if f.stillOurs() {
		_ = f.files.Remove(f.Name()) // the next writer clears it away otherwise
	}
	_ = f.Close()
}

// stillOurs says whether the temporary name leads to this file. It may not, because
// a worker that was given up for lost can come to life while another has its task.
func (f *File) stillOurs() bool {
	written, _ := f.Stat()
	current, _ := f.files.Stat(f.Name())
	return os.SameFile(written, current)
}

// Package outputs publishes the files that a task has declared, describes them
// for the journal, and later tells whether they are still as the task left them.
package outputs

import (
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/rootedfs"
	"github.com/sluice/sluice/model"
)

// Describe returns the record of the file or folder at path, which is named from workDir if it lies inside that.
// The size of a folder is that of all the files in it.
func Describe(files rootedfs.FS, path, workDir string) (model.OutputFile, error) {
	info, err := files.Stat(path)
	if err != nil {
		return model.OutputFile{}, err
	}
	file := model.OutputFile{Path: Relative(path, workDir)}
	if info.IsDir() {
		file.Size, err = TreeSize(files, path)
		return file, err
	}
	file.Size = model.Bytes(info.Size())
	file.Modified = info.ModTime()
	file.Fingerprint, err = fingerprint(files, path, info)
	return file, err
}

// Relative names path from workDir, if it lies inside that.
func Relative(path, workDir string) string {
	if workDir == "" {
		return path
	}
	return strings.TrimPrefix(path, filepath.Clean(workDir)+"/")
}

// Resolve undoes Relative.
func Resolve(path, workDir string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(workDir, path)
}

// TreeSize adds up the plain files at and below path.
func TreeSize(files rootedfs.FS, path string) (size model.Bytes, err error) {
	err = files.WalkDir(path, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.Type().IsRegular() {
			return err
		}
		info, err := entry.Info()
		if err == nil {
			size += model.Bytes(info.Size())
		}
		return err
	})
	return size, err
}

// sampleSize is how much of each end of a file goes into its fingerprint.
const sampleSize = 16 << 10

func fingerprint(files rootedfs.FS, path string, info fs.FileInfo) (uint32, error) {
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return 0, nil
	}
	file, err := files.OpenFile(path, os.O_RDONLY, 0)
	if err != nil {
		return 0, err
	}
	defer file.Close()
	sample := make([]byte, min(info.Size(), 2*sampleSize))
	head := min(len(sample), sampleSize)
	_, headErr := file.ReadAt(sample[:head], 0)
	_, tailErr := file.ReadAt(sample[head:], info.Size()-int64(len(sample)-head))
	return crc32.ChecksumIEEE(sample), errors.Join(headErr, tailErr)
}

// A Condition is how an output stands beside its record.
type Condition int

// The conditions, from the best to the worst.
const (
	Intact Condition = iota
	// Rewritten says that something else has written the file since.
	Rewritten
	// Lost says that it is gone, or short, or that an older file is back in its place.
	Lost
)

// timeSlack covers file systems and copies that keep a file's time only roughly.
const timeSlack = 2 * time.Second

// Check compares a recorded output with what is there now. For a record whose
// size is model.UnknownSize, it is enough that the file exists.
func Check(files rootedfs.FS, recorded model.OutputFile, workDir string) (Condition, error) {
	path := Resolve(recorded.Path, workDir)
	info, err := files.Stat(path)
	switch {
	case errors.Is(err, fs.ErrNotExist), errors.Is(err, syscall.ENOTDIR):
		return Lost, nil
	case err != nil:
		return Intact, err
	case recorded.Size == model.UnknownSize:
		return Intact, nil
	case info.IsDir():
		// Users and tools often add to a folder, which does no harm.
		size, err := TreeSize(files, path)
		if err == nil && size < recorded.Size {
			return Lost, nil
		}
		return Intact, err
	}
	size := model.Bytes(info.Size())
	if size < recorded.Size {
		return Lost, nil
	}
	if size == recorded.Size {
		if info.ModTime().Equal(recorded.Modified) {
			return Intact, nil
		}
		// Make, Snakemake and copying all change a file's time and nothing else.
		sum, err := fingerprint(files, path, info)
		if sum == recorded.Fingerprint && err == nil {
			return Intact, nil
		}
		if err != nil && !errors.Is(err, io.EOF) {
			return Intact, err
		}
	}
	if info.ModTime().Before(recorded.Modified.Add(-timeSlack)) {
		return Lost, nil
	}
	return Rewritten, nil
}

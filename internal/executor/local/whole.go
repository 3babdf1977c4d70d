package local

import (
	"errors"
	"fmt"
	"hash/crc64"
	"os"
	"path/filepath"
)

// WriteWhole makes the file at path, and the folders above it, appear only if write succeeds.
func WriteWhole(path string, write func(*os.File) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("%s is in the way, and is not a plain file: choose another name for the output", path)
	}
	// The same name each time, so that a rerun clears what a kill has left.
	dir, name := filepath.Split(path)
	partial := filepath.Join(dir, fmt.Sprintf(".sluice-%016x.part", crc64.Checksum([]byte(name), crc64.MakeTable(crc64.ECMA))))
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return fmt.Errorf("write %s: %w", path, err)
	}
	_ = os.Remove(partial)
	file, err := os.OpenFile(partial, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return fmt.Errorf("write %s: %w", path, errors.Unwrap(err))
	}
	err = write(file)
	written, _ := file.Stat()
	if closeErr := file.Close(); err == nil {
		err = closeErr
	}
	// A worker that was given up for lost may come to life while another has its task.
	if current, _ := os.Stat(partial); !os.SameFile(written, current) {
		return errors.Join(err, fmt.Errorf("%s was removed or replaced while the task wrote to it", partial))
	}
	if err == nil {
		err = os.Rename(partial, path)
	}
	if err != nil {
		_ = os.Remove(partial)
	}
	return err
}

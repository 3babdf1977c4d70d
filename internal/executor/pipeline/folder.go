package pipeline

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/model"
)

const (
	checkpointName = "checkpoint.json"
	// The result has the first name while it grows, and the second once it is whole.
	spoolName, resultName = "result.part", "result"

	checkpointFormat = 1
)

// A folder holds a pipeline's checkpoint and its result. The checkpoint says how
// long the result was, so what a crash leaves beyond that is cut off and made again.
type folder struct {
	dir         string
	application model.Digest
	spool       *os.File
}

type savedCheckpoint struct {
	Format      int          `json:"format"`
	Application model.Digest `json:"application"`
	ResultSize  int64        `json:"result_size"`
	launch.Checkpoint
}

// openFolder returns the checkpoint to resume from, which is empty if the application must start afresh.
func openFolder(dir string, application model.Digest) (*folder, launch.Checkpoint, error) {
	f := &folder{dir: dir, application: application}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, launch.Checkpoint{}, err
	}
	saved, err := f.load()
	if err == nil {
		err = unlessMissing(os.Rename(f.path(resultName), f.path(spoolName)))
	}
	if err == nil {
		f.spool, err = os.OpenFile(f.path(spoolName), os.O_RDWR|os.O_CREATE|os.O_APPEND, 0o666)
	}
	if err != nil {
		return nil, launch.Checkpoint{}, err
	}
	if size, _ := f.spool.Seek(0, io.SeekEnd); saved.Application != application || size < saved.ResultSize {
		saved, err = savedCheckpoint{}, f.discard()
	}
	if err = errors.Join(err, f.spool.Truncate(saved.ResultSize)); err != nil {
		return nil, launch.Checkpoint{}, errors.Join(err, f.close())
	}
	return f, saved.Checkpoint, nil
}

func (f *folder) path(name string) string { return filepath.Join(f.dir, name) }

func (f *folder) load() (saved savedCheckpoint, err error) {
	text, err := os.ReadFile(f.path(checkpointName))
	if err != nil {
		return saved, unlessMissing(err)
	}
	if err := json.Unmarshal(text, &saved); err != nil || saved.Format != checkpointFormat {
		return saved, fmt.Errorf("%s is damaged, or from a later Sluice: remove it to start again from the first file", f.path(checkpointName))
	}
	return saved, nil
}

func (f *folder) save(c launch.Checkpoint) error {
	size, err := f.spool.Seek(0, io.SeekEnd)
	if err == nil && size > 0 {
		err = f.spool.Sync()
	}
	if err != nil {
		return err
	}
	return Replace(f.path(checkpointName), func(w io.Writer) error {
		return json.NewEncoder(w).Encode(savedCheckpoint{checkpointFormat, f.application, size, c})
	})
}

func (f *folder) discard() error { return unlessMissing(os.Remove(f.path(checkpointName))) }

func (f *folder) copyResult(to io.Writer) error {
	_, err := f.spool.Seek(0, io.SeekStart)
	if err == nil {
		_, err = io.Copy(to, f.spool)
	}
	return err
}

func (f *folder) close() error { return f.spool.Close() }

// Replace writes a file that readers, and a power cut, find either whole or as it was.
func Replace(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() { // renaming over /dev/null would destroy it
		return fmt.Errorf("%s is not a regular file: name one", path)
	}
	next := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".sluice-part")
	file, err := os.Create(next)
	if err != nil {
		return err
	}
	if err = errors.Join(write(file), file.Sync(), file.Close()); err == nil {
		err = os.Rename(next, path)
	}
	if err != nil {
		_ = os.Remove(next) // the first error is the one to tell
	}
	return err
}

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

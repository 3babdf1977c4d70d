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
	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/model"
)

const (
	checkpointName = "checkpoint.json"
	// The result is in spoolName while it grows, and in resultName once it is whole.
	spoolName  = "result.part"
	resultName = "result"

	checkpointFormat = 1
)

// A folder holds a pipeline's checkpoint and its result. The checkpoint says how
// long the result was, so what a crash leaves beyond that is cut off and made again.
type folder struct {
	dir   string
	code  codeVersion
	spool *os.File
}

// A codeVersion identifies the code that made a checkpoint.
type codeVersion struct {
	Application model.Digest `json:"application"`
	// LocalCode is from localCodeVersion. The first release's checkpoints have none.
	LocalCode string `json:"local_code,omitempty"`
}

func (saved codeVersion) matches(current codeVersion) bool {
	return saved.Application == current.Application && (saved.LocalCode == "" || saved.LocalCode == current.LocalCode)
}

// savedCheckpoint is a stored format.
type savedCheckpoint struct {
	Format int `json:"format"`
	codeVersion
	ResultSize int64 `json:"result_size"`
	launch.Checkpoint
}

// openFolder returns the checkpoint to resume from, which is empty if the application must start afresh.
func openFolder(dir string, code codeVersion) (*folder, launch.Checkpoint, error) {
	f := &folder{dir: dir, code: code}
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
	size, err := f.spool.Seek(0, io.SeekEnd)
	if err == nil && (!saved.matches(code) || size < saved.ResultSize) {
		saved = savedCheckpoint{}
		err = f.discard()
	}
	if err == nil {
		err = f.spool.Truncate(saved.ResultSize)
	}
	if err != nil {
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
		return saved, fmt.Errorf("%s is damaged, or from a later Sluice: remove it to start again from the first file",
			f.path(checkpointName))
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
	return atomicfile.WriteDurable(f.path(checkpointName), 0o666, func(w io.Writer) error {
		return json.NewEncoder(w).Encode(savedCheckpoint{checkpointFormat, f.code, size, c})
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

func unlessMissing(err error) error {
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

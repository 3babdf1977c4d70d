package pipeline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/internal/atomicfile"
)

// deliver waits for the stages to finish, and gives their result.
func (x *Executor) deliver() error {
	if err := x.wait(); err != nil {
		return err
	}
	if err := x.writeResult(); err != nil {
		return fmt.Errorf("write the result: %w", err)
	}
	if x.options.Once {
		return errors.Join(x.folder.discard(), os.Remove(x.folder.path(resultName)))
	}
	return nil
}

func (x *Executor) writeResult() error {
	path := x.folder.path(resultName)
	if !x.options.Once {
		if err := x.folder.spool.Sync(); err != nil {
			return err
		}
	}
	if err := os.Rename(x.folder.path(spoolName), path); err != nil {
		return err
	}
	if x.job.Stdout != "" {
		path = x.job.Stdout
		if !filepath.IsAbs(path) {
			path = filepath.Join(x.job.WorkDir, path)
		}
		if err := atomicfile.WriteDurable(path, 0o666, x.folder.copyResult); err != nil {
			return err
		}
	} else if x.options.Stdout != nil {
		if err := x.folder.copyResult(x.options.Stdout); err != nil {
			return err
		}
	}
	x.result.Store(&path)
	x.options.Delivered(x.Status())
	return nil
}

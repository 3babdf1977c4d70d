package pipeline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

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
		if path = x.job.Stdout; !filepath.IsAbs(path) {
			path = filepath.Join(x.job.WorkDir, path)
		}
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		if err := Replace(path, x.folder.copyResult); err != nil {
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

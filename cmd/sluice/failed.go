package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/lists"
	"github.com/sluice/sluice/model"
)

// tasksAtOnce is how many tasks are read from the journal at a time.
const tasksAtOnce = 1024

func (r *runner) addFailedFlag(flags *pflag.FlagSet) {
	flags.Var(outputFlag{&r.failedList}, "failed", "write the tasks that failed to this file, as CSV that --list reads")
}

// outputFlag reads the path of a file that is written last of all, and refuses now what would fail then.
type outputFlag struct{ to *string }

func (outputFlag) Type() string     { return "FILE" }
func (f outputFlag) String() string { return *f.to }

func (f outputFlag) Set(path string) error {
	if info, err := os.Stat(filepath.Dir(path)); err != nil || !info.IsDir() {
		return fmt.Errorf("there is no directory %s: create it first", filepath.Dir(path))
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		return fmt.Errorf("it is a directory: name a file, such as %s", filepath.Join(path, "failed.csv"))
	}
	*f.to = path
	return nil
}

func isFailedList(flags *pflag.FlagSet, file fs.FileInfo) bool {
	flag := flags.Lookup("failed")
	if flag == nil {
		return false
	}
	failed, err := os.Stat(flag.Value.String())
	return err == nil && os.SameFile(failed, file)
}

// writeFailed runs when the job has stopped, while the engine is still open.
// If nothing failed it writes only the header, so that no stale list is left.
func (r *runner) writeFailed(ctx context.Context, job model.JobID) error {
	if r.failedList == "" {
		return nil
	}
	file, err := os.Create(r.failedList)
	if err == nil {
		err = cmp.Or(r.copyFailed(ctx, job, file), file.Close())
	}
	if err != nil {
		return fmt.Errorf("write the failed tasks: %w; the same command tries them again, and lists those that fail", err)
	}
	return nil
}

func (r *runner) copyFailed(ctx context.Context, job model.JobID, to io.Writer) error {
	dataset, err := r.engine.Dataset(r.dataset.Name)
	if err != nil {
		return err
	}
	listing, err := r.engine.Store().Listing(ctx, dataset.ID)
	if err != nil {
		return err
	}
	list, err := lists.NewWriter(to, listing.Columns)
	if err != nil {
		return err
	}
	for after := int64(0); ; {
		tasks, err := r.engine.Store().Tasks(ctx, job, model.TaskFailed, after, tasksAtOnce)
		if err != nil || len(tasks) == 0 {
			return cmp.Or(err, list.Flush())
		}
		for _, task := range tasks {
			if err := list.Write(task); err != nil {
				return err
			}
			after = task.Number
		}
	}
}

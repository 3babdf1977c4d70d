package main

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"
)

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
func (r *runner) writeFailed(ctx context.Context) error {
	if r.failedList == "" {
		return nil
	}
	file, err := os.Create(r.failedList)
	if err == nil {
		err = cmp.Or(r.started.WriteFailed(ctx, file), file.Close())
	}
	if err != nil {
		return fmt.Errorf("write the failed tasks: %w; the same command tries them again, and lists those that fail", err)
	}
	return nil
}

package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

func addUploadFlags(*pflag.FlagSet, *model.Upload) {}

// completeUpload runs once the flags are parsed and WorkDir is set.
func (r *request) completeUpload() error { return nil }

func (s *site) withUploads(_ context.Context, x executor.Executor, _ model.Job, _ executor.Site) (executor.Executor, error) {
	return x, nil
}

package main

import (
	"context"
	"errors"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/upload"
	"github.com/sluice/sluice/model"
)

func addUploadFlags(flags *pflag.FlagSet, u *model.Upload) {
	flags.StringVar(&u.UploadTo, "upload-to", "", "the `URL` or path of a directory to which whatever tasks write under {out} is sent")
	flags.BoolVar(&u.Overwrite, "overwrite", false, "let uploads replace files that are at the destination already")
}

// completeUpload runs once the flags are parsed and WorkDir is set.
func (r *request) completeUpload() error {
	if r.job.UploadTo != "" {
		to, err := catalog.Locate(r.job.UploadTo, r.job.WorkDir)
		if err != nil {
			return err
		}
		r.job.UploadTo = string(to)
	}
	return upload.Check(r.job)
}

func (s *site) withUploads(ctx context.Context, x executor.Executor, job model.Job, at executor.Site) (executor.Executor, error) {
	if err := upload.Check(job.JobSpec); err != nil {
		return nil, errors.Join(err, x.Close(ctx, false))
	}
	if job.UploadTo == "" {
		return x, nil
	}
	return upload.New(x, job, at, s.engine.Pool().Browser(job.Owner), s.engine.Store()), nil
}

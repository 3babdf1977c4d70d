package web

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/web/api"
)

func (s *server) submitJob(
	ctx context.Context, key auth.Key, in *request[api.JobRequest],
) (*createdReply[api.Job], error) {
	spec, err := s.admitJob(key, in.Body)
	if err != nil {
		return nil, err
	}
	spec.Name = model.FullName(key.Owner(), spec.Name)
	madeWorkDir := false
	if in.Body.Template != "" || spec.OwnCommand && key.Owner() != "" {
		if err := os.MkdirAll(filepath.Dir(spec.WorkDir), 0o750); err != nil {
			return nil, fmt.Errorf("make a folder for the job's outputs: %w", err)
		}
		// If this fails and the folder is missing, the executor says so.
		madeWorkDir = os.Mkdir(spec.WorkDir, 0o750) == nil
	}
	job := model.Job{Owner: key.Owner(), Template: in.Body.Template, JobSpec: spec}
	isNew, err := s.engine.Jobs().Submit(ctx, job, scheduler.SubmitOptions{})
	if err != nil {
		if madeWorkDir {
			_ = os.Remove(spec.WorkDir) // A folder that is not empty stays.
		}
		return nil, err
	}
	shown, err := s.describeJob(key, spec.Name)
	return replyCreated(isNew, shown), err
}

// admitJob holds a request to the site's rules, and returns the job to run, with the full names of
// its datasets. The engine then validates it.
func (s *server) admitJob(key auth.Key, request api.JobRequest) (model.JobSpec, error) {
	account := key.Owner()
	if err := s.checkAcceptsWork(); err != nil {
		return model.JobSpec{}, err
	}
	rules := s.rules.Get()
	spec, err := rules.AdmitJob(account, request.JobSpec, request.Template)
	if err != nil {
		return spec, err
	}
	if spec.WorkDir != "" && !filepath.IsAbs(spec.WorkDir) {
		return spec, model.FieldErrorf("workdir",
			"the directory %q is relative: give `workdir` an absolute path on the daemon's machine", spec.WorkDir)
	}
	if account != "" && spec.Scratch > 0 {
		if quota := rules.Limits(account, s.engine.Budget()).Quota; spec.Scratch >= quota {
			return spec, model.FieldErrorf("scratch",
				"a scratch of %v leaves nothing of this account's quota (%v) for a task's files: "+
					"ask for less, or ask an admin for a larger quota", spec.Scratch, quota)
		}
	}
	if spec.Datasets, err = s.fullDatasetNames(key, spec.Datasets); err != nil {
		return spec, err
	}
	return spec, s.checkDatasetsUsable(account, spec.Datasets)
}

// fullDatasetNames finds the datasets that a request for a job names.
func (s *server) fullDatasetNames(key auth.Key, names []string) ([]string, error) {
	found := make([]string, len(names))
	for i, name := range names {
		var err error
		found[i], err = s.fullName(key, datasetName, name)
		if errors.Is(err, model.ErrNotFound) {
			return nil, model.FieldErrorf("datasets", "there is no dataset %q: register it first", name)
		}
		if err != nil {
			return nil, &model.FieldError{Field: "datasets", Err: err}
		}
	}
	return found, nil
}

// checkDatasetsUsable refuses the datasets that an account's jobs may not read.
func (s *server) checkDatasetsUsable(account string, names []string) error {
	for _, name := range names {
		d, err := s.engine.Datasets().Get(name)
		if errors.Is(err, model.ErrNotFound) {
			continue // The engine explains this better.
		}
		if err != nil {
			return err
		}
		if err := s.rules.Get().CheckUse(account, d); err != nil {
			return &model.FieldError{Field: "datasets", Err: err}
		}
	}
	return nil
}

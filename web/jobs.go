package web

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *Server) addJobs() {
	register(s, operation{id: "listJobs", route: "GET /jobs", summary: "List jobs", roles: readers}, s.listJobs)
	register(s, operation{id: "submitJob", route: "POST /jobs", summary: "Submit a job", roles: authors, status: http.StatusCreated}, s.submitJob)
	register(s, operation{id: "getJob", route: "GET /jobs/{name}", summary: "Show a job", roles: everyone}, s.getJob)
	register(s, operation{id: "removeJob", route: "DELETE /jobs/{name}", summary: "Forget a job that has ended", roles: authors}, s.removeJob)
	register(s, operation{id: "getPipeline", route: "GET /jobs/{name}/pipeline", summary: "Show a pipeline's stages", roles: readers}, s.getPipeline)
	s.addAction(api.Pause, "Let running tasks finish, and start no others", s.Engine.Pause)
	s.addAction(api.Resume, "Let a paused job go on", s.Engine.Resume)
	s.addAction(api.Cancel, "Stop a job and its running tasks", s.Engine.Cancel)
	s.addAction(api.Retry, "Queue failed tasks again, and carry on", s.Engine.Retry)
}

// ownJob returns a job that is within a key's reach. What the key may then do depends on its role.
func (s *Server) ownJob(key access.Key, name string) (model.Job, error) {
	job, err := s.Engine.Job(name)
	if err != nil {
		return job, err
	}
	return job, checkReach(key, job)
}

func checkReach(key access.Key, job model.Job) error {
	switch {
	case key.Role == api.Worker && job.ID != key.JobID:
		return access.Denyf("this token is good only for the job %q that it was made for", key.Job)
	case !sees(key, job.Owner):
		return access.Denyf("job %q is not %s's", job.Name, key.Account)
	}
	return nil
}

func (s *Server) showJob(key access.Key, name string) (shown api.Job, err error) {
	job, err := s.ownJob(key, name)
	if err != nil {
		return shown, err
	}
	shown.Spec = redactJob(job.JobSpec)
	if shown.JobStatus, err = s.Engine.JobStatus(name); err == nil && shown.State == model.JobRunning {
		if left, known := s.Engine.Tuner().TimeLeft(job.ID); known {
			shown.TimeLeft = &left
		}
	}
	return shown, err
}

func redactJob(j model.JobSpec) *model.JobSpec {
	j.With, j.UploadTo = redactValues(j.With), model.Redact(j.UploadTo)
	if j.Pipeline != nil {
		j.Pipeline = &model.Pipeline{App: model.Redact(j.Pipeline.App), Settings: redactValues(j.Pipeline.Settings)}
	}
	return &j
}

func redactValues(values map[string]string) map[string]string {
	values = maps.Clone(values)
	for name, value := range values {
		values[name] = model.Redact(value)
	}
	return values
}

func (s *Server) listJobs(_ context.Context, key access.Key, _ *nothing) (*reply[api.Page[model.JobStatus]], error) {
	return list(s.status(key).Jobs, nil)
}

func (s *Server) getJob(_ context.Context, key access.Key, in *Named) (*reply[api.Job], error) {
	return answer(s.showJob(key, in.Name))
}

func (s *Server) submitJob(ctx context.Context, key access.Key, in *struct{ Body api.JobRequest }) (*creation[api.Job], error) {
	spec, err := s.admitJob(key, in.Body)
	if err != nil {
		return nil, err
	}
	var madeFolder bool
	if in.Body.Template != "" {
		if err := os.MkdirAll(filepath.Dir(spec.WorkDir), 0o750); err != nil {
			return nil, fmt.Errorf("make a folder for the job's outputs: %w", err)
		}
		madeFolder = os.Mkdir(spec.WorkDir, 0o750) == nil // the executor explains one that is missing
	}
	isNew, err := s.Engine.Submit(ctx, model.Job{Owner: key.Owner(), JobSpec: spec})
	if err != nil {
		if madeFolder {
			_ = os.Remove(spec.WorkDir) // only if it is empty
		}
		return nil, err
	}
	shown, err := s.showJob(key, spec.Name)
	return created(isNew, shown), err
}

func (s *Server) admitJob(key access.Key, request api.JobRequest) (model.JobSpec, error) {
	if err := s.checkOpen(); err != nil {
		return model.JobSpec{}, err
	}
	spec, err := s.Warden.Rules().Job(key.Owner(), request)
	if err != nil {
		return spec, err
	}
	if spec.WorkDir != "" && !filepath.IsAbs(spec.WorkDir) {
		return spec, model.Invalidf("workdir %q is relative: give an absolute path on the daemon's machine", spec.WorkDir)
	}
	return spec, s.checkInputs(key.Owner(), spec.Datasets)
}

// checkInputs leaves it to the engine to explain a dataset that does not exist.
func (s *Server) checkInputs(account string, datasets []string) error {
	for _, name := range datasets {
		d, err := s.Engine.Dataset(name)
		if err == nil {
			err = s.Warden.Rules().CheckUse(account, d)
		}
		if err != nil && !errors.Is(err, model.ErrNotFound) {
			return err
		}
	}
	return nil
}

func (s *Server) addAction(action api.Action, summary string, act func(context.Context, string) error) {
	op := operation{id: string(action) + "Job", route: "POST /jobs/{name}/" + string(action), summary: summary, roles: authors}
	register(s, op, func(ctx context.Context, key access.Key, in *Named) (*reply[api.Job], error) {
		job, err := s.ownJob(key, in.Name)
		if err == nil && (action == api.Resume || action == api.Retry) {
			// By now the rules may have changed, or a dataset's name may be another account's.
			err = s.checkInputs(job.Owner, job.Datasets)
		}
		if err == nil {
			err = act(ctx, in.Name)
		}
		if err != nil {
			return nil, err
		}
		return answer(s.showJob(key, in.Name))
	})
}

func (s *Server) removeJob(ctx context.Context, key access.Key, in *Named) (*nothing, error) {
	if _, err := s.ownJob(key, in.Name); err != nil {
		return nil, err
	}
	if err := s.Engine.RemoveJob(ctx, in.Name); err != nil {
		return nil, err
	}
	return nil, s.keys.Tidy(ctx)
}

func (s *Server) getPipeline(_ context.Context, key access.Key, in *Named) (*reply[model.PipelineStatus], error) {
	if _, err := s.ownJob(key, in.Name); err != nil {
		return nil, err
	}
	running, err := s.Engine.Executor(in.Name)
	if pipeline, ok := running.(interface{ Status() model.PipelineStatus }); ok {
		return answer(pipeline.Status(), err)
	}
	return nil, model.Mark(model.ErrNotFound, fmt.Errorf("job %q has run no pipeline since the daemon started", in.Name))
}

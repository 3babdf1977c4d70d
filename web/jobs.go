package web

import (
	"context"
	"net/http"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *server) registerJobs() {
	register(s, s.listJobs, operation{
		id: "listJobs", route: "GET /jobs", roles: readers,
		summary: "List jobs",
	})
	register(s, s.submitJob, operation{
		id: "submitJob", route: "POST /jobs", roles: authors, status: http.StatusCreated,
		summary: "Submit a job",
	})
	register(s, s.getJob, operation{
		id: "getJob", route: "GET /jobs/{name}", roles: everyone,
		summary: "Show a job",
	})
	register(s, s.removeJob, operation{
		id: "removeJob", route: "DELETE /jobs/{name}", roles: authors,
		summary: "Forget a job that has ended",
	})
	register(s, s.getPipeline, operation{
		id: "getPipeline", route: "GET /jobs/{name}/pipeline", roles: readers,
		summary: "Show a pipeline's stages",
	})
	s.registerAction(api.Pause, s.engine.Jobs().Pause, "Let running tasks finish, and start no others")
	s.registerAction(api.Resume, s.engine.Jobs().Resume, "Let a paused job go on")
	s.registerAction(api.Cancel, s.engine.Jobs().Cancel, "Stop a job and its running tasks")
	s.registerAction(api.Retry, s.engine.Jobs().Retry, "Queue failed tasks again, and carry on")
}

// visibleJob returns a job that the key may see. What it may do with the job depends on its role.
func (s *server) visibleJob(key auth.Key, name string) (model.Job, error) {
	job, err := s.engine.Jobs().Get(name)
	if err != nil {
		return job, err
	}
	return job, checkJobVisible(key, job)
}

func checkJobVisible(key auth.Key, job model.Job) error {
	switch {
	case key.Role == api.Worker && job.ID != key.JobID:
		return errOtherJob(key)
	case !canSee(key, job.Owner):
		return access.Denyf("job %q is not %s's", job.Name, key.Account)
	}
	return nil
}

func (s *server) describeJob(key auth.Key, name string) (api.Job, error) {
	job, err := s.visibleJob(key, name)
	if err != nil {
		return api.Job{}, err
	}
	status, err := s.engine.Jobs().Status(name)
	if err != nil {
		return api.Job{}, err
	}
	status = s.withShownNames(key, status)
	job.Name = model.ShortName(name)
	job.Datasets = status.Datasets
	shown := api.Job{JobStatus: status, Spec: new(job.Redacted()), Template: job.Template}
	if job.Webhook != "" && status.State.Ended() {
		if shown.WebhookError, err = s.engine.Webhooks().WebhookError(context.Background(), job); err != nil {
			return api.Job{}, err
		}
	}
	if status.State == model.JobRunning {
		if left, known := s.engine.Monitor().TimeLeft(job.ID); known {
			shown.TimeLeft = &left
		}
		if shown.Reason == "" && s.engine.Draining() {
			shown.Reason = "the daemon is stopping, and starts no more tasks"
		}
	}
	return shown, nil
}

func (s *server) listJobs(_ context.Context, key auth.Key, in *optionalPageParams) (*pageReply[model.JobStatus], error) {
	id := func(j model.JobStatus) int64 { return int64(j.ID) }
	return selectPage(s.visibleStatus(key).Jobs, *in, id), nil
}

func (s *server) getJob(_ context.Context, key auth.Key, in *NameParam) (*reply[api.Job], error) {
	return replyWith(s.describeJob(key, in.Name))
}

func (s *server) registerAction(action api.Action, act func(ctx context.Context, job string) error, summary string) {
	handle := func(ctx context.Context, key auth.Key, in *NameParam) (*reply[api.Job], error) {
		return s.actOnJob(ctx, key, in.Name, action, act)
	}
	register(s, handle, operation{
		id: string(action) + "Job", route: "POST /jobs/{name}/" + string(action), roles: authors,
		summary: summary,
	})
}

// actOnJob carries out an action, if the key and the rules allow it, and shows the job afterwards.
func (s *server) actOnJob(
	ctx context.Context, key auth.Key, name string, action api.Action, act func(ctx context.Context, job string) error,
) (*reply[api.Job], error) {
	job, err := s.visibleJob(key, name)
	if err != nil {
		return nil, err
	}
	if action == api.Resume || action == api.Retry {
		// By now the rules may have changed, or a dataset may have been replaced.
		if err := s.checkDatasetsUsable(job.Owner, job.Datasets); err != nil {
			return nil, err
		}
	}
	if err := act(ctx, name); err != nil {
		return nil, err
	}
	return replyWith(s.describeJob(key, name))
}

func (s *server) removeJob(ctx context.Context, key auth.Key, in *NameParam) (*empty, error) {
	if _, err := s.visibleJob(key, in.Name); err != nil {
		return nil, err
	}
	if err := s.engine.Jobs().Remove(ctx, in.Name); err != nil {
		return nil, err
	}
	// The journal has dropped the tokens of the job's workers.
	return nil, s.keys.Prune(ctx)
}

func (s *server) getPipeline(ctx context.Context, key auth.Key, in *NameParam) (*reply[model.PipelineStatus], error) {
	if _, err := s.visibleJob(key, in.Name); err != nil {
		return nil, err
	}
	return replyWith(s.engine.Jobs().PipelineStatus(ctx, in.Name))
}

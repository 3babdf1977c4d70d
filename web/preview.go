package web

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/internal/validate"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// previewTimeout bounds the listing and planning of a preview.
const previewTimeout = 2 * time.Minute

// A Previewer says what a job would do, as sluice.Site.Preview does.
type Previewer func(context.Context, model.Job, []model.Dataset) (*sluice.Plan, error)

func (s *server) registerPreviews() {
	register(s, s.previewJob, operation{
		id: "previewJob", route: "POST /previews", roles: authors,
		summary: "Say what a job would do, and create nothing",
	})
	// Unlike a job, a preview may bring its only dataset with it.
	schema := s.api.OpenAPI().Components.Schemas.Map()["PreviewRequest"]
	schema.Required = slices.DeleteFunc(schema.Required, func(key string) bool { return key == "datasets" })
	schema.PrecomputeMessages()
}

func (s *server) previewJob(ctx context.Context, key auth.Key, in *request[api.PreviewRequest]) (*reply[api.Preview], error) {
	job, datasets, err := s.admitPreview(key, in.Body)
	if err != nil {
		return nil, err
	}
	// A preview has an engine and a journal of its own, so an account gets one at a time.
	if _, isBusy := s.previewing.LoadOrStore(job.Owner, true); isBusy {
		return nil, model.Mark(model.ErrConflict, errors.New("another preview of this account's is under way: wait for it to end"))
	}
	defer s.previewing.Delete(job.Owner)

	ctx, cancel := context.WithTimeout(ctx, previewTimeout)
	defer cancel()
	plan, err := s.preview(ctx, job, datasets)
	if err != nil && ctx.Err() != nil {
		err = model.Invalidf("its files could not be listed within %v: start the job `paused` to see its tasks", previewTimeout)
	}
	if err != nil {
		return nil, err
	}
	return replyWith(api.Preview{
		Files: plan.Files, Columns: plan.Columns, Tasks: plan.Tasks, WouldFail: plan.WouldFail,
		Size: plan.ToFetch.Bytes + plan.With.Bytes, UnknownSizes: plan.ToFetch.Unknown + plan.With.Unknown,
		OnTape: plan.OnTape.Files, Budget: plan.Budget, LargestNeeds: plan.LargestNeeds, TooLarge: plan.TooLarge,
		Rejected: plan.Rejected, Unreachable: plan.Unreachable, Commands: plan.Commands,
	}, nil)
}

// admitPreview holds a request to the rules that submitting it would meet.
func (s *server) admitPreview(key auth.Key, request api.PreviewRequest) (job model.Job, datasets []model.Dataset, err error) {
	spec, err := s.admitJob(key, request.JobRequest)
	if err != nil {
		return job, nil, err
	}
	job = model.Job{Owner: key.Owner(), Template: request.Template, JobSpec: spec}
	job.Name = model.FullName(job.Owner, request.Name)
	if existing, err := s.engine.Jobs().Status(job.Name); err == nil {
		return job, nil, nameTaken("name", fmt.Errorf("job %q exists, and is %s: choose another name", request.Name, existing.State))
	}
	for _, name := range job.Datasets {
		d, err := s.engine.Datasets().Get(name)
		if err != nil {
			return job, nil, err
		}
		datasets = append(datasets, d)
	}
	if request.Dataset == nil {
		return job, datasets, nil
	}
	brought, err := s.admitNewDataset(key, *request.Dataset)
	job.Datasets = slices.Insert(job.Datasets, 0, brought.Name)
	return job, slices.Insert(datasets, 0, brought), err
}

func (s *server) admitNewDataset(key auth.Key, spec model.DatasetSpec) (model.Dataset, error) {
	d := model.Dataset{Owner: key.Owner(), DatasetSpec: spec}
	if err := s.rules.Get().CheckDataset(d.Owner, spec); err != nil {
		return d, err
	}
	d.Name = model.FullName(d.Owner, spec.Name)
	if _, err := s.engine.Datasets().Get(d.Name); err == nil {
		return d, nameTaken("dataset.name", fmt.Errorf("dataset %q exists: use that one, or choose another name", spec.Name))
	}
	err := validate.Dataset(spec, s.engine.Budget())
	if refusal, ok := errors.AsType[*model.FieldError](err); ok && refusal.Field == "name" {
		refusal.Field = "dataset.name" // The job has a name too.
	}
	return d, err
}

func nameTaken(field string, err error) error {
	return &model.FieldError{Field: field, Err: model.Mark(model.ErrConflict, err)}
}

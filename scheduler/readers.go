package scheduler

import (
	"context"
	"time"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
)

// Records is the part of the journal that is safe to use beside the engine.
type Records interface {
	Job(ctx context.Context, name string) (store.JobRecord, error)
	Jobs(ctx context.Context) ([]store.JobRecord, error)
	Task(ctx context.Context, id model.TaskID) (model.TaskRecord, error)
	Tasks(ctx context.Context, job model.JobID, state model.TaskState, afterNumber int64, limit int) ([]model.TaskRecord, error)
	PendingTasks(ctx context.Context, job model.JobID, afterPosition int64, limit int) ([]model.Task, bool, error)
	Results(job model.JobID) store.Results
	TaskLog(ctx context.Context, id model.TaskID) (store.TaskLog, error)
	ExpireLogs(ctx context.Context, before time.Time) error
	ExpireLists(ctx context.Context, before time.Time) error
	Datasets(ctx context.Context) ([]model.Dataset, error)
	Files(ctx context.Context, dataset model.DatasetID, afterPosition int64, limit int) ([]model.File, error)
	Extract(ctx context.Context, path string, datasets []model.Dataset) error
	Listing(ctx context.Context, dataset model.DatasetID) (store.Listing, error)
}

// Records returns the site's jobs, tasks, logs and files.
func (e *Engine) Records() Records { return e.store }

// Tokens is the part of the journal that has the API's tokens.
type Tokens interface {
	AddToken(ctx context.Context, t store.Token) (id int64, err error)
	Tokens(ctx context.Context) ([]store.Token, error)
	RemoveToken(ctx context.Context, id int64) error
	RemoveTokensExpiredBy(ctx context.Context, t time.Time) error
}

// Tokens returns the site's tokens.
func (e *Engine) Tokens() Tokens { return e.store }

// Webhooks is the part of the journal that queues the news of jobs' ends.
type Webhooks interface {
	NextWebhooks(ctx context.Context) ([]store.Webhook, error)
	WebhookDelivered(ctx context.Context, id int64) error
	WebhookFailed(ctx context.Context, id int64, cause string, due time.Time) error
	WebhookError(ctx context.Context, job model.Job) (string, error)
}

// Webhooks returns the site's queue of webhooks.
func (e *Engine) Webhooks() Webhooks { return e.store }

// Uploads is the part of the journal that says which task has written each remote name.
type Uploads interface {
	ClaimUpload(
		ctx context.Context, job model.JobID, name string, decide func(model.UploadClaim) (model.UploadClaim, error),
	) error
}

// Uploads returns the site's record of uploads.
func (e *Engine) Uploads() Uploads { return e.store }

// History is the record of the site's measurements, and of the changes to its limits.
type History interface {
	Series(ctx context.Context) ([]model.Series, error)
	Query(ctx context.Context, q model.HistoryQuery) (model.History, error)
	LimitChanges(ctx context.Context, id model.DatasetID, since time.Time, most int) ([]model.LimitChange, error)
}

// History returns the site's measurements.
func (e *Engine) History() History { return e.history }

// TunerStatus returns the tuner's latest forecasts and choices.
func (e *Engine) TunerStatus() model.TunerStatus { return e.tuner.Status() }

// TimeLeft estimates how long a job has still to run, if that can be said.
func (e *Engine) TimeLeft(id model.JobID) (model.TimeLeft, bool) { return e.eta.TimeLeft(id) }

// Client makes requests over the site's connections, with a job's account and passwords.
func (e *Engine) Client(job model.Job) *transfer.Client { return e.clients.ofJob(job) }

// DatasetClient is Client for the files of a dataset that a job is using, which are fetched as the dataset's owner.
func (e *Engine) DatasetClient(id model.DatasetID) (client *transfer.Client) {
	e.loop.read(func() { client = e.datasets.byID[id].client })
	return client
}

// ListOrigins describes what each source and list of a dataset gave in its last listing.
func (e *Engine) ListOrigins(ctx context.Context, dataset model.DatasetID) ([]catalog.Origin, error) {
	return e.catalog.Origins(ctx, dataset)
}

// SharedFiles returns the files that every task of a running job needs. They are known once WaitPlanned has returned.
func (e *Engine) SharedFiles(name string) ([]model.File, error) {
	return readJob(e, name, func(j *job) []model.File {
		if j.run == nil || !j.run.phase.scheduled() {
			return nil
		}
		return j.run.shared.listing.files
	})
}

// ExecutorAs finds a T in the last executor that a job has had in this process, which may be closed.
// Like errors.As, it looks inside an executor that has a method Unwrap() executor.Executor.
func ExecutorAs[T any](e *Engine, name string) (found T, ok bool) {
	x, _ := readJob(e, name, func(j *job) executor.Executor { return j.executor }) // nil if there is no such job
	return unwrapAs[T](x)
}

func unwrapAs[T any](x executor.Executor) (found T, ok bool) {
	for x != nil {
		found, ok = x.(T)
		if ok {
			break
		}
		wrapper, wraps := x.(interface{ Unwrap() executor.Executor })
		if !wraps {
			break
		}
		x = wrapper.Unwrap()
	}
	return found, ok
}

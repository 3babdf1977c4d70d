package scheduler

import (
	"context"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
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

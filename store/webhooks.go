package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/sluice/sluice/model"
)

// A Webhook is the news of a job's end, which has not been delivered yet. A trigger queues it.
type Webhook struct {
	ID int64
	// Message stays the same from one attempt to the next.
	Message    string
	Owner, URL string
	Job        string
	State      model.JobState
	Reason     string
	Tasks      model.TaskCounts
	Finished   time.Time
	Attempts   int
	Due        time.Time
}

// NextWebhooks returns the webhook of each account that is due first, whether or not its time has come.
func (s *Store) NextWebhooks(ctx context.Context) ([]Webhook, error) {
	return collect(ctx, s, func(rows *sql.Rows, w *Webhook) error {
		var finished, due int64
		err := rows.Scan(&w.ID, &w.Message, &w.Owner, &w.URL, &w.Job, &w.State, &w.Reason,
			&w.Tasks.Total, &w.Tasks.Done, &w.Tasks.Failed, &finished, &w.Attempts, &due)
		w.Finished = fromMillis(finished)
		w.Due = fromMillis(due)
		return err
	}, `SELECT id, message, owner, url, name, state, reason, total, done, failed, finished, attempts, due
		FROM (SELECT *, row_number() OVER (PARTITION BY owner ORDER BY due, id) AS turn FROM webhooks WHERE due IS NOT NULL)
		WHERE turn = 1`)
}

// WebhookDelivered forgets a webhook.
func (s *Store) WebhookDelivered(ctx context.Context, id int64) error {
	return s.exec(ctx, `DELETE FROM webhooks WHERE id = ?`, id)
}

// WebhookFailed records an attempt, and when the next is due. The zero time gives the webhook up.
func (s *Store) WebhookFailed(ctx context.Context, id int64, cause string, due time.Time) error {
	return s.exec(ctx, `UPDATE webhooks SET attempts = attempts + 1, error = ?, due = nullif(?, 0) WHERE id = ?`,
		cause, millis(due), id)
}

// WebhookError says why a job's latest webhook has not been delivered. It is empty if no attempt has failed.
func (s *Store) WebhookError(ctx context.Context, job model.Job) (string, error) {
	return queryOne[string](ctx, s,
		`SELECT ifnull((SELECT error FROM webhooks WHERE owner = ? AND job = ? ORDER BY id DESC LIMIT 1), '')`, job.Owner, job.ID)
}

package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/sluice/sluice/model"
)

// A Batch is changes that are committed together.
type Batch struct {
	// Time stamps its ends and logs.
	Time time.Time
	// Unsafe, unless nil, is the stamp from which finished tasks may not survive a power cut. Zero means that all will.
	Unsafe *time.Time

	Ends []TaskEnd
	Logs []TaskLog
	// Begun attempts are about to be handed to something that outlives the process.
	Begun []Attempt
	// Over holds the tokens of attempts that have ended.
	Over []string
	// Gone copies are forgotten before Copies are saved.
	Gone   []model.FileID
	Copies []Copy

	JobProgress     []JobProgress
	DatasetProgress []DatasetProgress
}

// Empty says whether b changes nothing.
func (b *Batch) Empty() bool {
	return b.Unsafe == nil && len(b.Ends)+len(b.Logs)+len(b.Begun)+len(b.Over)+len(b.Gone)+len(b.Copies) == 0 &&
		len(b.JobProgress)+len(b.DatasetProgress) == 0
}

// A TaskEnd is a task's result: done if Cause is empty, and otherwise failed.
type TaskEnd struct {
	model.TaskID
	Cause string
	// CauseGroup is as model.CauseGroup gives it. If it is empty, the cause stands for it.
	CauseGroup string
	Tries      int
	// Execution is that of the task's last attempt, or nil if no command was started.
	Execution *model.Execution
	// Counted is set by Commit if the end has changed its job's counts.
	Counted bool
}

// An Attempt is a try at a task that may be running somewhere else.
type Attempt struct {
	Token string
	Task  model.TaskID
}

// A Copy is what was last known of a staged file.
type Copy struct {
	File     model.FileID
	Revision int64
	Stamp    string // empty unless it is whole
	Progress string // in the transfer engine's own format, unless it is whole
}

// Commit applies a batch in one transaction. While the disk is full it waits, until ctx ends.
func (s *Store) Commit(ctx context.Context, b *Batch) error {
	now := millis(b.Time)
	var unsafe []time.Time
	if b.Unsafe != nil {
		unsafe = append(unsafe, *b.Unsafe)
	}
	steps := []func(*sql.Tx) error{
		forEach(unsafe, `UPDATE site SET unsafe = ?`, func(since time.Time) []any { return []any{millis(since)} }),
		func(tx *sql.Tx) error { return endTasks(tx, b.Ends, now) },
		addJobProgress(b.JobProgress),
		addDatasetProgress(b.DatasetProgress),
		// A job can be removed while the log of its last attempt is on its way here.
		forEach(b.Logs, `REPLACE INTO logs SELECT id, ?2, ?3, ?4, ?5, coalesce(?6, x'')
			FROM jobs WHERE id = ?1`, func(l TaskLog) []any {
			return []any{l.Task.Job, l.Task.Number, now, l.Failed, l.Command, l.Output}
		}),
		forEach(b.Begun, `INSERT INTO attempts VALUES (?, ?, ?)`, func(a Attempt) []any {
			return []any{a.Token, a.Task.Job, a.Task.Number}
		}),
		forEach(b.Over, `DELETE FROM attempts WHERE token = ?`, func(token string) []any { return []any{token} }),
		forEach(b.Gone, `DELETE FROM copies WHERE file = ?`, func(id model.FileID) []any { return []any{int64(id)} }),
		forEach(b.Copies, `REPLACE INTO copies VALUES (?, ?, ?, ?)`, func(c Copy) []any {
			return []any{int64(c.File), c.Revision, c.Stamp, c.Progress}
		}),
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		for _, step := range steps {
			if err := step(tx); err != nil {
				return err
			}
		}
		return nil
	})
}

func forEach[T any](rows []T, query string, args func(T) []any) func(*sql.Tx) error {
	return func(tx *sql.Tx) error {
		for _, row := range rows {
			if _, err := tx.Exec(query, args(row)...); err != nil {
				return err
			}
		}
		return nil
	}
}

// Attempts returns the attempts that have begun and are not known to be over.
func (s *Store) Attempts(ctx context.Context) ([]Attempt, error) {
	scan := func(rows *sql.Rows, a *Attempt) error { return rows.Scan(&a.Token, &a.Task.Job, &a.Task.Number) }
	return collect(ctx, s, scan, `SELECT token, job, number FROM attempts ORDER BY job, number`)
}

// ForgetAttempts gives up a job's attempts.
func (s *Store) ForgetAttempts(ctx context.Context, job model.JobID) error {
	return s.exec(ctx, `DELETE FROM attempts WHERE job = ?`, job)
}

// Copies returns what was last saved of every staged file.
func (s *Store) Copies(ctx context.Context) ([]Copy, error) {
	scan := func(rows *sql.Rows, c *Copy) error { return rows.Scan(&c.File, &c.Revision, &c.Stamp, &c.Progress) }
	return collect(ctx, s, scan, `SELECT file, revision, stamp, progress FROM copies ORDER BY file`)
}

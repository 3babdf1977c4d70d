package store

import (
	"context"
	"database/sql"
	"errors"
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
	// Origins are servers that have worked.
	Origins []string
}

// Empty says whether b changes nothing.
func (b *Batch) Empty() bool {
	return b.Unsafe == nil && len(b.Ends)+len(b.Logs)+len(b.Begun)+len(b.Over)+len(b.Gone)+len(b.Copies)+len(b.Origins) == 0
}

// A TaskEnd is a task's result: done if Cause is empty, and otherwise failed.
type TaskEnd struct {
	model.TaskID
	Cause string
	Tries int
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
		// A job can be removed while the log of its last attempt is on its way here.
		forEach(b.Logs, `REPLACE INTO logs SELECT id, ?2, ?3, ?4, ?5, coalesce(?6, x'') FROM jobs WHERE id = ?1`, func(l TaskLog) []any {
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
		forEach(b.Origins, `INSERT OR IGNORE INTO origins VALUES (?)`, func(origin string) []any { return []any{origin} }),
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

func endTasks(tx *sql.Tx, ends []TaskEnd, now int64) error {
	added := map[model.JobID]model.TaskCounts{}
	for i := range ends {
		end := &ends[i]
		state, count := model.TaskDone, model.TaskCounts{Done: 1}
		if end.Cause != "" {
			state, count = model.TaskFailed, model.TaskCounts{Failed: 1}
		}
		// An attempt from before a restart may end before the new plan has reached its task.
		end.Counted = false
		err := tx.QueryRow(`UPDATE tasks SET state = ?3, cause = ?4, tries = ?5, finished = ?6
			WHERE job = ?1 AND number = ?2 AND state = 'pending' RETURNING position > `+planStart,
			int64(end.Job), end.Number, string(state), end.Cause, int64(end.Tries), now).Scan(&end.Counted)
		if err != nil && !errors.Is(err, sql.ErrNoRows) {
			return err
		}
		if end.Counted {
			added[end.Job] = added[end.Job].Plus(count)
		}
	}
	for id, c := range added {
		if _, err := tx.Exec(`UPDATE jobs SET done = done + ?, failed = failed + ? WHERE id = ?`, c.Done, c.Failed, id); err != nil {
			return err
		}
	}
	return nil
}

// Attempts returns the attempts that have begun and are not known to be over.
func (s *Store) Attempts(ctx context.Context) ([]Attempt, error) {
	return collect(ctx, s, func(rows *sql.Rows, a *Attempt) error { return rows.Scan(&a.Token, &a.Task.Job, &a.Task.Number) },
		`SELECT token, job, number FROM attempts ORDER BY job, number`)
}

// ForgetAttempts gives up a job's attempts.
func (s *Store) ForgetAttempts(ctx context.Context, job model.JobID) error {
	return s.exec(ctx, `DELETE FROM attempts WHERE job = ?`, job)
}

// Copies returns what was last saved of every staged file.
func (s *Store) Copies(ctx context.Context) ([]Copy, error) {
	return collect(ctx, s, func(rows *sql.Rows, c *Copy) error { return rows.Scan(&c.File, &c.Revision, &c.Stamp, &c.Progress) },
		`SELECT file, revision, stamp, progress FROM copies ORDER BY file`)
}

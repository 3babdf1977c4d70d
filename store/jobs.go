package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"github.com/sluice/sluice/model"
)

// A JobRecord is a job and where it stands.
type JobRecord struct {
	model.Job
	State             model.JobState
	Reason            string
	Tasks             model.TaskCounts
	Started, Finished time.Time
	// FailingSince is when Tasks.Failed last rose from zero, if that is known.
	FailingSince time.Time
	Totals       JobTotals
}

// Status is what the journal alone can say of the job.
func (j JobRecord) Status() model.JobStatus {
	s := model.JobStatus{
		ID:             j.ID,
		Name:           j.Name,
		Owner:          j.Owner,
		Datasets:       j.Datasets,
		State:          j.State,
		Tasks:          j.Tasks,
		Reason:         j.Reason,
		Weight:         max(1, j.Weight),
		Consumed:       j.Totals.Consumed,
		BusySeconds:    j.Totals.Busy.Seconds(),
		QueuedSeconds:  j.Totals.Queued.Seconds(),
		StarvedSeconds: j.Totals.Starved.Seconds(),
		Kept:           j.Totals.Kept,
		Started:        j.Started,
		Finished:       j.Finished,
	}
	if j.Tasks.Failed > 0 {
		s.FailingSince = j.FailingSince
	}
	return s
}

// SaveJob creates a job, or replaces the spec and state of the one with its name. Its tasks stand.
func (s *Store) SaveJob(ctx context.Context, j JobRecord) (id model.JobID, err error) {
	spec, err := json.Marshal(j.JobSpec)
	if err != nil {
		return 0, err
	}
	err = s.write(ctx, func(tx *sql.Tx) error {
		return tx.QueryRow(`INSERT INTO jobs (name, owner, template, spec, state, started) VALUES (?, ?, ?, ?, ?, ?)
			ON CONFLICT (name) DO UPDATE SET spec = excluded.spec, state = excluded.state, started = excluded.started,
				reason = '', finished = 0
			RETURNING id`, j.Name, j.Owner, j.Template, string(spec), j.State, millis(j.Started)).Scan(&id)
	})
	return id, err
}

// SetJobState moves a job that has not ended to another state. Finished is zero unless that is an end.
func (s *Store) SetJobState(
	ctx context.Context, id model.JobID, state model.JobState, reason string, finished time.Time,
) error {
	return s.exec(ctx, `UPDATE jobs SET state = ?, reason = ?, finished = ?
		WHERE id = ? AND state IN ('running', 'paused')`,
		state, reason, millis(finished), id)
}

// Jobs returns every job, oldest first.
func (s *Store) Jobs(ctx context.Context) ([]JobRecord, error) { return s.jobs(ctx, `ORDER BY id`) }

// Job returns the job with a name, or an error that matches model.ErrNotFound.
func (s *Store) Job(ctx context.Context, name string) (JobRecord, error) {
	jobs, err := s.jobs(ctx, `AND name = ?`, name)
	if err == nil && len(jobs) == 0 {
		err = model.Mark(model.ErrNotFound, fmt.Errorf("there is no job %q", name))
	}
	if err != nil {
		return JobRecord{}, err
	}
	return jobs[0], nil
}

func (s *Store) jobs(ctx context.Context, where string, args ...any) ([]JobRecord, error) {
	return collect(ctx, s, func(rows *sql.Rows, j *JobRecord) error {
		var spec []byte
		var started, finished, failingSince, busy, queued, starved int64
		if err := rows.Scan(&j.ID, &j.Owner, &j.Template, &spec, &j.State, &j.Reason, &started, &finished,
			&j.Tasks.Total, &j.Tasks.Done, &j.Tasks.Failed, &failingSince,
			(*int64)(&j.Totals.Consumed), &busy, &queued, &starved, &j.Totals.Kept); err != nil {
			return err
		}
		j.Started = fromMillis(started)
		j.Finished = fromMillis(finished)
		j.FailingSince = fromMillis(failingSince)
		j.Totals.Busy = time.Duration(busy) * time.Microsecond
		j.Totals.Queued = time.Duration(queued) * time.Microsecond
		j.Totals.Starved = time.Duration(starved) * time.Microsecond
		return json.Unmarshal(spec, &j.JobSpec)
	}, `SELECT id, owner, template, spec, state, reason, started, finished, total, done, failed, failing_since,
		consumed, busy, queued, starved, kept FROM jobs WHERE NOT removed `+where, args...)
}

// EverDone counts the tasks of a job that have succeeded, in any pass.
func (s *Store) EverDone(ctx context.Context, id model.JobID) (int64, error) {
	return queryOne[int64](ctx, s, `SELECT count(*) FROM tasks WHERE job = ? AND state = 'done'`, id)
}

// retryable selects, with the parameters of retryArgs, the tasks that RetryFailed makes pending.
const retryable = `job = ?1 AND state = 'failed' AND finished > 0 AND position > ` + planStart +
	` AND ?2 IN ('', cause_group) AND ?3 IN (0, number)`

func retryArgs(id model.JobID, only model.FailureFilter) []any {
	return []any{id, only.Cause, only.Task}
}

// CanRetry says whether RetryFailed would find any task.
func (s *Store) CanRetry(ctx context.Context, id model.JobID, only model.FailureFilter) (bool, error) {
	return queryOne[bool](ctx, s, `SELECT EXISTS (SELECT 1 FROM tasks INDEXED BY tasks_by_cause WHERE `+retryable+`)`, retryArgs(id, only)...)
}

// RetryFailed makes pending the chosen tasks of the current plan that failed when they
// were tried, and counts them. Those that could not even be planned stay failed.
func (s *Store) RetryFailed(ctx context.Context, id model.JobID, only model.FailureFilter) (n int64, err error) {
	err = s.write(ctx, func(tx *sql.Tx) error {
		result, err := tx.Exec(`UPDATE tasks INDEXED BY tasks_by_cause SET state = 'pending', cause = '', cause_group = '', finished = 0
			WHERE `+retryable, retryArgs(id, only)...)
		if err != nil {
			return err
		}
		if n, err = result.RowsAffected(); err == nil {
			_, err = tx.Exec(`UPDATE jobs SET failed = failed - ? WHERE id = ?`, n, id)
		}
		return err
	})
	return n, err
}

const recount = `UPDATE jobs SET (done, failed) = (
	SELECT count(*) FILTER (WHERE state = 'done'), count(*) FILTER (WHERE state = 'failed')
	FROM tasks WHERE job = jobs.id AND position > (SELECT start FROM plans WHERE job = jobs.id))`

// Rewind marks as done the tasks that keep returns true for, and as pending any others that were done.
func (s *Store) Rewind(ctx context.Context, id model.JobID, keep func(number int64) bool) error {
	var changed []int64
	type mark struct {
		number int64
		done   bool
	}
	const page = 10000
	for after, more := int64(0), true; more; {
		marks, err := collect(ctx, s, func(rows *sql.Rows, m *mark) error { return rows.Scan(&m.number, &m.done) },
			`SELECT number, state = 'done' FROM tasks WHERE job = ? AND number > ? ORDER BY number LIMIT ?`, id, after, page)
		if err != nil {
			return err
		}
		for _, m := range marks {
			after = m.number
			if keep(m.number) != m.done {
				changed = append(changed, m.number)
			}
		}
		more = len(marks) == page
	}
	if len(changed) == 0 {
		return nil
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		for _, number := range changed {
			if _, err := tx.Exec(`UPDATE tasks SET state = iif(state = 'done', 'pending', 'done'), cause = '',
				finished = iif(state = 'done', 0, ?) WHERE job = ? AND number = ?`, millis(time.Now()), id, number); err != nil {
				return err
			}
		}
		_, err := tx.Exec(recount+` WHERE id = ?`, id)
		return err
	})
}

package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"

	"github.com/sluice/sluice/model"
)

// A Plan is how far the current pass over a job's datasets has come.
type Plan struct {
	Job model.JobID
	// The tasks of this pass have every position after Start, up to End.
	Start, End int64
	// Numbers is the highest task number that any pass has given out.
	Numbers int64
	// Cursors holds the position of the last page read from each dataset.
	Cursors map[model.DatasetID]int64
	// Ended says that everything up to the cursors has become tasks.
	Ended bool
	// Projected is how many tasks are expected of the epochs that are not planned yet. The job's total counts them.
	Projected int64
}

// A PlannedTask is a task as the catalog sees it.
type PlannedTask struct {
	Identity         Identity
	Output           *Identity
	Number, Position int64
	Epoch            int
	Key              string
	Inputs           []Input
	Columns          map[string]string
	// Problem is why it cannot run, if it cannot. It is saved as failed.
	Problem string
	// Unchanged says that if the task with this number is done, it stays so.
	Unchanged bool
	// Replaces is the number of a task that gives up its identity and output to this one.
	Replaces int64
	// Reopens says that the task with this number has ended in this pass, and is to be done again.
	Reopens bool
	// Ended is set by KnownTasks.
	Ended bool
	// Members are the parts of a batch.
	Members []Member
}

// OpenPlan returns the job's plan and its counts. With again, a new pass begins.
func (s *Store) OpenPlan(ctx context.Context, job model.JobID, again bool) (p Plan, counts model.TaskCounts, err error) {
	p.Job = job
	err = s.write(ctx, func(tx *sql.Tx) error {
		steps := []string{`INSERT OR IGNORE INTO plans (job) VALUES (?)`}
		if again {
			steps = append(steps,
				`UPDATE plans SET start = end, cursors = '{}', ended = 0, projected = 0 WHERE job = ?`,
				`DELETE FROM held WHERE job = ?`,
				`UPDATE jobs SET total = 0, done = 0, failed = 0 WHERE id = ?`)
		}
		for _, step := range steps {
			if _, err := tx.Exec(step, job); err != nil {
				return err
			}
		}
		var cursors []byte
		row := tx.QueryRow(`SELECT start, end, numbers, cursors, ended, projected, total, done, failed
			FROM plans JOIN jobs ON id = job WHERE job = ?`, job)
		err := row.Scan(&p.Start, &p.End, &p.Numbers, &cursors, &p.Ended, &p.Projected,
			&counts.Total, &counts.Done, &counts.Failed)
		if err != nil {
			return err
		}
		return json.Unmarshal(cursors, &p.Cursors)
	})
	return p, counts, err
}

// KnownTasks returns the Number, Position, Inputs and Ended of those of the tasks that any pass has planned.
func (s *Store) KnownTasks(ctx context.Context, job model.JobID, ids []Identity) (map[Identity]*PlannedTask, error) {
	tasks, err := collectAll(ctx, s, func(rows *sql.Rows, t *PlannedTask) error {
		var inputs string
		err := rows.Scan(&t.Identity, &t.Number, &t.Position, &inputs, &t.Ended)
		t.Inputs = parseInputs(inputs)
		return err
	}, `SELECT identity, number, position, inputs, state != 'pending' FROM tasks INDEXED BY tasks_by_identity
		WHERE job = ? AND identity IN (?...)`, blobs(ids), job)
	known := make(map[Identity]*PlannedTask, len(ids))
	for i := range tasks {
		known[tasks[i].Identity] = &tasks[i]
	}
	return known, err
}

// Writers returns the number of the task that has written each of the outputs, or is to in this pass.
func (s *Store) Writers(ctx context.Context, p Plan, outputs []Identity) (map[Identity]int64, error) {
	writers := map[Identity]int64{}
	_, err := collectAll(ctx, s, func(rows *sql.Rows, number *int64) error {
		var output Identity
		err := rows.Scan(&output, number)
		writers[output] = *number
		return err
	}, `SELECT output, number FROM tasks INDEXED BY tasks_by_output
		WHERE job = ? AND (position > ? OR state = 'done') AND output IS NOT NULL AND output IN (?...)`,
		blobs(outputs), p.Job, p.Start)
	return writers, err
}

// SavePlan commits p together with the tasks that it has gained, which hold its
// last positions. It returns the change in the job's counts.
func (s *Store) SavePlan(ctx context.Context, p Plan, tasks []*PlannedTask) (added model.TaskCounts, err error) {
	cursors, err := json.Marshal(p.Cursors)
	if err != nil {
		return added, err
	}
	err = s.write(ctx, func(tx *sql.Tx) error {
		var projected int64
		err := tx.QueryRow(`SELECT projected FROM plans JOIN jobs ON id = job WHERE job = ? AND NOT removed`,
			p.Job).Scan(&projected)
		if errors.Is(err, sql.ErrNoRows) {
			return model.ErrNotFound // the job has been removed
		}
		if err != nil {
			return err
		}
		_, err = tx.Exec(`UPDATE plans SET end = ?, numbers = ?, cursors = ?, ended = ?, projected = ? WHERE job = ?`,
			p.End, p.Numbers, string(cursors), p.Ended, p.Projected, p.Job)
		if err != nil {
			return err
		}
		if added, err = saveAndCountTasks(tx, p, tasks); err != nil {
			return err
		}
		added.Total += p.Projected - projected
		if err := saveMembers(tx, p.Job, tasks); err != nil {
			return err
		}
		_, err = tx.Exec(`UPDATE jobs SET total = total + ?, done = done + ?, failed = failed + ? WHERE id = ?`,
			added.Total, added.Done, added.Failed, p.Job)
		return err
	})
	return added, err
}

func saveAndCountTasks(tx *sql.Tx, p Plan, tasks []*PlannedTask) (model.TaskCounts, error) {
	var added model.TaskCounts
	var rejected, pending int64
	for _, t := range tasks {
		if t.Problem != "" {
			rejected++
		}
		if !t.Reopens {
			continue
		}
		// The task is in the counts already, so it is taken out before it is added again.
		var old model.TaskCounts
		err := tx.QueryRow(`SELECT -1, -(state = 'done'), -(state = 'failed') FROM tasks WHERE job = ? AND number = ?`,
			p.Job, t.Number).Scan(&old.Total, &old.Done, &old.Failed)
		if err != nil {
			return added, err
		}
		added = added.Plus(old)
	}
	if err := saveTasks(tx, p.Job, tasks); err != nil {
		return added, err
	}
	total := int64(len(tasks))
	err := tx.QueryRow(`SELECT count(*) FROM tasks INDEXED BY tasks_pending
		WHERE job = ? AND state = 'pending' AND position > ?`, p.Job, p.End-total).Scan(&pending)
	return added.Plus(model.TaskCounts{Total: total, Done: total - rejected - pending, Failed: rejected}), err
}

const (
	// insertTasks is for new tasks. An upsert would copy each page that it touches to a statement journal.
	insertTasks = `INSERT OR FAIL INTO tasks
		(job, number, position, identity, output, epoch, key, inputs, columns, state, cause, cause_group) VALUES ?...`
	upsertTasks = insertTasks + ` ON CONFLICT (job, number) DO UPDATE SET position = excluded.position,
		output = excluded.output, key = excluded.key, columns = excluded.columns, cause = excluded.cause,
		cause_group = excluded.cause_group, `
	// resetTasks is for tasks whose files have changed.
	resetTasks = upsertTasks + `inputs = excluded.inputs, was_done = was_done OR state = 'done',
		state = excluded.state, finished = 0, tries = 0`
	// keepTasks leaves done tasks done. It judges the state itself, because
	// an attempt from before a restart may end at any time.
	keepTasks = upsertTasks + `inputs = iif(state = 'done', inputs, excluded.inputs),
		finished = iif(state = 'done', finished, 0), state = iif(state = 'done', state, 'pending')`
)

func saveTasks(tx *sql.Tx, job model.JobID, tasks []*PlannedTask) error {
	var highestNumber int64
	if err := tx.QueryRow(`SELECT coalesce(max(number), 0) FROM tasks WHERE job = ?`, job).Scan(&highestNumber); err != nil {
		return err
	}
	var added, changed, unchanged, replacing []*PlannedTask
	for _, t := range tasks {
		switch {
		case t.Unchanged:
			unchanged = append(unchanged, t)
		case t.Replaces != 0:
			replacing = append(replacing, t)
		case t.Number <= highestNumber:
			changed = append(changed, t)
		default:
			added = append(added, t)
		}
	}
	row := func(args []any, t *PlannedTask) []any { return appendTaskRow(args, job, t) }
	if err := insertAll(tx, insertTasks, added, row); err != nil {
		return err
	}
	if err := insertAll(tx, resetTasks, changed, row); err != nil {
		return err
	}
	if err := insertAll(tx, keepTasks, unchanged, row); err != nil {
		return err
	}
	// These go one at a time, as each may replace the one before.
	for _, t := range replacing {
		_, err := tx.Exec(`UPDATE tasks SET identity = NULL, output = NULL WHERE job = ? AND number = ?`, job, t.Replaces)
		if err != nil {
			return err
		}
		if err := insertAll(tx, resetTasks, []*PlannedTask{t}, row); err != nil {
			return err
		}
	}
	return nil
}

func appendTaskRow(args []any, job model.JobID, t *PlannedTask) []any {
	state, causeGroup := model.TaskPending, ""
	if t.Problem != "" {
		state, causeGroup = model.TaskFailed, model.CauseGroup(t.Problem, nil, nil)
	}
	var output, columns []byte
	if t.Output != nil {
		output = t.Output[:]
	}
	if len(t.Columns) > 0 {
		columns, _ = json.Marshal(t.Columns) // strings always marshal
	}
	return append(args, int64(job), t.Number, t.Position, t.Identity[:], output, int64(t.Epoch), t.Key,
		formatInputs(t.Inputs), string(columns), string(state), t.Problem, causeGroup)
}

package store

import (
	"context"
	"database/sql"
	"encoding/json"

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
				`UPDATE plans SET start = end, cursors = '{}', ended = 0 WHERE job = ?`,
				`DELETE FROM held WHERE job = ?`,
				`UPDATE jobs SET total = 0, done = 0, failed = 0 WHERE id = ?`)
		}
		for _, step := range steps {
			if _, err := tx.Exec(step, job); err != nil {
				return err
			}
		}
		var cursors []byte
		if err := tx.QueryRow(`SELECT start, end, numbers, cursors, ended, total, done, failed
			FROM plans JOIN jobs ON id = job WHERE job = ?`, job).Scan(
			&p.Start, &p.End, &p.Numbers, &cursors, &p.Ended, &counts.Total, &counts.Done, &counts.Failed); err != nil {
			return err
		}
		return json.Unmarshal(cursors, &p.Cursors)
	})
	return p, counts, err
}

// KnownTasks returns the Number, Position and Inputs of those of the tasks that any pass has planned.
func (s *Store) KnownTasks(ctx context.Context, job model.JobID, ids []Identity) (map[Identity]*PlannedTask, error) {
	tasks, err := collectAll(ctx, s, func(rows *sql.Rows, t *PlannedTask) error {
		var inputs string
		err := rows.Scan(&t.Identity, &t.Number, &t.Position, &inputs)
		t.Inputs = parseInputs(inputs)
		return err
	}, `SELECT identity, number, position, inputs FROM tasks INDEXED BY tasks_by_identity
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
		WHERE job = ? AND (position > ? OR state = 'done') AND output IS NOT NULL AND output IN (?...)`, blobs(outputs), p.Job, p.Start)
	return writers, err
}

// SavePlan commits p together with the tasks that it has gained, which hold its last positions.
func (s *Store) SavePlan(ctx context.Context, p Plan, tasks []*PlannedTask) (added model.TaskCounts, err error) {
	cursors, err := json.Marshal(p.Cursors)
	if err != nil {
		return added, err
	}
	err = s.write(ctx, func(tx *sql.Tx) error {
		var numbered int64
		if err := tx.QueryRow(`SELECT coalesce(max(number), 0) FROM tasks WHERE job = ?`, p.Job).Scan(&numbered); err != nil {
			return err
		}
		if _, err := tx.Exec(`UPDATE plans SET end = ?, numbers = ?, cursors = ?, ended = ? WHERE job = ?`,
			p.End, p.Numbers, string(cursors), p.Ended, p.Job); err != nil {
			return err
		}
		if added, err = saveTasks(tx, p, numbered, tasks); err != nil {
			return err
		}
		if err := saveMembers(tx, p.Job, tasks); err != nil {
			return err
		}
		changed, err := tx.Exec(`UPDATE jobs SET total = total + ?, done = done + ?, failed = failed + ? WHERE id = ?`,
			added.Total, added.Done, added.Failed, p.Job)
		if err != nil {
			return err
		}
		if n, _ := changed.RowsAffected(); n == 0 {
			return model.ErrNotFound // the job has been removed
		}
		return nil
	})
	return added, err
}

// saveTasks needs the highest number that the job's tasks have so far.
func saveTasks(tx *sql.Tx, p Plan, numbered int64, tasks []*PlannedTask) (added model.TaskCounts, err error) {
	added.Total = int64(len(tasks))
	var unchanged, changed, fresh, replacing []*PlannedTask
	for _, t := range tasks {
		switch {
		case t.Unchanged:
			unchanged = append(unchanged, t)
		case t.Replaces != 0:
			replacing = append(replacing, t)
		case t.Number <= numbered:
			changed = append(changed, t)
		default:
			fresh = append(fresh, t)
		}
		if t.Problem != "" {
			added.Failed++
		}
	}
	values := func(args []any, t *PlannedTask) []any {
		state, output, columns := model.TaskPending, []byte(nil), []byte(nil)
		if t.Problem != "" {
			state = model.TaskFailed
		}
		if t.Output != nil {
			output = t.Output[:]
		}
		if len(t.Columns) > 0 {
			columns, _ = json.Marshal(t.Columns) // strings always marshal
		}
		return append(args, int64(p.Job), t.Number, t.Position, t.Identity[:], output, int64(t.Epoch), t.Key,
			formatInputs(t.Inputs), string(columns), string(state), t.Problem)
	}
	// An upsert copies each page that it touches to a statement journal, so new tasks do without.
	const insert = `INSERT OR FAIL INTO tasks (job, number, position, identity, output, epoch, key, inputs, columns, state, cause) VALUES ?...`
	if err := insertAll(tx, insert, fresh, values); err != nil {
		return added, err
	}
	const upsert = insert + ` ON CONFLICT (job, number) DO UPDATE SET position = excluded.position, output = excluded.output,
			key = excluded.key, columns = excluded.columns, cause = excluded.cause, `
	const reset = upsert + `inputs = excluded.inputs, state = excluded.state, finished = 0, tries = 0`
	if err := insertAll(tx, reset, changed, values); err != nil {
		return added, err
	}
	// The state is judged here, because an attempt from before a restart may end at any time.
	if err := insertAll(tx, upsert+`inputs = iif(state = 'done', inputs, excluded.inputs),
		finished = iif(state = 'done', finished, 0), state = iif(state = 'done', state, 'pending')`, unchanged, values); err != nil {
		return added, err
	}
	for _, t := range replacing {
		if _, err := tx.Exec(`UPDATE tasks SET identity = NULL, output = NULL WHERE job = ? AND number = ?`, p.Job, t.Replaces); err != nil {
			return added, err
		}
		if err := insertAll(tx, reset, []*PlannedTask{t}, values); err != nil {
			return added, err
		}
	}
	var pending int64
	err = tx.QueryRow(`SELECT count(*) FROM tasks INDEXED BY tasks_pending WHERE job = ? AND state = 'pending' AND position > ?`,
		p.Job, p.End-added.Total).Scan(&pending)
	added.Done = added.Total - added.Failed - pending
	return added, err
}

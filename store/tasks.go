package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math"

	"github.com/sluice/sluice/model"
)

const (
	selectTasks = `SELECT job, number, position, epoch, key, inputs, columns, state, cause, tries, finished FROM tasks `
	planStart   = `(SELECT start FROM plans WHERE job = ?1)`
)

// filesAtOnce ends a page of pending tasks early, as each task may have thousands.
const filesAtOnce = 2048

// PendingTasks returns up to limit of the next pending tasks of the job's
// current plan, in order of position, and whether there may be more.
func (s *Store) PendingTasks(
	ctx context.Context, job model.JobID, afterPosition int64, limit int,
) (tasks []model.Task, more bool, err error) {
	records, files, err := s.someTasks(ctx, filesAtOnce, `INDEXED BY tasks_pending
		WHERE job = ?1 AND state = 'pending' AND position > max(?2, `+planStart+`) ORDER BY position LIMIT ?3`,
		job, afterPosition, limit)
	tasks = make([]model.Task, len(records))
	for i, r := range records {
		tasks[i] = r.Task
	}
	return tasks, len(tasks) == limit || files >= filesAtOnce, err
}

// Task returns a task of any plan, or an error that matches model.ErrNotFound.
func (s *Store) Task(ctx context.Context, id model.TaskID) (model.TaskRecord, error) {
	records, err := s.tasks(ctx, `WHERE job = ? AND number = ?`, id.Job, id.Number)
	if err != nil {
		return model.TaskRecord{}, err
	}
	if len(records) == 0 {
		return model.TaskRecord{}, model.Mark(model.ErrNotFound, fmt.Errorf("the job has no task %d", id.Number))
	}
	return records[0], nil
}

// Tasks pages through the job's current plan by number. The empty state selects every task.
func (s *Store) Tasks(
	ctx context.Context, job model.JobID, state model.TaskState, afterNumber int64, limit int,
) ([]model.TaskRecord, error) {
	const page = `job = ?1 AND number > ?2 AND +position > ` + planStart + ` ORDER BY number LIMIT ?3`
	if state == "" {
		return s.tasks(ctx, `WHERE `+page, job, afterNumber, limit)
	}
	return s.tasks(ctx, `INDEXED BY tasks_by_state WHERE state = ?4 AND `+page, job, afterNumber, limit, state)
}

func (s *Store) tasks(ctx context.Context, where string, args ...any) ([]model.TaskRecord, error) {
	records, _, err := s.someTasks(ctx, math.MaxInt, where, args...)
	if err != nil {
		return nil, err
	}
	return records, s.addExecutions(ctx, records)
}

var errEnough = errors.New("enough rows")

// someTasks reads tasks until they have enough files between them, and says how many that is.
func (s *Store) someTasks(ctx context.Context, enough int, where string, args ...any) ([]model.TaskRecord, int, error) {
	var records []model.TaskRecord
	var ids []model.FileID
	_, err := collect(ctx, s, func(rows *sql.Rows, _ *struct{}) error {
		t, err := scanTask(rows)
		records = append(records, t)
		for _, f := range t.Files {
			ids = append(ids, f.ID)
		}
		if err == nil && len(ids) >= enough {
			return errEnough
		}
		return err
	}, selectTasks+where, args...)
	if err != nil && !errors.Is(err, errEnough) {
		return nil, 0, err
	}
	files, err := s.FilesByID(ctx, ids)
	if err != nil {
		return nil, 0, err
	}
	for i := range records {
		// A job's history may outlast its datasets.
		t := &records[i]
		kept := t.Files[:0]
		for _, planned := range t.Files {
			if f, ok := files[planned.ID]; ok {
				f.Role = planned.Role
				kept = append(kept, f)
			}
		}
		t.Files = kept
	}
	return records, len(ids), nil
}

// scanTask gives the task's files only their IDs and roles.
func scanTask(rows *sql.Rows) (t model.TaskRecord, err error) {
	var inputs, columns string
	var finished int64
	if err := rows.Scan((*int64)(&t.Job), &t.Number, &t.Position, &t.Epoch, &t.Key, &inputs, &columns,
		(*string)(&t.State), &t.Cause, &t.Tries, &finished); err != nil {
		return t, err
	}
	t.Finished = fromMillis(finished)
	for _, in := range parseInputs(inputs) {
		t.Files = append(t.Files, model.File{ID: in.File, Role: in.Role})
	}
	if columns != "" {
		err = json.Unmarshal([]byte(columns), &t.Columns)
	}
	return t, err
}

package store

import (
	"context"
	"database/sql"
	"errors"
	"math"

	"github.com/sluice/sluice/model"
)

// Results is the part of the journal that says what one job's done tasks have made, and with what.
type Results struct {
	store *Store
	job   int64
}

// Results returns the record of a job's results.
func (s *Store) Results(job model.JobID) Results { return Results{store: s, job: int64(job)} }

// isDone selects, as t, the job's done tasks of any pass, bar those whose place a later task has taken.
const isDone = ` t.job = ?1 AND t.state = 'done' AND t.identity IS NOT NULL `

// A DoneSummary sums up a job's done tasks.
type DoneSummary struct {
	Tasks int64
	// Unrecorded counts those of which nothing is known but that they succeeded.
	Unrecorded int64
	// Kept counts those whose standard output is in the journal, and KeptBytes is its size.
	Kept      int64
	KeptBytes model.Bytes
	// LastPosition is where the job's plan ends. A new pass gives out higher positions.
	LastPosition int64
}

// Summary sums up the job's done tasks.
func (r Results) Summary(ctx context.Context) (DoneSummary, error) {
	rows, err := collect(ctx, r.store, func(rows *sql.Rows, s *DoneSummary) error {
		return rows.Scan(&s.Tasks, &s.Unrecorded, &s.Kept, (*int64)(&s.KeptBytes), &s.LastPosition)
	}, `SELECT done.*, kept.*, coalesce((SELECT end FROM plans WHERE job = ?1), 0) FROM
		(SELECT count(*), count(*) FILTER (WHERE started = 0) FROM tasks t NOT INDEXED WHERE`+isDone+`) done,
		(SELECT count(*), coalesce(sum(t.printed), 0) FROM tasks t INDEXED BY tasks_that_printed`+withDetails+`
			WHERE`+isDone+`AND t.printed > 0 AND length(d.stdout) > 0) kept`, r.job)
	if err != nil {
		return DoneSummary{}, err
	}
	return rows[0], nil
}

// NotKept returns the numbers of the done tasks that have printed something which is not in the journal.
func (r Results) NotKept(ctx context.Context) ([]int64, error) {
	return collect(ctx, r.store, scanOne[int64],
		`SELECT t.number FROM tasks t INDEXED BY tasks_that_printed`+withDetails+`
		WHERE`+isDone+`AND t.printed > 0 AND coalesce(length(d.stdout), 0) = 0`, r.job)
}

// TaskOutputs is what a done task is recorded to have written.
type TaskOutputs struct {
	Number  int64
	Outputs []model.OutputFile
}

// Outputs pages through the done tasks by number.
func (r Results) Outputs(ctx context.Context, afterNumber int64, limit int) ([]TaskOutputs, error) {
	return collect(ctx, r.store, func(rows *sql.Rows, t *TaskOutputs) error {
		var files string
		if err := rows.Scan(&t.Number, &files); err != nil {
			return err
		}
		var e model.Execution
		err := parseFiles(files, &e)
		t.Outputs = e.Outputs
		return err
	}, `SELECT t.number, coalesce(d.files, '') FROM tasks t`+withDetails+`
		WHERE`+isDone+`AND t.number > ?2 ORDER BY t.number LIMIT ?3`, r.job, afterNumber, limit)
}

// DoneTasks returns the done tasks whose numbers are from first to last, without their executions.
func (r Results) DoneTasks(ctx context.Context, first, last int64) ([]model.TaskRecord, error) {
	records, _, err := r.store.someTasks(ctx, math.MaxInt, `t WHERE`+isDone+`AND number BETWEEN ?2 AND ?3`, r.job, first, last)
	return records, err
}

// Redo makes done tasks pending again.
func (r Results) Redo(ctx context.Context, numbers []int64) error {
	if len(numbers) == 0 {
		return nil
	}
	return r.store.write(ctx, func(tx *sql.Tx) error {
		var counted int64
		for _, number := range numbers {
			var inPlan bool
			err := tx.QueryRow(`UPDATE tasks SET state = 'pending', finished = 0
				WHERE job = ?1 AND number = ?2 AND state = 'done' RETURNING position > `+planStart, r.job, number).Scan(&inPlan)
			if err != nil && !errors.Is(err, sql.ErrNoRows) {
				return err
			}
			if inPlan {
				counted++
			}
		}
		_, err := tx.Exec(`UPDATE jobs SET done = done - ? WHERE id = ?`, counted, r.job)
		return err
	})
}

// A PrintedTask is a task that has ended, and has printed something.
type PrintedTask struct {
	Number, Position int64
	// Stdout is what it printed, if it is done and that was kept.
	Stdout []byte
}

// Printed pages through the tasks that have printed something, by position. If pendingAfter
// is not negative, it stops short of the first pending task that is beyond that position.
func (r Results) Printed(ctx context.Context, afterPosition, pendingAfter int64, limit int) ([]PrintedTask, error) {
	if pendingAfter < 0 {
		pendingAfter = math.MaxInt64
	}
	return collect(ctx, r.store, func(rows *sql.Rows, t *PrintedTask) error {
		return rows.Scan(&t.Number, &t.Position, &t.Stdout)
	}, `SELECT t.number, t.position, iif(t.state = 'done', d.stdout, NULL)
		FROM tasks t INDEXED BY tasks_that_printed`+withDetails+`
		WHERE t.job = ?1 AND t.printed > 0 AND t.state != 'pending' AND t.position > ?2
			AND t.position < coalesce((`+firstPending+`), ?5)
		ORDER BY t.position LIMIT ?4`, r.job, afterPosition, pendingAfter, limit, int64(math.MaxInt64))
}

const firstPending = `SELECT position FROM tasks INDEXED BY tasks_pending
	WHERE job = ?1 AND state = 'pending' AND position > ?3 ORDER BY position LIMIT 1`

// AnyPending says whether a task beyond a position has yet to end.
func (r Results) AnyPending(ctx context.Context, afterPosition int64) (bool, error) {
	found, err := collect(ctx, r.store, scanOne[int64],
		firstPending, r.job, nil, afterPosition)
	return len(found) > 0, err
}

// Dependencies returns what the job's tasks have been run with, by kind and name.
func (r Results) Dependencies(ctx context.Context) ([]model.Dependency, error) {
	return collect(ctx, r.store, func(rows *sql.Rows, d *model.Dependency) error {
		return rows.Scan((*string)(&d.Kind), &d.Name, &d.Location, &d.Version)
	}, `SELECT kind, name, location, version FROM dependencies WHERE job = ? ORDER BY kind, name`, r.job)
}

// SaveDependencies adds dependencies, or replaces those with their kinds and names.
func (r Results) SaveDependencies(ctx context.Context, dependencies []model.Dependency) error {
	return r.store.write(ctx, func(tx *sql.Tx) error {
		return insertAll(tx, `REPLACE INTO dependencies VALUES ?...`, dependencies, func(args []any, d model.Dependency) []any {
			return append(args, r.job, string(d.Kind), d.Name, d.Location, d.Version)
		})
	})
}

// ForgetDependencies is for a job that has no results left.
func (r Results) ForgetDependencies(ctx context.Context) error {
	return r.store.exec(ctx, `DELETE FROM dependencies WHERE job = ?`, r.job)
}

// Tags returns what the listings of some files have given as their tags, such as an ETag.
func (r Results) Tags(ctx context.Context, files []model.File) (map[model.FileID]string, error) {
	ids := make([]model.FileID, len(files))
	for i, f := range files {
		ids[i] = f.ID
	}
	tags := map[model.FileID]string{}
	_, err := collectAll(ctx, r.store, func(rows *sql.Rows, id *model.FileID) error {
		var tag string
		err := rows.Scan((*int64)(id), &tag)
		tags[*id] = tag
		return err
	}, `SELECT id, tag FROM files WHERE id IN (?...)`, ids)
	return tags, err
}

// A StdoutFile is a file that holds all that a job's done tasks have printed. The zero value is none.
type StdoutFile struct {
	Inode uint64
	// MinSize is the least that the file can hold without having been emptied since.
	MinSize int64
	// Checksum, unless it is zero, is that of the bytes just before MinSize.
	Checksum uint32
}

// StdoutFile returns what SaveStdoutFile has last saved.
func (r Results) StdoutFile(ctx context.Context) (StdoutFile, error) {
	files, err := collect(ctx, r.store, func(rows *sql.Rows, f *StdoutFile) error {
		var inode int64
		err := rows.Scan(&inode, &f.MinSize, &f.Checksum)
		f.Inode = uint64(inode)
		return err
	}, `SELECT inode, min_size, checksum FROM stdout_files WHERE job = ?`, r.job)
	if len(files) == 0 {
		return StdoutFile{}, err
	}
	return files[0], nil
}

// SaveStdoutFile records which file holds what the job has printed.
func (r Results) SaveStdoutFile(ctx context.Context, f StdoutFile) error {
	return r.store.exec(ctx, `REPLACE INTO stdout_files VALUES (?, ?, ?, ?)`, r.job, int64(f.Inode), f.MinSize, f.Checksum)
}

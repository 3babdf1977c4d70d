package store

import (
	"context"
	"database/sql"
	"time"
)

// RemoveLogsBefore deletes the logs of the tasks that ended before a time. It
// takes a stretch of rows at a time, so that running jobs can commit in between.
func (s *Store) RemoveLogsBefore(ctx context.Context, t time.Time) error {
	for after := int64(0); ; {
		old, err := collect(ctx, s, func(rows *sql.Rows, id *int64) error { return rows.Scan(id) },
			`SELECT logs.rowid FROM logs CROSS JOIN tasks USING (job, number)
			WHERE logs.rowid > ? AND finished BETWEEN 1 AND ? ORDER BY logs.rowid LIMIT 500`, after, millis(t))
		if err != nil || len(old) == 0 {
			return err
		}
		after = old[len(old)-1]
		if err := s.exec(ctx, `DELETE FROM logs WHERE rowid BETWEEN ? AND ? AND
			(SELECT finished FROM tasks WHERE job = logs.job AND number = logs.number) BETWEEN 1 AND ?`, old[0], after, millis(t)); err != nil {
			return err
		}
	}
}

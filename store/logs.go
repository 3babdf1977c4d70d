package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/sluice/sluice/model"
)

// MaxLogs is how many logs TrimLogs leaves a job, of its successes and of its failures each.
const MaxLogs = 5000

// A TaskLog is the end of the output of a task's last attempt.
type TaskLog struct {
	Task    model.TaskID
	Failed  bool
	Command string
	Output  []byte
}

// TaskLog returns a task's log, which is empty if none has been kept.
func (s *Store) TaskLog(ctx context.Context, id model.TaskID) (TaskLog, error) {
	logs, err := collect(ctx, s, func(rows *sql.Rows, l *TaskLog) error {
		l.Task = id
		return rows.Scan(&l.Failed, &l.Command, &l.Output)
	}, `SELECT failed, command, output FROM logs WHERE job = ? AND number = ?`, id.Job, id.Number)
	if len(logs) == 0 {
		return TaskLog{Task: id}, err
	}
	return logs[0], nil
}

// TrimLogs deletes a job's oldest logs beyond MaxLogs.
func (s *Store) TrimLogs(ctx context.Context, id model.JobID) error {
	return s.write(ctx, forEach([]bool{false, true}, `DELETE FROM logs WHERE rowid IN (
		SELECT rowid FROM logs WHERE job = ? AND failed = ? ORDER BY written DESC LIMIT -1 OFFSET ?)`,
		func(failed bool) []any { return []any{id, failed, MaxLogs} }))
}

// ExpireLogs deletes every log that was written before a time.
func (s *Store) ExpireLogs(ctx context.Context, before time.Time) error {
	return s.exec(ctx, `DELETE FROM logs WHERE written < ?`, millis(before))
}

package store

import (
	"cmp"
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
)

// endTasks marks pending tasks as done or failed, with the record of how each ran.
func endTasks(tx *sql.Tx, ends []TaskEnd, now int64) error {
	added := map[model.JobID]model.TaskCounts{}
	var detailed []*TaskEnd
	for i := range ends {
		end := &ends[i]
		err := endTask(tx, end, now)
		if errors.Is(err, sql.ErrNoRows) {
			continue // it has ended already, or its job has been removed
		}
		if err != nil {
			return err
		}
		if e := end.Execution; e != nil && len(e.Inputs)+len(e.Outputs)+len(e.Stdout) > 0 {
			detailed = append(detailed, end)
		}
		switch {
		case end.Counted && end.Cause == "":
			added[end.Job] = added[end.Job].Plus(model.TaskCounts{Done: 1})
		case end.Counted:
			added[end.Job] = added[end.Job].Plus(model.TaskCounts{Failed: 1})
		}
	}
	for id, c := range added {
		_, err := tx.Exec(`UPDATE jobs SET done = done + ?1, failed = failed + ?2,
			failing_since = iif(failed = 0 AND ?2 > 0, ?3, failing_since) WHERE id = ?4`, c.Done, c.Failed, now, id)
		if err != nil {
			return err
		}
		if err := countEnds(tx, id, c); err != nil {
			return err
		}
	}
	return insertAll(tx, `REPLACE INTO task_details VALUES ?...`, detailed, func(args []any, end *TaskEnd) []any {
		e := end.Execution
		stdout := e.Stdout
		if stdout == nil {
			stdout = []byte{} // nil would be NULL
		}
		return append(args, int64(end.Job), end.Number, millis(e.Started), formatFiles(e), stdout)
	})
}

// endTask sets end.Counted. An attempt from before a restart may end before the
// new plan has reached its task, and the plan then counts the task itself.
func endTask(tx *sql.Tx, end *TaskEnd, now int64) error {
	state := model.TaskDone
	if end.Cause != "" {
		state = model.TaskFailed
	}
	var e model.Execution
	if end.Execution != nil {
		e = *end.Execution
	}
	status := e.ExitCode
	if e.Signal != 0 {
		status = -e.Signal
	}
	end.Counted = false
	return tx.QueryRow(`UPDATE tasks SET state = ?3, cause = ?4, tries = ?5, finished = ?6,
			started = ?7, duration = ?8, host = ?9, exit_status = ?10, peak_memory = ?11, printed = ?12, cause_group = ?13
		WHERE job = ?1 AND number = ?2 AND state = 'pending' RETURNING position > `+planStart,
		int64(end.Job), end.Number, string(state), end.Cause, int64(end.Tries), now,
		millis(e.Started), int64(e.Seconds*1e6), e.Host, int64(status), int64(e.PeakMemory), int64(e.Printed),
		cmp.Or(end.CauseGroup, end.Cause),
	).Scan(&end.Counted)
}

// withDetails joins a task, as t, to its details, as d, unless they are from an earlier execution.
const withDetails = ` LEFT JOIN task_details d ON d.job = t.job AND d.number = t.number AND d.started = t.started `

// addExecutions gives those of one job's tasks that have ended the record of how they ran.
func (s *Store) addExecutions(ctx context.Context, records []model.TaskRecord) error {
	ended := map[int64]*model.TaskRecord{}
	var numbers []int64
	for i, r := range records {
		if !r.Finished.IsZero() {
			ended[r.Number] = &records[i]
			numbers = append(numbers, r.Number)
		}
	}
	if len(numbers) == 0 {
		return nil
	}
	scan := func(rows *sql.Rows, e *model.Execution) error {
		var number, started, duration int64
		var files string
		err := rows.Scan(&number, &started, &duration, &e.Host, &e.ExitCode,
			(*int64)(&e.PeakMemory), (*int64)(&e.Printed), &files)
		if err != nil {
			return err
		}
		e.Started = fromMillis(started)
		e.Seconds = float64(duration) / 1e6
		if e.ExitCode < 0 {
			e.Signal, e.ExitCode = -e.ExitCode, -1
		}
		err = parseFiles(files, e)
		ended[number].Execution = new(*e)
		return err
	}
	_, err := collectAll(ctx, s, scan, `SELECT t.number, t.started, duration, host, exit_status, peak_memory, printed,
			coalesce(files, '')
		FROM tasks t`+withDetails+`WHERE t.job = ? AND t.started > 0 AND t.number IN (?...)`, numbers, records[0].Job)
	return err
}

// Files are stored as lines of text, because JSON would change a name that is not UTF-8.
const (
	inputLine  = "in %d %q\n"
	outputLine = "out %d %d %d %q\n"
)

func formatFiles(e *model.Execution) string {
	var text strings.Builder
	for _, in := range e.Inputs {
		fmt.Fprintf(&text, inputLine, int64(in.Size), string(in.Digest))
	}
	for _, out := range e.Outputs {
		var modified int64
		if !out.Modified.IsZero() {
			modified = out.Modified.UnixNano()
		}
		fmt.Fprintf(&text, outputLine, int64(out.Size), modified, out.Fingerprint, out.Path)
	}
	return text.String()
}

func parseFiles(text string, e *model.Execution) error {
	for line := range strings.Lines(text) {
		if strings.HasPrefix(line, "in ") {
			var in model.StagedInput
			if _, err := fmt.Sscanf(line, inputLine, (*int64)(&in.Size), (*string)(&in.Digest)); err != nil {
				return fmt.Errorf("read the record of an input, %q: %w", line, err)
			}
			e.Inputs = append(e.Inputs, in)
			continue
		}
		var out model.OutputFile
		var modified int64
		if _, err := fmt.Sscanf(line, outputLine, (*int64)(&out.Size), &modified, &out.Fingerprint, &out.Path); err != nil {
			return fmt.Errorf("read the record of an output, %q: %w", line, err)
		}
		if modified != 0 {
			out.Modified = time.Unix(0, modified)
		}
		e.Outputs = append(e.Outputs, out)
	}
	return nil
}

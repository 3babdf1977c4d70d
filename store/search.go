package store

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
)

// This file has the reads that finding tasks is built from. They return many numbers as one
// text, because the driver's cost for each row would be most of the time of a large search.

// A PlanExtent says which tasks are in a job's current plan.
type PlanExtent struct {
	Job model.JobID
	// Start, End and Numbers are as in Plan.
	Start, End, Numbers int64
	// Tasks leaves out those of later epochs, which have no rows yet.
	Tasks model.TaskCounts
}

// PlanExtent describes a job's current plan, which is empty if the job has none yet.
func (s *Store) PlanExtent(ctx context.Context, job model.JobID) (PlanExtent, error) {
	p := PlanExtent{Job: job}
	_, err := collect(ctx, s, func(rows *sql.Rows, _ *struct{}) error {
		return rows.Scan(&p.Start, &p.End, &p.Numbers, &p.Tasks.Total, &p.Tasks.Done, &p.Tasks.Failed)
	}, `SELECT start, end, numbers, total - projected, done, failed FROM plans JOIN jobs ON id = job WHERE job = ?`, job)
	return p, err
}

// contains is the condition that a row of tasks is in the plan. For a job's first plan
// it names no column but the job, so that an index alone can answer a query.
func (p PlanExtent) contains() string {
	if p.Start == 0 {
		return fmt.Sprintf(`job = %d`, p.Job)
	}
	return fmt.Sprintf(`job = %d AND +tasks.position > %d`, p.Job, p.Start)
}

// numbers runs a query for the numbers of some tasks, and returns them in order.
func (s *Store) numbers(ctx context.Context, from string, args ...any) ([]int64, error) {
	text, err := queryOne[string](ctx, s, `SELECT coalesce(group_concat(number), '') FROM (SELECT number FROM `+from+`)`, args...)
	if err != nil || text == "" {
		return nil, err
	}
	numbers := make([]int64, 0, strings.Count(text, ",")+1)
	for field := range strings.SplitSeq(text, ",") {
		number, _ := strconv.ParseInt(field, 10, 64) // SQLite has written it from an integer.
		numbers = append(numbers, number)
	}
	slices.Sort(numbers)
	return numbers, nil
}

// A NumberRange is up to Limit of the tasks whose numbers are after After, without the first Offset of them.
type NumberRange struct{ After, Offset, Limit int64 }

// NumbersInState returns the numbers of a range of the tasks in one state. The empty state selects every task.
func (s *Store) NumbersInState(ctx context.Context, p PlanExtent, state model.TaskState, r NumberRange) ([]int64, error) {
	const inRange = ` AND number > ? ORDER BY number LIMIT ? OFFSET ?`
	if state == "" {
		return s.numbers(ctx, `tasks WHERE `+p.contains()+inRange, r.After, r.Limit, r.Offset)
	}
	return s.numbers(ctx, `tasks INDEXED BY tasks_by_state WHERE state = ? AND `+p.contains()+inRange, state, r.After, r.Limit, r.Offset)
}

const failedTasks = `tasks INDEXED BY tasks_by_cause WHERE state = 'failed' AND `

// NumbersInGroup returns the numbers of the failed tasks of one group.
func (s *Store) NumbersInGroup(ctx context.Context, p PlanExtent, cause string) ([]int64, error) {
	return s.numbers(ctx, failedTasks+p.contains()+` AND cause_group = ?`, cause)
}

// NumbersFailedWith returns the numbers of the failed tasks whose group's cause holds a text that is in lower case.
func (s *Store) NumbersFailedWith(ctx context.Context, p PlanExtent, text string) ([]int64, error) {
	// Groups are few, so each is compared once, and not for each of its tasks.
	return s.numbers(ctx, failedTasks+p.contains()+` AND cause_group IN (
		WITH causes AS MATERIALIZED (SELECT DISTINCT cause_group FROM `+failedTasks+`job = ?)
		SELECT cause_group FROM causes WHERE instr(lower(cause_group), ?))`, p.Job, text)
}

// FailureGroups returns the largest groups of a job's failed tasks, the largest first.
func (s *Store) FailureGroups(ctx context.Context, job model.JobID, limit int) ([]model.FailureGroup, error) {
	return collect(ctx, s, func(rows *sql.Rows, g *model.FailureGroup) error {
		return rows.Scan(&g.Cause, &g.Tasks, &g.First, &g.Retryable)
	}, `SELECT cause_group, count(*), min(number), max(finished) > 0 FROM `+failedTasks+`job = ?1 AND position > `+planStart+`
		GROUP BY cause_group ORDER BY 2 DESC, 3 LIMIT ?2`, job, limit)
}

// TaskNames has a line for each task of the plan with a number in (after, upTo], in no order. A line has the
// task's number, a tab, and then its files' paths and its key, with tabs between them.
func (s *Store) TaskNames(ctx context.Context, p PlanExtent, after, upTo int64) (string, error) {
	// Casting an input gives the ID that it begins with. Most tasks have one file, and are spared the splitting.
	const paths = `iif(instr(inputs, ' ') = 0,
		(SELECT path FROM files WHERE id = CAST(inputs AS INTEGER)),
		(SELECT group_concat(files.path, char(9)) FROM json_each('["' || replace(inputs, ' ', '","') || '"]') AS input
			JOIN files ON files.id = CAST(input.value AS INTEGER)))`
	return queryOne[string](ctx, s, `SELECT coalesce(group_concat(
			number || char(9) || replace(coalesce(`+paths+`, '') || char(9) || key, char(10), ' '), char(10)), '')
		FROM tasks WHERE `+p.contains()+` AND number > ? AND number <= ?`, after, upTo)
}

// TasksByNumber returns those of the plan's tasks that have the numbers, in order.
func (s *Store) TasksByNumber(ctx context.Context, p PlanExtent, numbers []int64) ([]model.TaskRecord, error) {
	list := strings.ReplaceAll(fmt.Sprint(numbers), " ", ",")
	return s.tasks(ctx, `WHERE `+p.contains()+` AND number IN (SELECT value FROM json_each(?)) ORDER BY number`, list)
}

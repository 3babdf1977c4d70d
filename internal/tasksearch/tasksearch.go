// Package tasksearch finds a job's tasks by file name, state and cause.
//
// The journal has no index of names, since one would slow the planning of every
// job. A job's names are read into memory when it is first searched, and are
// dropped when nobody has searched for a while.
package tasksearch

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A Query selects the tasks that meet all of its conditions.
type Query struct {
	// State may also be model.TaskRunning.
	State model.TaskState
	// Cause is that of a model.FailureGroup.
	Cause string
	// Search is part of a file's path, of a key or of a group's cause, in upper or lower case. "#12" is the task with that number.
	Search string
	store.NumberRange
}

// A Result is one range of the tasks that a query selects.
type Result struct {
	Tasks []model.TaskRecord
	// Total counts all of them, whatever the range.
	Total int64
}

// A Finder searches one journal. It is safe for concurrent use.
type Finder struct {
	journal *store.Store
	names   *nameCache
}

// New returns a Finder, which the caller must Close.
func New(journal *store.Store) *Finder {
	return &Finder{journal: journal, names: newNameCache(journal)}
}

// Close frees the Finder's memory.
func (f *Finder) Close() { f.names.clear() }

// Find searches a job's current plan. Running has the numbers of its running tasks, in order.
func (f *Finder) Find(ctx context.Context, job model.JobID, q Query, running []int64) (result Result, err error) {
	plan, err := f.journal.PlanExtent(ctx, job)
	if err != nil {
		return result, err
	}
	q.Search = strings.ToLower(strings.TrimSpace(q.Search))
	var numbers []int64
	if q.Search == "" && q.Cause == "" && q.State != model.TaskRunning {
		result.Total = plan.Tasks.InState(q.State)
		numbers, err = f.journal.NumbersInState(ctx, plan, q.State, q.NumberRange)
	} else {
		numbers, err = f.matches(ctx, plan, q, running)
		result.Total = int64(len(numbers))
		numbers = cut(numbers, q.NumberRange)
	}
	if err != nil {
		return result, err
	}
	result.Tasks, err = f.journal.TasksByNumber(ctx, plan, numbers)
	return result, err
}

// matches returns the numbers of all the tasks that a query selects, in order.
func (f *Finder) matches(ctx context.Context, plan store.PlanExtent, q Query, running []int64) ([]int64, error) {
	var sets [][]int64
	if q.Search != "" {
		found, err := f.search(ctx, plan, q.Search)
		if err != nil {
			return nil, err
		}
		sets = append(sets, found)
	}
	if q.Cause != "" {
		found, err := f.journal.NumbersInGroup(ctx, plan, q.Cause)
		if err != nil {
			return nil, err
		}
		sets = append(sets, found)
	}
	switch {
	case q.State == model.TaskRunning:
		sets = append(sets, running)
	case q.State != "" && len(sets[0]) > 0:
		// Only the stretch of numbers that the other conditions leave is read.
		first, last := sets[0][0], sets[0][len(sets[0])-1]
		found, err := f.journal.NumbersInState(ctx, plan, q.State, store.NumberRange{After: first - 1, Limit: last - first + 1})
		if err != nil {
			return nil, err
		}
		sets = append(sets, found)
	}
	all := sets[0]
	for _, set := range sets[1:] {
		all = intersect(all, set)
	}
	return all, nil
}

func (f *Finder) search(ctx context.Context, plan store.PlanExtent, text string) ([]int64, error) {
	if digits, isNumber := strings.CutPrefix(text, "#"); isNumber {
		if number, err := strconv.ParseInt(digits, 10, 64); err == nil {
			found, err := f.journal.NumbersInState(ctx, plan, "", store.NumberRange{After: number - 1, Limit: 1})
			return intersect(found, []int64{number}), err
		}
	}
	named, err := f.names.find(ctx, plan, text)
	if err != nil {
		return nil, err
	}
	failed, err := f.journal.NumbersFailedWith(ctx, plan, text)
	all := slices.Concat(named, failed)
	slices.Sort(all)
	return slices.Compact(all), err
}

// intersect returns the numbers that two ordered lists share.
func intersect(a, b []int64) (both []int64) {
	for len(a) > 0 && len(b) > 0 {
		switch {
		case a[0] < b[0]:
			a = a[1:]
		case b[0] < a[0]:
			b = b[1:]
		default:
			both = append(both, a[0])
			a, b = a[1:], b[1:]
		}
	}
	return both
}

func cut(numbers []int64, r store.NumberRange) []int64 {
	first, _ := slices.BinarySearch(numbers, r.After+1)
	numbers = numbers[first:]
	numbers = numbers[min(r.Offset, int64(len(numbers))):]
	return numbers[:min(r.Limit, int64(len(numbers)))]
}

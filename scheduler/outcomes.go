package scheduler

import (
	"cmp"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/internal/demand"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/store"
)

const (
	// A task fails once its inputs have been found changed this many times in a row.
	maxInputChanges = 10
	// Committing a task that is shorter than shortAttempt costs nearly as much as running it.
	// Such commits are put off a little, so long as plentyStaged other tasks are ready to run.
	shortAttempt, plentyStaged = 5 * time.Millisecond, 100
)

// outcomes follows a run's tasks from the end of an attempt until the journal has their results. It belongs to the loop.
type outcomes struct {
	run *jobRun

	// These are by task.
	executions   map[int64]*model.Execution // that of its last attempt, until the task is committed
	failures     map[int64]Failure          // its last failed attempt, likewise
	inputChanges map[int64]int              // how often in a row its inputs were found changed

	// uncommittedFailures counts the tasks that have failed, and that the journal still has as pending.
	uncommittedFailures int
	lastFailure         Failure
	lastWasShort        bool // the last attempt took less than shortAttempt
	logsSaved           int
}

func newOutcomes(r *jobRun) *outcomes {
	return &outcomes{run: r, executions: map[int64]*model.Execution{}, failures: map[int64]Failure{}, inputChanges: map[int64]int{}}
}

// report tells the policy how an attempt has gone.
func (o *outcomes) report(a *attempt, end *attemptEnd) {
	r := o.run
	id, now := a.Task.TaskID, time.Now()
	notBefore, free := r.diskWait.retryWithoutPenalty(id.Number, end, now)
	switch {
	case free:
		r.site.policy.Returned(id, notBefore)
	case end.Result == executor.Succeeded:
		o.measure(a, now)
		wanted := len(end.Log) > 0 && (r.site.config.KeepAllLogs || r.Remote())
		replacesFailure := a.Task.Tries > 0 || a.isRetry
		if wanted || replacesFailure {
			o.saveLog(store.TaskLog{Task: id, Command: end.Command, Output: end.Log})
		}
		r.site.policy.Finished(id, "", now)
	case end.Result == executor.Failed:
		o.measure(a, now)
		o.lastFailure = Failure{Cause: cmp.Or(end.Cause, "it failed"), Command: end.Command, Log: end.Log}
		o.failures[id.Number] = o.lastFailure
		o.saveLog(store.TaskLog{Task: id, Failed: true, Command: end.Command, Output: end.Log})
		r.site.policy.Finished(id, o.lastFailure.Cause, now)
	default:
		r.site.policy.Returned(id, time.Time{})
	}
}

// noteChangedInputs has the copies fetched again, and says how often in a row that has happened to the task.
func (o *outcomes) noteChangedInputs(task int64, files []model.FileID) (times int) {
	if len(files) == 0 {
		delete(o.inputChanges, task)
		return 0
	}
	for _, file := range files {
		o.run.site.policy.Spoiled(file)
	}
	o.inputChanges[task]++
	return o.inputChanges[task]
}

// measure records what an attempt that has ended consumed.
func (o *outcomes) measure(a *attempt, now time.Time) {
	r := o.run
	busy := a.vacated.Sub(a.began)
	r.Totals.Busy += busy
	o.lastWasShort = busy < shortAttempt
	if r.traits.Unstaged {
		for i := range a.Task.Files {
			r.Totals.Consumed += max(0, o.executions[a.Task.Number].Input(a.Task, i).Size)
		}
		return
	}
	for _, d := range r.datasets {
		sample := demand.Sample{Busy: busy, Bytes: a.consumed(d)}
		for _, in := range a.inputs {
			if in.dataset == d {
				sample.Files++
				sample.Stock += r.site.policy.Footprint(in.size)
				if in.window == nil {
					sample.Bytes += in.size
				}
			}
		}
		r.Totals.Consumed += sample.Bytes
		if a.Resumed {
			continue // most of its time passed unseen
		}
		if first := d.users[r.ID].meter.Add(now, sample); first {
			signal(r.site.demand.steerNow)
		}
	}
}

func (o *outcomes) saveLog(log store.TaskLog) {
	o.logsSaved++
	trim := o.logsSaved%(store.MaxLogs/10) == 0
	o.run.site.committer.saveLog(log, trim)
}

// commit sends a task's end to the journal.
func (o *outcomes) commit(d policy.Decision) {
	r := o.run
	lazy := o.lastWasShort && !r.traits.Durable && r.site.policy.ViewJob(r.ID).Ready >= plentyStaged
	end := store.TaskEnd{TaskID: d.Task.TaskID, Cause: d.Cause, Tries: d.Tries, Execution: o.executions[d.Task.Number]}
	if d.Cause != "" {
		end.CauseGroup = o.causeGroup(d.Task, d.Cause)
		o.uncommittedFailures++
	}
	delete(o.executions, end.Number)
	delete(o.failures, end.Number)
	if r.supplier != nil {
		o.commitSupplied(d)
		return
	}
	r.site.committer.endTask(d.Task, end, lazy, r.job)
	if d.Cause != "" && d.Cause != o.lastFailure.Cause { // the task has failed without being run
		o.lastFailure = Failure{Cause: d.Cause}
	}
}

// causeGroup goes by the log of the task's last attempt too, unless the task has failed for something that came after.
func (o *outcomes) causeGroup(task *model.Task, cause string) string {
	var log []byte
	if last := o.failures[task.Number]; last.Cause == cause {
		log = last.Log
	}
	return model.CauseGroup(cause, log, task.Files)
}

// committed lets the files of a task go, now that the journal has its end.
func (o *outcomes) committed(task *model.Task, end store.TaskEnd) {
	r := o.run
	r.site.policy.Committed(end.TaskID)
	r.loader.taskEnded(task)
	kind, count := TaskDone, model.TaskCounts{Done: 1}
	if end.Cause != "" {
		kind, count = TaskFailed, model.TaskCounts{Failed: 1}
		o.uncommittedFailures--
	}
	if end.Counted {
		if end.Cause != "" && r.Tasks.Failed == 0 {
			r.FailingSince = time.Now()
		}
		r.Tasks = r.Tasks.Plus(count)
	}
	r.site.announce(Event{Kind: kind, Owner: r.Owner, Name: r.Name, Task: task, Cause: end.Cause})
}

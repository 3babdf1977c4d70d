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

// attemptEnded takes the report of an attempt's goroutine.
func (r *jobRun) attemptEnded(a *attempt, end attemptEnd) {
	a.vacate()
	a.setQueued("")
	if end.written > 0 {
		a.wrote(end.written)
	}
	delete(r.attempts, a.Task.Number)
	if end.detached {
		return // to the policy it is still running, so its files stay
	}
	if r.traits.Durable {
		r.site.committer.endAttempt(a.Token)
	}
	r.Totals.Kept += int64(end.kept)
	if end.Execution != nil {
		r.executions[a.Task.Number] = end.Execution
	}
	if r.noteChangedInputs(a.Task.Number, end.changedInputs) > maxInputChanges {
		end.Result = executor.Failed
		end.Cause = "its input keeps being changed or removed: see what else writes to " + r.site.area.Dir()
	}
	r.reportResult(a, &end)
	if end.written > 0 && !a.isStreamed && !model.NeedFolder(a.Task.Files) {
		r.site.policy.LeftBeside(a.Task.Files[0].ID, end.beside)
	}
}

// reportResult tells the policy how an attempt has gone.
func (r *jobRun) reportResult(a *attempt, end *attemptEnd) {
	id, now := a.Task.TaskID, time.Now()
	notBefore, free := r.retryWithoutPenalty(id.Number, end, now)
	switch {
	case free:
		r.site.policy.Returned(id, notBefore)
	case end.Result == executor.Succeeded:
		r.measure(a, now)
		wanted := len(end.Log) > 0 && (r.site.config.KeepAllLogs || r.Remote())
		replacesFailure := a.Task.Tries > 0 || a.isRetry
		if wanted || replacesFailure {
			r.saveLog(store.TaskLog{Task: id, Command: end.Command, Output: end.Log})
		}
		r.site.policy.Finished(id, "", now)
	case end.Result == executor.Failed:
		r.measure(a, now)
		r.lastFailure = Failure{Cause: cmp.Or(end.Cause, "it failed"), Command: end.Command, Log: end.Log}
		r.failures[id.Number] = r.lastFailure
		r.saveLog(store.TaskLog{Task: id, Failed: true, Command: end.Command, Output: end.Log})
		r.site.policy.Finished(id, r.lastFailure.Cause, now)
	default:
		r.site.policy.Returned(id, time.Time{})
	}
}

// noteChangedInputs has the copies fetched again, and says how often in a row that has happened to the task.
func (r *jobRun) noteChangedInputs(task int64, files []model.FileID) (times int) {
	if len(files) == 0 {
		delete(r.inputChanges, task)
		return 0
	}
	for _, file := range files {
		r.site.policy.Spoiled(file)
	}
	r.inputChanges[task]++
	return r.inputChanges[task]
}

// measure records what an attempt that has ended consumed.
func (r *jobRun) measure(a *attempt, now time.Time) {
	busy := a.vacated.Sub(a.began)
	r.Totals.Busy += busy
	r.lastWasShort = busy < shortAttempt
	if r.traits.Unstaged {
		for i := range a.Task.Files {
			r.Totals.Consumed += max(0, r.executions[a.Task.Number].Input(a.Task, i).Size)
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

func (r *jobRun) saveLog(log store.TaskLog) {
	r.logsSaved++
	trim := r.logsSaved%(store.MaxLogs/10) == 0
	r.site.committer.saveLog(log, trim)
}

// commit sends a task's end to the journal.
func (r *jobRun) commit(d policy.Decision) {
	lazy := r.lastWasShort && !r.traits.Durable && r.site.policy.ViewJob(r.ID).Ready >= plentyStaged
	end := store.TaskEnd{TaskID: d.Task.TaskID, Cause: d.Cause, Tries: d.Tries, Execution: r.executions[d.Task.Number]}
	if d.Cause != "" {
		end.CauseGroup = r.causeGroup(d.Task, d.Cause)
		r.uncommittedFailures++
	}
	delete(r.executions, end.Number)
	delete(r.failures, end.Number)
	if r.supplier != nil {
		r.commitSupplied(d)
		return
	}
	r.site.committer.endTask(d.Task, end, lazy, r.job)
	if d.Cause != "" && d.Cause != r.lastFailure.Cause { // the task has failed without being run
		r.lastFailure = Failure{Cause: d.Cause}
	}
}

// causeGroup goes by the log of the task's last attempt too, unless the task has failed for something that came after.
func (r *jobRun) causeGroup(task *model.Task, cause string) string {
	var log []byte
	if last := r.failures[task.Number]; last.Cause == cause {
		log = last.Log
	}
	return model.CauseGroup(cause, log, task.Files)
}

// taskCommitted lets the files of a task go, now that the journal has its end.
func (r *jobRun) taskCommitted(task *model.Task, end store.TaskEnd) {
	r.site.policy.Committed(end.TaskID)
	r.loader.taskEnded(task)
	kind, count := TaskDone, model.TaskCounts{Done: 1}
	if end.Cause != "" {
		kind, count = TaskFailed, model.TaskCounts{Failed: 1}
		r.uncommittedFailures--
	}
	if end.Counted {
		if end.Cause != "" && r.Tasks.Failed == 0 {
			r.FailingSince = time.Now()
		}
		r.Tasks = r.Tasks.Plus(count)
	}
	r.site.announce(Event{Kind: kind, Owner: r.Owner, Name: r.Name, Task: task, Cause: end.Cause})
}

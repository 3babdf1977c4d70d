package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

// This file is what an attempt does on its own goroutine.

// An attemptEnd is what an attempt's goroutine reports to the loop.
type attemptEnd struct {
	executor.Outcome
	detached      bool // it goes on in a batch system
	changedInputs []model.FileID
	noSpace       noSpaceCause

	written model.Bytes // what it had in the staging area when it ended, if that was measured
	beside  model.Bytes // what stays beside its one input, if written is not zero
	kept    int         // outputs that have moved to the kept folder
}

// execute sees the attempt through.
func (a *attempt) execute() (end attemptEnd) {
	if !a.Resumed {
		end.changedInputs = a.findInputs(input.hasChanged)
		if len(end.changedInputs) > 0 || a.ctx.Err() != nil {
			end.Result = executor.Returned
			return end
		}
	}
	end.Outcome = a.runInWorkspace()
	cause := context.Cause(a.ctx)
	if end.Result == executor.Returned && errors.Is(cause, executor.ErrDetach) {
		end.detached = true
		return end
	}
	preempted := end.Result != executor.Succeeded && errors.Is(cause, executor.ErrNoSpace)
	if preempted {
		end.Outcome = executor.Outcome{Result: executor.Returned}
	}
	a.closeWorkspace(&end, preempted)
	if end.Result != executor.Failed {
		return end
	}
	end.changedInputs = a.findInputs(input.hasLostFolder)
	if len(end.changedInputs) > 0 {
		end.Result = executor.Returned // something has removed the staging folder from under it
		return end
	}
	end.noSpace = a.run.diskWait.diagnose(&end.Outcome) // only now, since what it wrote may be what filled the disk
	return end
}

func (in input) hasChanged() bool {
	if in.window != nil {
		return false // the task cannot reach it
	}
	now, _ := in.Look()
	return now != in.stamp || now == ""
}

// hasLostFolder allows for the window of an empty file, which never had a folder.
func (in input) hasLostFolder() bool { return in.window == nil && in.FolderIsGone() }

func (a *attempt) findInputs(matches func(input) bool) (files []model.FileID) {
	for _, in := range a.inputs {
		if matches(in) {
			files = append(files, in.file.ID)
		}
	}
	return files
}

func (a *attempt) runInWorkspace() executor.Outcome {
	spec := a.Attempt
	var err error
	spec.Inputs, err = a.workspace.Open(a.Resumed)
	if errors.Is(err, cleanup.ErrVanished) {
		return executor.Outcome{Result: executor.Returned} // the next attempt finds which input is gone
	}
	if err != nil {
		return executor.Outcome{Result: executor.Failed, Cause: "its files could not be put in one folder: " + err.Error()}
	}
	if !a.run.traits.OnNodes {
		meter := a.run.site.writeMeter
		meter.add(a)
		defer meter.remove(a)
	}
	switch {
	case a.isStreamed && a.run.traits.ReadsStreams:
		spec.Streams = a.streams()
	case a.isStreamed:
		spec.Feed = a.feed
	}
	return a.run.executor.Run(a.ctx, spec)
}

// closeWorkspace measures what the attempt has written, and then keeps or deletes it.
func (a *attempt) closeWorkspace(end *attemptEnd, preempted bool) {
	r := a.run
	// A short attempt of a job that has never written is not measured. If it did write, that shows when its input is deleted.
	succeeded := end.Result == executor.Succeeded
	if !succeeded || r.writes.Load() || a.workspace.UsedScratch() || time.Since(a.began) >= minLookInterval {
		end.written = a.workspace.Measure()
	}
	keep := !preempted && (end.Result != executor.Failed || r.diskWait.canSpare(end))
	var err error
	if end.kept, err = a.workspace.Close(keep); err != nil {
		r.site.config.Log.Warn("could not clear a task's files away", "job", r.Name, "error", err)
	}
	if end.written > 0 {
		end.beside = a.workspace.Beside()
	}
	if end.written > 0 || end.kept > 0 {
		r.writes.Store(true)
	}
}

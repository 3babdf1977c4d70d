package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/executor/pipeline"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

// failuresShown is how many failed tasks a run lists at its end.
const failuresShown = 100

func plural(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

// conclude reports on a run that has stopped, and returns the error that sets its exit code.
func (r *runner) conclude(ctx context.Context, fault error) error {
	status := r.site.Status()
	job := status.Jobs[0]
	// The job's state tells of these below, and an interruption may have come too late to matter.
	if job.State == model.JobDone || errors.Is(fault, sluice.ErrTasksFailed) || errors.Is(fault, sluice.ErrCancelled) {
		fault = nil
	}
	halt, halted := errors.AsType[*scheduler.Halt](fault)
	switch {
	case errors.Is(fault, scheduler.ErrClosed):
		return fault // closing the engine gives the cause
	case fault != nil && !halted && !errors.Is(fault, errInterrupted) && !errors.Is(fault, pipeline.ErrFailed) && job.BusySeconds == 0 && job.Tasks.Failed == 0:
		return model.Mark(model.ErrInvalid, fault) // nothing has run, so the one message says it all
	}
	if err := cmp.Or(r.listFailures(ctx, job), r.writeFailed(ctx)); err != nil {
		return err
	}
	r.summarise(status, job)
	switch {
	case halted:
		return explainHalt(halt)
	case errors.Is(fault, errInterrupted):
		return fmt.Errorf("%w; the same command carries on from here", fault)
	case fault != nil:
		return fault
	case job.State == model.JobCancelled:
		return errors.New("the job was cancelled; the same command carries on from here")
	case job.State != model.JobDone:
		return fmt.Errorf("%s; the same command tries them again", job.Reason)
	}
	return nil
}

func (r *runner) listFailures(ctx context.Context, job model.JobStatus) error {
	if job.Tasks.Failed == 0 {
		return nil
	}
	var failed []model.TaskRecord
	for task, err := range r.started.Tasks(ctx, model.TaskFailed) {
		if err != nil {
			return err
		}
		failed = append(failed, task)
		if len(failed) == failuresShown {
			break
		}
	}
	last, repeats := "", 0
	for _, task := range failed {
		name, cause := fmt.Sprint("task ", task.Number), task.Cause
		if len(task.Files) > 0 {
			url := task.Files[0].URLs[0].String()
			name, cause = name+" ("+url+")", strings.TrimPrefix(cause, "fetch "+url+": ")
		}
		// A long explanation, such as why a host cannot be reached, is given once.
		if repeats++; cause != last {
			last, repeats = cause, 0
		} else if len(cause) > 80 && repeats > 2 {
			cause = "the same"
		}
		r.screen.say("%s failed: %s", name, cause)
	}
	if more := job.Tasks.Failed - int64(len(failed)); more > 0 {
		r.screen.say("and %s more; --failed FILE lists them all", humanize.Comma(more))
	}
	return nil
}

func (r *runner) summarise(status model.SiteStatus, job model.JobStatus) {
	took := cmp.Or(job.Finished, status.Time).Sub(job.Started)
	counts := fmt.Sprintf("%s done, %s failed", humanize.Comma(job.Tasks.Done), humanize.Comma(job.Tasks.Failed))
	if left := job.Tasks.Left(); left > 0 {
		counts += fmt.Sprintf(", %s not run", humanize.Comma(left))
	}
	var fetched model.Bytes
	var fetching float64
	for _, host := range status.Hosts {
		fetched, fetching = fetched+host.Received, fetching+host.BusySeconds
	}
	r.screen.say("%s in %v; fetched %v at %v; peak disk %v of %v",
		counts, roundTime(took), fetched, model.Rate(float64(fetched)/took.Seconds()), status.Peak, status.Budget)
	if job.BusySeconds > 0 {
		busy := job.BusySeconds / (job.BusySeconds + job.StarvedSeconds)
		pace := "the jobs"
		if busy < 0.8 && fetching > job.StarvedSeconds/float64(2*cmp.Or(r.job.Slots, status.Slots)) {
			pace = "the network"
		} else if busy < 0.8 {
			pace = "waiting for work, not for transfers,"
		}
		r.screen.say("slots were %.0f%% busy: %s set the pace", 100*busy, pace)
	}
	if job.Kept > 0 {
		r.screen.say("moved %s that tasks left beside their inputs to %s", plural(job.Kept, "output"), filepath.Join(r.options.Dir, model.KeptFolder))
	}
}

func roundTime(d time.Duration) time.Duration {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond)
	case d < time.Minute:
		return d.Round(time.Second / 10)
	}
	return d.Round(time.Second)
}

func explainHalt(halt *scheduler.Halt) error {
	lines := []string{halt.Error()}
	if halt.Last.Command != "" {
		lines = append(lines, "  command: "+halt.Last.Command)
	}
	output := slices.Collect(strings.Lines(string(halt.Last.Log)))
	for _, line := range output[max(0, len(output)-10):] {
		lines = append(lines, "  | "+strings.TrimRight(line, "\r\n"))
	}
	return errors.New(strings.Join(append(lines, "mend the cause and run it again, or add --keep-going"), "\n"))
}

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

const (
	// failuresShown is how many failed tasks a run lists at its end.
	failuresShown = 100
	// filesShown is how many of a failed task's files are named.
	filesShown = 5
	// outputLinesShown is how much is shown of the output of the task that stopped a run.
	outputLinesShown = 10
	// A cause that is longer than longCause is given in full only causeRepeats times in a row.
	longCause    = 80
	causeRepeats = 3
	// busyEnough is the share of their time for which slots must work for the jobs to be the bottleneck.
	busyEnough = 0.8
)

func plural(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

// summarize reports on a run that has stopped with err, and returns the error that sets its exit code.
func (r *runner) summarize(ctx context.Context, err error) error {
	site := r.site.Status()
	job := r.started.Status()
	if job.State == model.JobDone {
		// An interruption may have come too late to matter.
		err = nil
	}
	if errors.Is(err, scheduler.ErrClosed) {
		// Closing the site gives the cause.
		return err
	}
	if isRefusal(err, job) {
		return model.Mark(model.ErrInvalid, err)
	}
	if err := cmp.Or(r.listFailures(ctx, job), r.writeFailed(ctx)); err != nil {
		return err
	}
	r.sayTotals(site, job)

	halt, halted := errors.AsType[*scheduler.Halt](err)
	switch {
	case halted:
		return explainHalt(halt)
	case errors.Is(err, errInterrupted), errors.Is(err, sluice.ErrCancelled):
		return fmt.Errorf("%w; the same command carries on from here", err)
	case errors.Is(err, sluice.ErrTasksFailed) && r.copy != nil:
		return fmt.Errorf("%w; the same command tries them again", err)
	case errors.Is(err, sluice.ErrTasksFailed):
		return fmt.Errorf("%w; `%s` shows their output, and the same command tries them again", err, r.logsCommand())
	default:
		return err
	}
}

// isRefusal says whether a job stopped by itself before any task had run, so that its error says all there is to say.
func isRefusal(err error, job model.JobStatus) bool {
	ordinaryEnds := []error{errInterrupted, sluice.ErrCancelled, sluice.ErrTasksFailed, sluice.ErrOutputLost, pipeline.ErrFailed}
	if err == nil || slices.ContainsFunc(ordinaryEnds, func(end error) bool { return errors.Is(err, end) }) {
		return false
	}
	return job.BusySeconds == 0 && job.Tasks.Failed == 0
}

func (r *runner) logsCommand() string {
	if r.options.Dir == sluice.DefaultDir {
		return "sluice logs"
	}
	return "sluice logs --dir " + shellWord(r.options.Dir)
}

func (r *runner) listFailures(ctx context.Context, job model.JobStatus) error {
	var shown int64
	var lastCause string
	var repeats int
	for task, err := range r.started.Tasks(ctx, model.TaskFailed) {
		if err != nil {
			return err
		}
		cause := task.Cause
		if len(task.Files) == 1 {
			cause = strings.TrimPrefix(cause, "fetch "+task.Files[0].URLs[0].String()+": ")
		}
		if cause != lastCause {
			lastCause = cause
			repeats = 0
		}
		repeats++
		if len(cause) > longCause && repeats > causeRepeats {
			cause = "the same"
		}
		r.screen.warn("%s failed: %s", describeTask(task.Task), cause)
		shown++
		if shown == failuresShown {
			break
		}
	}
	if more := job.Tasks.Failed - shown; more > 0 {
		r.screen.warn("and %s more; --failed FILE lists them all", humanize.Comma(more))
	}
	return nil
}

// describeTask gives the first file's URL, and the names of the next few.
func describeTask(task model.Task) string {
	if len(task.Files) == 0 {
		return fmt.Sprint("task ", task.Number)
	}
	files := []string{task.Files[0].URLs[0].String()}
	for _, file := range task.Files[1:min(len(task.Files), filesShown)] {
		files = append(files, file.Path)
	}
	if more := len(task.Files) - len(files); more > 0 {
		files = append(files, fmt.Sprintf("and %d more", more))
	}
	return fmt.Sprintf("task %d (%s)", task.Number, strings.Join(files, ", "))
}

func (r *runner) sayTotals(site model.SiteStatus, job model.JobStatus) {
	counts := fmt.Sprintf("%s done, %s failed", humanize.Comma(job.Tasks.Done), humanize.Comma(job.Tasks.Failed))
	if left := job.Tasks.Left(); left > 0 {
		counts += fmt.Sprintf(", %s not run", humanize.Comma(left))
	}
	fetched := r.counter.fetched(site)
	var fetchSeconds float64
	for _, host := range site.Hosts {
		fetchSeconds += host.BusySeconds
	}
	if r.copy != nil {
		counts += fmt.Sprintf(", %s there already", humanize.Comma(r.copy.Skipped()))
	}
	if job.State == model.JobDone && job.Tasks.Done > 0 && job.BusySeconds == 0 {
		r.screen.say("nothing to run (%s, all in earlier runs); fetched %v", counts, fetched)
		return
	}
	took := cmp.Or(job.Finished, site.Time).Sub(job.Started)
	rate := model.Rate(float64(fetched) / took.Seconds())
	totals := fmt.Sprintf("%s in %v; fetched %v at %v", counts, roundTime(took), fetched, rate)
	// Nodes that fetch for themselves leave the site's disk unused.
	if site.Peak > 0 || !r.job.UsesNodes() {
		totals += fmt.Sprintf("; peak disk %v of %v", site.Peak, site.Budget)
	}
	r.screen.say("%s", totals)
	if job.State == model.JobDone && r.copy == nil {
		if pace := describePace(job, fetchSeconds, cmp.Or(r.job.Slots, site.Slots)); pace != "" {
			r.screen.say("%s", pace)
		}
	}
	if job.Kept > 0 {
		r.screen.say("moved %s that tasks left beside their inputs to %s",
			plural(job.Kept, "output"), filepath.Join(r.options.Dir, model.KeptFolder))
	}
}

// describePace says whether the jobs or the network limited a run. It says nothing
// if slots were idle for another reason, as when a listing was slow or tasks were few.
func describePace(job model.JobStatus, fetchSeconds float64, slots int) string {
	if job.BusySeconds == 0 {
		return ""
	}
	busy := job.BusySeconds / (job.BusySeconds + job.StarvedSeconds)
	idleSeconds := job.StarvedSeconds / float64(slots)
	switch {
	case busy >= busyEnough:
		return fmt.Sprintf("slots were %.0f%% busy: the jobs set the pace", 100*busy)
	case fetchSeconds > idleSeconds/2:
		return fmt.Sprintf("slots were %.0f%% busy: the network set the pace", 100*busy)
	default:
		return ""
	}
}

func roundTime(d time.Duration) time.Duration {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond)
	case d < time.Minute:
		return d.Round(time.Second / 10)
	default:
		return d.Round(time.Second)
	}
}

func explainHalt(halt *scheduler.Halt) error {
	lines := []string{keysAsFlags(halt.Error())}
	if halt.Last.Command != "" {
		lines = append(lines, "  command: "+halt.Last.Command)
	}
	output := slices.Collect(strings.Lines(string(halt.Last.Log)))
	for _, line := range output[max(0, len(output)-outputLinesShown):] {
		lines = append(lines, "  | "+strings.TrimRight(line, "\r\n"))
	}
	lines = append(lines, "mend the cause and run it again, or add --keep-going")
	return model.Mark(errVerbatim, errors.New(strings.Join(lines, "\n")))
}

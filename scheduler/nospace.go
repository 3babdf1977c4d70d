package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/model"
)

// A noSpaceCause says how far an attempt's failure can be put down to a lack of space.
type noSpaceCause int

const (
	hadSpace        noSpaceCause = iota
	reportedByTask               // the command said so, but there is space now
	outputDiskFull               // the disk of its outputs has no room for them, and its outcome says which that is
	stagingDiskFull              // the staging area is full, whatever the command said
)

const (
	// A task that has failed for want of space waits before it is tried again, for twice as long each time.
	minNoSpaceDelay, maxNoSpaceDelay = 2 * time.Second, time.Minute
	// maxNoSpaceRetries is how often a task's word alone is believed. It may fill the disk itself, every time.
	maxNoSpaceRetries = 3
	// diskPollInterval is how often a full disk is looked at while a job waits for it.
	diskPollInterval = time.Second
	// smallLeavings is how much a failed attempt may always leave beside its inputs. It is enough for a log.
	smallLeavings = 64 << 10
	// maxPathsChecked bounds the search of a command line for the disk that is full.
	maxPathsChecked = 32
)

var (
	noSpaceMessage = regexp.MustCompile(`(?i)no space left on device|dis[ck] quota exceeded`)
	pathInCommand  = regexp.MustCompile(`[^\s'"<>=|;]*/[^\s'"<>|;]*`)
)

// A diskWait is how a job stands with disks that are full.
type diskWait struct {
	run          *jobRun
	retries      map[int64]int // by task: the failures in a row that were put down to a lack of space
	stagingUntil time.Time     // the job counts as waiting for the staging area's disk until then
	outputDir    string        // set while it waits for the disk under that directory
}

func mentionsNoSpace(outcome *executor.Outcome) bool {
	return noSpaceMessage.Match(outcome.Log) || noSpaceMessage.MatchString(outcome.Cause)
}

// canSpare says whether what a failed attempt has left beside its inputs can be kept
// without taking disk that the budget counts on. It runs on the attempt's goroutine.
func (w *diskWait) canSpare(end *attemptEnd) bool {
	if end.written <= smallLeavings {
		return true
	}
	disk, err := cleanup.DiskAt(w.run.site.config.Dir)
	if err != nil {
		return true
	}
	unreserved := model.Bytes(w.run.site.writeMeter.slack.Load())
	return !mentionsNoSpace(&end.Outcome) && disk.Free-disk.Margin() >= unreserved+end.written
}

// diagnose looks at the disks after a failure, and completes the outcome. It runs on the attempt's goroutine.
func (w *diskWait) diagnose(outcome *executor.Outcome) noSpaceCause {
	if full := outcome.FullDisk; full != nil {
		if disk, err := cleanup.DiskAt(full.Dir); err == nil && disk.Size > 0 && full.Written > disk.Size/10*9 {
			outcome.Cause = fmt.Sprintf("its output needs more than %v, and the whole disk under %s has %v: write it elsewhere",
				full.Written, full.Dir, disk.Size)
			return hadSpace // no wait would help
		}
		return outputDiskFull
	}
	if cleanup.Full(w.run.site.config.Dir) {
		return stagingDiskFull
	}
	if !mentionsNoSpace(outcome) {
		return hadSpace
	}
	if dir := findFullDisk(cmp.Or(w.run.WorkDir, "."), outcome.Command); dir != "" {
		outcome.FullDisk = &executor.FullDisk{Dir: dir}
		return outputDiskFull
	}
	return reportedByTask
}

// findFullDisk returns a directory on a full disk: the one that a command ran in, or that of a path that it names.
func findFullDisk(workDir, command string) string {
	if cleanup.Full(workDir) {
		return workDir
	}
	for _, path := range pathInCommand.FindAllString(command, maxPathsChecked) {
		if !filepath.IsAbs(path) {
			path = filepath.Join(workDir, path)
		}
		// Nothing is written to find out, since the path may be an input's.
		if disk, err := cleanup.DiskAt(filepath.Dir(path)); err == nil && disk.LooksFull() {
			return filepath.Dir(path)
		}
	}
	return ""
}

// retryWithoutPenalty says whether a failed attempt is to be made again at no cost to its retries, and when.
func (w *diskWait) retryWithoutPenalty(task int64, end *attemptEnd, now time.Time) (notBefore time.Time, retry bool) {
	failures := w.retries[task]
	switch {
	case end.noSpace == stagingDiskFull:
		w.run.site.pressure.onNoSpace(now)
		w.stagingUntil = now.Add(2 * minNoSpaceDelay)
		return now.Add(minNoSpaceDelay), true
	case end.noSpace == outputDiskFull:
		w.retries[task]++
		w.awaitOutputDisk(end.FullDisk.Dir)
		// The job goes on as soon as the disk is not full, but this task may need more than that.
		return now.Add(min(maxNoSpaceDelay, minNoSpaceDelay<<min(failures, 10))), true
	case end.noSpace == reportedByTask && failures < maxNoSpaceRetries:
		w.retries[task]++
		return now.Add(minNoSpaceDelay), true
	case end.Result != executor.Returned:
		delete(w.retries, task)
	}
	return time.Time{}, false
}

// awaitOutputDisk starts none of the job's tasks until the disk under dir has room again.
func (w *diskWait) awaitOutputDisk(dir string) {
	r := w.run
	s := r.site
	if w.outputDir != "" || s.ctx.Err() != nil {
		return
	}
	w.outputDir = dir
	s.policy.SetDiskFull(r.ID, true)
	s.helpers.Go(func() {
		ctx, cancel := context.WithCancel(s.ctx)
		defer cancel()
		defer context.AfterFunc(r.ctx, cancel)()
		for delay.For(ctx, diskPollInterval) && cleanup.Full(dir) {
			continue
		}
		s.loop.post(func() {
			w.outputDir = ""
			if r.phase.scheduled() {
				s.policy.SetDiskFull(r.ID, false)
			}
		})
	})
}

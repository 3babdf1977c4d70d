package scheduler

import (
	"cmp"
	"regexp"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
)

// A noSpaceCause says how far an attempt's failure can be put down to a lack of space.
type noSpaceCause int

const (
	hadSpace        noSpaceCause = iota
	reportedByTask               // the command said so, but there is space now
	outputDiskFull               // the command said so, and the disk of its outputs is still full
	stagingDiskFull              // the staging area is full, whatever the command said
)

const (
	// noSpaceDelay is how long a task that failed for want of space waits to be tried again.
	noSpaceDelay = 2 * time.Second
	// maxNoSpaceRetries is how often a task's word alone is believed. It may fill the disk itself, every time.
	maxNoSpaceRetries = 3
)

var noSpaceMessage = regexp.MustCompile(`(?i)no space left on device|dis[ck] quota exceeded`)

// diagnoseNoSpace looks at the disks after a failure. It runs on the attempt's goroutine.
func (r *jobRun) diagnoseNoSpace(outcome executor.Outcome) noSpaceCause {
	switch {
	case cleanup.Full(r.site.area.Dir()):
		return stagingDiskFull
	case outcome.FullDisk != nil:
		return outputDiskFull
	case !noSpaceMessage.Match(outcome.Log) && !noSpaceMessage.MatchString(outcome.Cause):
		return hadSpace
	case cleanup.Full(cmp.Or(r.WorkDir, ".")):
		return outputDiskFull
	}
	return reportedByTask
}

// retryWithoutPenalty says whether a failed attempt is to be made again at no cost to its retries.
func (r *jobRun) retryWithoutPenalty(task int64, cause noSpaceCause, now time.Time) bool {
	switch cause {
	case stagingDiskFull:
		r.site.pressure.onNoSpace(now)
		fallthrough
	case outputDiskFull:
		r.diskFullUntil = now.Add(2 * noSpaceDelay)
		return true
	case reportedByTask:
		r.noSpaceRetries[task]++
		if r.noSpaceRetries[task] <= maxNoSpaceRetries {
			return true
		}
	case hadSpace:
	}
	delete(r.noSpaceRetries, task)
	return false
}

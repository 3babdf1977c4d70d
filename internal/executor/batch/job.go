package batch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/delay"
)

var (
	errLost         = errors.New("it left the queue without a result")
	errNoneAccepted = errors.New("no job has been accepted")
)

// A job is one batch job, from its submission to its result.
type job struct {
	request
	queue *queue
	spec  jobSpec
	// links gives the target of each symbolic link that the folder needs.
	links     map[string]string
	heartbeat heartbeatMonitor

	waiting    func(reason string)
	lastReason string
}

func (q *queue) newJob(token string, spec jobSpec, waiting func(reason string)) *job {
	spec.Env = q.env
	spec.Heartbeat = q.timeouts.Heartbeat
	folder := q.folder(token)
	return &job{
		request:   request{Cluster: q.cluster, scratch: spec.Spec.Scratch, tag: q.tag, token: token, folder: folder},
		queue:     q,
		spec:      spec,
		heartbeat: heartbeatMonitor{folder: folder},
		waiting:   waiting,
	}
}

func (j *job) path(name string) string { return filepath.Join(j.folder, name) }

// setWaiting reports why the job is not running, if that has changed.
func (j *job) setWaiting(reason string) {
	if reason != j.lastReason {
		j.lastReason = reason
		j.waiting(reason)
	}
}

// run submits the job, unless an earlier process may have done so, and returns its result.
// After an error the job has been withdrawn, unless ctx asks to leave it running.
func (j *job) run(ctx context.Context) (outcome executor.Outcome, err error) {
	defer j.queue.subscribe()()
	j.setWaiting("waiting to be submitted to " + j.queue.system.String())
	if !exists(j.path(specFile)) {
		err = j.submit(ctx)
	}
	if err == nil {
		outcome, err = j.follow(ctx)
	}
	if err == nil || j.queue.noteDetach(ctx) || !exists(j.path(specFile)) {
		return outcome, err
	}
	outcome.Log = readEnd(j.path(batchLogFile)) // A job that never started has none.
	j.withdraw()
	return outcome, err
}

// withdraw returns once the job has stopped, so that its inputs can be deleted or given to another.
func (j *job) withdraw() {
	// Closing the queue repeats both steps, and reports their errors.
	_ = os.Remove(j.path(specFile))
	listed, _ := j.queue.remove(j.token)
	if listed[j.token].phase == absent {
		j.heartbeat.awaitStop(j.queue.timeouts.Silent)
	}
}

// submit holds its place among the concurrent submissions while it retries, so that refusals slow them all.
func (j *job) submit(ctx context.Context) error {
	q := j.queue
	select {
	case q.submits <- struct{}{}:
		defer func() { <-q.submits }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if err := j.writeFolder(); err != nil {
		return err
	}
	began := time.Now()
	for {
		// The command is never cancelled, because the job could then arrive after we had looked for it.
		refusal := q.system.submit(context.WithoutCancel(ctx), j.request)
		if refusal == nil {
			q.accepted.Store(true)
			return nil
		}
		j.setWaiting("refused by " + refusal.Error())
		if queued, err := j.queuedDespite(ctx, refusal, began); queued || err != nil {
			return err
		}
	}
}

// queuedDespite backs off after a refusal, and then reports whether the job was queued all the same.
func (j *job) queuedDespite(ctx context.Context, refusal error, began time.Time) (bool, error) {
	q := j.queue
	for {
		if !q.accepted.Load() && time.Since(began) > q.timeouts.Refused {
			return false, fmt.Errorf("%w in %s: %w", errNoneAccepted, q.timeouts.Refused, refusal)
		}
		delay.For(ctx, min(500*time.Millisecond+time.Since(began)/2, 30*time.Second))
		l, err := q.fresh(ctx)
		if err != nil {
			return false, err
		}
		started, finished := readProgress(j.folder)
		if started || finished || l.jobs[j.token].phase != absent {
			return true, nil
		}
		if l.err == nil {
			return false, nil
		}
	}
}

// writeFolder writes the spec last, since a restart takes it as the sign that the job may have been submitted.
func (j *job) writeFolder() (err error) {
	if err := errors.Join(os.RemoveAll(j.folder), os.MkdirAll(j.folder, 0o700)); err != nil {
		return err
	}
	if j.program, err = j.queue.install(); err != nil {
		return fmt.Errorf("copy Sluice to where the nodes can run it: %w", err)
	}
	if j.queue.policy != nil {
		policy, err := j.queue.policy()
		if err != nil {
			return err
		}
		// A user of its own keeps the task apart, whatever the node's kernel can do.
		policy.BestEffort = policy.BestEffort || j.queue.submitter.isSet()
		j.spec.Confinement = &policy
		j.paths = j.pathsOfTask()
	}
	j.inputFiles = []string{specFile}
	for name, target := range j.links {
		if err := os.Symlink(target, j.path(name)); err != nil {
			return err
		}
		j.inputFiles = append(j.inputFiles, name)
	}
	return save(j.path(specFile), j.spec)
}

// follow waits for the job's result, or for a reason to give up on it.
func (j *job) follow(ctx context.Context) (executor.Outcome, error) {
	began := time.Now()
	// The listings have shown the job in lastPhase ever since phaseBegan.
	lastPhase, phaseBegan := queued, began
	for {
		// The folder is read second, so a job that has left the listing has had its chance to write a result.
		l := j.queue.current()
		started, finished := readProgress(j.folder)
		upToDate := l.err == nil && l.asked.After(began)
		entry := queueEntry{phase: lastPhase}
		if upToDate {
			entry = l.jobs[j.token]
		}
		if entry.phase != lastPhase {
			lastPhase, phaseBegan = entry.phase, l.asked
		}
		if upToDate && entry.phase != absent {
			j.queue.accepted.Store(true)
		}

		switch {
		case finished && (!j.Transfer || upToDate && !entry.phase.inQueue()):
			return load[executor.Outcome](j.path(resultFile))
		case finished && entry.phase != held:
			// Other files may still be on their way back.
			j.queue.pollSoon()
		case l.err != nil && !started:
			j.setWaiting("cannot see the queue: " + l.err.Error())
		case !upToDate:
			j.setWaiting(j.waitReason(entry, started, 0))
		case entry.phase == absent && started && j.heartbeat.silence() <= j.queue.timeouts.Silent:
			// It runs where the listing cannot see it.
			j.setWaiting("")
		default:
			lasted := l.asked.Sub(phaseBegan)
			if err := j.giveUpReason(entry, lasted); err != nil {
				return executor.Outcome{}, err
			}
			// A job that has started since the listing is running, whatever the listing says.
			j.setWaiting(j.waitReason(entry, started && j.startedAfter(l.asked), lasted))
		}

		select {
		case <-ctx.Done():
			return executor.Outcome{}, ctx.Err()
		case <-l.stale:
		case <-time.After(min(max(time.Since(began)/50, 25*time.Millisecond), 5*time.Second)):
		}
	}
}

func (j *job) startedAfter(t time.Time) bool {
	info, err := os.Stat(j.path(startedFile))
	return err == nil && info.ModTime().After(t)
}

// giveUpReason returns an error if a job with no result has been in its phase for too long.
func (j *job) giveUpReason(e queueEntry, lasted time.Duration) error {
	system, limits := j.queue.system, j.queue.timeouts
	switch {
	case e.phase == expired, e.phase == ended && e.reason != "" && lasted > 0:
		return fmt.Errorf("%s job %s: %s", system, e.id, e.reason)
	case e.phase == held && lasted > limits.Held:
		return fmt.Errorf("%s job %s was removed after being held for %s: %s", system, e.id, limits.Held, e.reason)
	case !e.phase.inQueue() && lasted > limits.Vanished:
		return fmt.Errorf("the %s job was lost: %w", system, errLost)
	}
	return nil
}

// waitReason says why a job is not running. It returns "" if the job is running.
func (j *job) waitReason(e queueEntry, started bool, lasted time.Duration) string {
	system := j.queue.system
	switch {
	case e.phase == held:
		return fmt.Sprintf("held in %s as job %s: %s", system, e.id, e.reason)
	case started, e.phase == running, e.phase == leaving, e.phase == ended && e.reason != "":
		return ""
	case !e.phase.inQueue():
		return fmt.Sprintf("gone from %s's queue, with no result so far", system)
	}
	// HTCondor gives no reason for an idle job. It is left waiting, as the pool may gain a machine that fits.
	if e.reason == "" && lasted > 5*time.Second {
		if err := j.queue.checkFit(); err != nil {
			e.reason = err.Error()
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("queued in %s: %s", system, e.reason), ": ")
}

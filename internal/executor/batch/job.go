package batch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/delay"
)

var (
	errLost         = errors.New("it left the queue without a result")
	errNeverAccepts = errors.New("no job has been accepted")
)

// A job is one batch job, from its submission to its result.
type job struct {
	*queue
	request
	order order
	// links gives the target of each link that the folder needs.
	links   map[string]string
	waiting func(reason string)
	said    string
}

func (q *queue) newJob(token string, o order, waiting func(string)) *job {
	o.Env = q.env
	r := request{Cluster: q.cluster, scratch: o.Spec.Scratch, tag: q.tag, token: token, folder: q.folder(token)}
	return &job{queue: q, request: r, order: o, waiting: waiting}
}

func (j *job) path(name string) string { return filepath.Join(j.request.folder, name) }

func (j *job) say(reason string) {
	if reason != j.said {
		j.said = reason
		j.waiting(reason)
	}
}

// run submits the job, unless an earlier process may have, and returns its
// result. After an error it is out of the queue, unless ctx asks to leave it there.
func (j *job) run(ctx context.Context) (outcome executor.Outcome, err error) {
	defer j.use()()
	j.say("waiting to be submitted to " + j.system.String())
	if _, missing := os.Stat(j.path(orderFile)); missing != nil {
		err = j.submit(ctx)
	}
	if err == nil {
		outcome, err = j.follow(ctx)
	}
	if err != nil && j.noteDetach(ctx) {
		return outcome, err
	}
	if _, missing := os.Stat(j.path(orderFile)); err != nil && missing == nil {
		outcome.Log, _ = os.ReadFile(j.path(batchLogFile))
		outcome.Log = outcome.Log[max(0, len(outcome.Log)-executor.MaxLog):]
		_ = os.Remove(j.path(orderFile))        // should the job start after all, it finds nothing to do
		_ = j.withdraw(j.token, withdrawalTime) // close tries again, and reports
	}
	return outcome, err
}

// submit keeps its turn through refusals, so that they slow all submissions.
func (j *job) submit(ctx context.Context) error {
	select {
	case j.submits <- struct{}{}:
		defer func() { <-j.submits }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if err := errors.Join(ctx.Err(), j.prepare()); err != nil {
		return err
	}
	for began := time.Now(); ; {
		// A submission that is cut short could still arrive after we had looked for it.
		refusal := j.system.submit(context.WithoutCancel(ctx), j.request)
		if refusal == nil {
			j.accepted.Store(true)
			return nil
		}
		j.say("refused by " + refusal.Error())
		// The job may have been queued all the same, which only a listing can show.
		for {
			if !j.accepted.Load() && time.Since(began) > j.patience.Refused {
				return fmt.Errorf("%w in %s: %w", errNeverAccepts, j.patience.Refused, refusal)
			}
			delay.For(ctx, min(500*time.Millisecond+time.Since(began)/2, 30*time.Second))
			l, err := j.fresh(ctx)
			if err != nil {
				return err
			}
			if _, finished := j.progress(); finished || l.jobs[j.token].phase != absent {
				return nil
			}
			if l.err == nil {
				break
			}
		}
	}
}

// prepare writes the order last, since a restart takes it as the sign that the job may have been submitted.
func (j *job) prepare() (err error) {
	if err := errors.Join(os.RemoveAll(j.request.folder), os.MkdirAll(j.request.folder, 0o700)); err != nil {
		return err
	}
	if j.request.program, err = j.queue.program(); err != nil {
		return fmt.Errorf("copy Sluice to where the nodes can run it: %w", err)
	}
	j.carried = []string{orderFile}
	for name, target := range j.links {
		if err := os.Symlink(target, j.path(name)); err != nil {
			return err
		}
		j.carried = append(j.carried, name)
	}
	return save(j.path(orderFile), j.order)
}

// progress reads the folder, which unlike a look at one name makes NFS ask its server.
func (j *job) progress() (started, finished bool) {
	entries, _ := os.ReadDir(j.request.folder)
	has := func(name string) bool {
		return slices.ContainsFunc(entries, func(e os.DirEntry) bool { return e.Name() == name })
	}
	return has(startedFile), has(resultFile)
}

func (j *job) follow(ctx context.Context) (executor.Outcome, error) {
	began := time.Now()
	since, was := began, queued // since when the queue has said the same
	for {
		// The folder is read second, so a job that the listing has lost has had its chance to leave a result.
		l := j.current()
		started, finished := j.progress()
		trusted := l.err == nil && l.asked.After(began)
		now := entry{phase: was}
		if trusted {
			if now = l.jobs[j.token]; now.phase != was {
				since, was = l.asked, now.phase
			}
			if now.phase != absent {
				j.accepted.Store(true)
			}
		}
		switch {
		case finished && (!j.Transfer || trusted && !now.phase.inQueue()):
			return load[executor.Outcome](j.path(resultFile))
		case finished && now.phase != held: // other files may still be on their way back
			j.lookSoon()
		case l.err != nil && !started:
			j.say("cannot see the queue: " + l.err.Error())
		case !trusted:
			j.say(j.describe(now, started, 0))
		default:
			if err := j.verdict(now, l.asked.Sub(since)); err != nil {
				return executor.Outcome{}, err
			}
			// A job that has started since the listing is running, whatever that says.
			j.say(j.describe(now, started && j.startedAfter(l.asked), l.asked.Sub(since)))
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

// verdict gives up on a job that has had no result while the queue said the same for so long.
func (j *job) verdict(e entry, lasted time.Duration) error {
	switch {
	case e.phase == expired, e.phase == ended && e.reason != "" && lasted > 0:
		return fmt.Errorf("%s job %s: %s", j.system, e.id, e.reason)
	case e.phase == held && lasted > j.patience.Held:
		return fmt.Errorf("%s job %s was removed after being held for %s: %s", j.system, e.id, j.patience.Held, e.reason)
	case !e.phase.inQueue() && lasted > j.patience.Vanished:
		return fmt.Errorf("the %s job was lost: %w", j.system, errLost)
	}
	return nil
}

// describe says why a job is not running, or nothing if it is.
func (j *job) describe(e entry, started bool, lasted time.Duration) string {
	switch {
	case e.phase == held:
		return fmt.Sprintf("held in %s as job %s: %s", j.system, e.id, e.reason)
	case started, e.phase == running, e.phase == leaving, e.phase == ended && e.reason != "":
		return ""
	case !e.phase.inQueue():
		return fmt.Sprintf("gone from %s's queue, with no result so far", j.system)
	}
	// HTCondor gives no reason for an idle job, and may yet gain a machine that fits.
	if e.reason == "" && lasted > 5*time.Second {
		if err := j.misfit(); err != nil {
			e.reason = err.Error()
		}
	}
	return strings.TrimSuffix(fmt.Sprintf("queued in %s: %s", j.system, e.reason), ": ")
}

package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/sluice/sluice/model"
)

// A starter starts jobs for one request. Meanwhile it has what an earlier process has left, which those jobs may take over.
type starter struct {
	site *services
	left *leftovers
}

// newStarter waits for its turn at the leftovers. The caller must release it.
func newStarter(ctx context.Context, site *services) (*starter, error) {
	left, err := site.acquireLeftovers(ctx)
	return &starter{site: site, left: left}, err
}

func (st *starter) release() { st.left.release() }

// checkBatchAttempts refuses to run beside attempts in a batch system that nothing would look after.
func (st *starter) checkBatchAttempts(ctx context.Context, name string, fresh bool) error {
	if len(st.left.attempts) == 0 {
		return nil
	}
	jobs, err := st.site.store.Jobs(ctx)
	if err != nil {
		return err
	}
	for _, j := range jobs {
		if len(st.left.attempts[j.ID]) > 0 && (fresh || j.Name != name) {
			return conflictf("job %s still has tasks in a batch system that use %s: "+
				"run it again to its end, or `sluice cancel --dir %[2]s %[1]s`", j.Name, st.site.config.Dir)
		}
	}
	return nil
}

// startRun gives a job that the journal has a run that is starting.
func (st *starter) startRun(ctx context.Context, request runRequest) (r *jobRun, err error) {
	j := request.job
	if request.shared, err = st.site.datasets.saveShared(ctx, j.Job, st.left); err != nil {
		return nil, err
	}
	return ask(st.site.loop, func() (*jobRun, error) {
		if st.site.ctx.Err() != nil {
			return nil, ErrClosed
		}
		r, err := st.site.jobs.newRun(request, st.site.accounts.get(j.Owner))
		if err == nil {
			st.site.jobs.add(j)
		}
		return r, err
	})
}

// start runs a job that the journal has. If it fails, the job has no run, and the leftovers are untouched.
func (st *starter) start(ctx context.Context, request runRequest) error {
	r, err := st.startRun(ctx, request)
	if err != nil {
		return err
	}
	prepared, err := awaitPrepared(ctx, startTimeout, r)
	if err != nil {
		return err
	}
	if len(prepared) > 0 && r.prepareErr != nil {
		if st.site.ctx.Err() != nil {
			abandonAll(prepared)
			return ErrClosed
		}
		cancelled, _ := ask(st.site.loop, func() (bool, error) { return r.verdict == model.JobCancelled, nil })
		if !cancelled {
			abandonAll(prepared)
			return r.prepareErr
		}
	}
	return st.beginRuns(prepared)
}

// failToStart records why a job could not be started, unless that is only that the engine is closing.
func (st *starter) failToStart(ctx context.Context, j *job, cause error) error {
	if errors.Is(cause, ErrClosed) {
		return cause
	}
	now := time.Now()
	if err := st.site.store.SetJobState(context.WithoutCancel(ctx), j.ID, model.JobFailed, cause.Error(), now); err != nil {
		return errors.Join(cause, err)
	}
	return errors.Join(cause, st.site.loop.do(func() {
		st.site.jobs.add(j)
		j.fault = cause
		j.Finished = now
		j.setState(st.site, model.JobFailed, cause.Error())
	}))
}

// beginRuns deletes the leftovers that prepared runs cannot use, and then begins the runs with the rest.
// In that order, nothing is admitted before every copy has been counted or deleted.
func (st *starter) beginRuns(runs []*jobRun) error {
	copies := st.left.takeFor(runs)
	staleRows, err := st.left.sweep()
	if err != nil {
		abandonAll(runs)
		return err
	}
	// All begin in one turn of the loop, or one job could finish with a file that another's attempt is still using.
	return st.site.loop.do(func() {
		st.site.committer.forgetCopies(staleRows...)
		for i, r := range runs {
			r.begin(copies[i])
		}
	})
}

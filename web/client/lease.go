package client

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// Lease asks for a job's next task.
func (c *Client) Lease(ctx context.Context, job string, r api.LeaseRequest) (api.LeaseReply, error) {
	reply, err := call[api.LeaseReply](ctx, c, http.MethodPost, jobPath(job)+"/leases", r)
	if reply.Lease != nil {
		reply.Lease.Unescape()
	}
	return reply, err
}

// Renew starts a lease's time again, or fails with [api.ErrLeaseLost].
func (c *Client) Renew(ctx context.Context, job, lease string) error {
	return c.do(ctx, http.MethodPost, jobPath(job)+"/leases/"+url.PathEscape(lease)+"/renew", nil)
}

// Report ends a lease, or fails with [api.ErrLeaseLost].
func (c *Client) Report(ctx context.Context, job, lease string, r api.Report) error {
	return c.do(ctx, http.MethodPost, jobPath(job)+"/leases/"+url.PathEscape(lease)+"/report", r)
}

// A Handler does a leased task. Its context ends if the lease is lost.
type Handler func(context.Context, api.Lease) api.Report

// Work leases a job's tasks one by one, and returns the state in which the job
// ended. It renews each lease while handle runs, and waits out restarts of the
// daemon. Call it from several goroutines to hold several leases.
func (c *Client) Work(ctx context.Context, job string, r api.LeaseRequest, handle Handler) (model.JobState, error) {
	for {
		reply, err := c.WorkOnce(ctx, job, r, handle)
		if err != nil || reply.Answer == api.Finished {
			return reply.State, err
		}
	}
}

// WorkOnce is one round of Work, for a worker that decides for itself when to leave.
func (c *Client) WorkOnce(ctx context.Context, job string, r api.LeaseRequest, handle Handler) (api.LeaseReply, error) {
	reply, err := persist(ctx, func() (api.LeaseReply, error) { return c.Lease(ctx, job, r) })
	if err != nil || reply.Lease == nil {
		return reply, err
	}
	report := c.hold(ctx, job, *reply.Lease, handle)

	// A worker that is told to stop still says what became of its task, if that is quick.
	reporting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(partingTime, cancel) })()
	_, err = persist(reporting, func() (none, error) { return none{}, c.Report(reporting, job, reply.Lease.ID, report) })
	if errors.Is(err, api.ErrLeaseLost) {
		err = nil
	}
	return reply, err
}

// hold renews a lease for as long as handle runs.
func (c *Client) hold(ctx context.Context, job string, lease api.Lease, handle Handler) api.Report {
	held, release := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		every := min(time.Duration(lease.TTLSeconds*float64(time.Second))/3, longestSilence)
		for delay.For(held, every) {
			_, err := persist(held, func() (none, error) { return none{}, c.Renew(held, job, lease.ID) })
			if err != nil {
				release(err)
			}
		}
	})
	report := handle(held, lease)
	if held.Err() != nil && report.Result != api.Succeeded {
		report = api.Report{Result: api.Returned}
	}
	release(nil)
	renewing.Wait()
	return report
}

const (
	// patience is how long the daemon may be away.
	patience    = 10 * time.Minute
	partingTime = 5 * time.Second
	// longestSilence bounds the time that a worker goes on with a task that has been cancelled.
	longestSilence = 10 * time.Second
)

// persist repeats a call while the daemon is unreachable.
func persist[T any](ctx context.Context, call func() (T, error)) (T, error) {
	for seen := time.Now(); ; {
		began := time.Now()
		result, err := call()
		if time.Since(began) > time.Minute {
			seen = time.Now() // it was there for most of that time
		}
		away := time.Since(seen)
		if !errors.Is(err, ErrUnreachable) || away > patience {
			return result, err
		}
		if !delay.For(ctx, min(50*time.Millisecond+away/4, 2*time.Second)) {
			return result, ctx.Err()
		}
	}
}

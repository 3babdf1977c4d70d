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

const (
	// lastReportTimeout is how long a worker that has been told to stop still tries to report.
	lastReportTimeout = 5 * time.Second
	// maxRenewInterval bounds the time that a worker goes on with a task that has been cancelled.
	maxRenewInterval = 10 * time.Second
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

// Report ends a lease, or fails with [api.ErrLeaseLost]. Its texts may be of any length.
func (c *Client) Report(ctx context.Context, job, lease string, r api.Report) error {
	return c.do(ctx, http.MethodPost, jobPath(job)+"/leases/"+url.PathEscape(lease)+"/report", r.Shortened())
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
	reply, err := RetryWhileUnreachable(ctx, func() (api.LeaseReply, error) { return c.Lease(ctx, job, r) })
	if err != nil || reply.Lease == nil {
		return reply, err
	}
	report := c.handleAndRenew(ctx, job, *reply.Lease, handle)

	// A worker that is told to stop still says what became of its task, if that is quick.
	reporting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	stopWatching := context.AfterFunc(ctx, func() { time.AfterFunc(lastReportTimeout, cancel) })
	defer stopWatching()
	_, err = RetryWhileUnreachable(reporting, func() (noReply, error) {
		return noReply{}, c.Report(reporting, job, reply.Lease.ID, report)
	})
	if errors.Is(err, api.ErrLeaseLost) {
		err = nil
	}
	return reply, err
}

// handleAndRenew renews a lease for as long as handle runs.
func (c *Client) handleAndRenew(ctx context.Context, job string, lease api.Lease, handle Handler) api.Report {
	held, release := context.WithCancelCause(ctx)
	var renewing sync.WaitGroup
	renewing.Go(func() {
		interval := min(time.Duration(lease.TTLSeconds*float64(time.Second))/3, maxRenewInterval)
		for delay.For(held, interval) {
			_, err := RetryWhileUnreachable(held, func() (noReply, error) {
				return noReply{}, c.Renew(held, job, lease.ID)
			})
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

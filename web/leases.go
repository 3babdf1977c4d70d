package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/executor/lease"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

const (
	// leastWait gives the engine time to start a staged task for a worker that will not wait.
	leastWait   = 100 * time.Millisecond
	defaultWait = 30 * time.Second
	maxWait     = 5 * time.Minute

	leastTerm   = 100 * time.Millisecond
	defaultTerm = time.Minute
	maxTerm     = 24 * time.Hour

	maxCause = 1000
)

func (s *Server) addLeases() {
	const leases = "POST /jobs/{name}/leases"
	register(s, operation{id: "lease", route: leases, summary: "Wait for a job's next task", roles: workers, routine: true}, s.lease)
	register(s, operation{id: "renewLease", route: leases + "/{id}/renew", summary: "Keep a lease", roles: workers, routine: true}, s.renewLease)
	register(s, operation{id: "reportLease", route: leases + "/{id}/report", summary: "Say how a leased task ended", roles: workers, routine: true}, s.reportLease)
}

// A leasingJob has no desk if it ended before the daemon started.
type leasingJob struct {
	model.Job
	desk *lease.Desk
}

// deskOf spares the engine two questions a request: while a desk is open, its job cannot change.
func (s *Server) deskOf(key access.Key, name string) (leasingJob, error) {
	if cached, ok := s.desks.Load(name); ok && cached.(leasingJob).desk.Open() {
		job := cached.(leasingJob)
		return job, checkReach(key, job.Job)
	}
	job, err := s.ownJob(key, name)
	if err != nil {
		return leasingJob{}, err
	}
	if !job.Lease && job.Pilots == 0 {
		return leasingJob{}, model.Mark(model.ErrConflict, fmt.Errorf(`job %q runs its own tasks: submit one with "lease": true`, name))
	}
	found := leasingJob{Job: job}
	running, err := s.Engine.Executor(name)
	if leasing, ok := running.(interface{ Leases() *lease.Desk }); ok && leasing.Leases().Job() == job.ID {
		found.desk = leasing.Leases()
		s.desks.Store(name, found)
	}
	return found, err
}

func (s *Server) lease(ctx context.Context, key access.Key, in *change[*api.LeaseRequest]) (*reply[api.LeaseReply], error) {
	request := cmp.Or(in.Body, &api.LeaseRequest{})
	wait, term := cmp.Or(request.Wait, new(model.Duration(defaultWait))).Std(), cmp.Or(request.TTL.Std(), defaultTerm)
	if wait > maxWait || term < leastTerm || term > maxTerm {
		return nil, model.Invalidf("wait may be at most %v, and ttl from %v to %v", maxWait, leastTerm, maxTerm)
	}
	waiting, cancel := context.WithTimeout(ctx, max(wait, leastWait))
	defer cancel()
	for ; ; time.Sleep(10 * time.Millisecond) { // a job's end is committed just after its desk closes
		job, err := s.deskOf(key, in.Name)
		if desk := job.desk; err == nil && desk != nil {
			var attempt executor.Attempt
			if attempt, err = desk.Take(waiting, term); err == nil {
				if granted, err := s.grant(ctx, desk, attempt, term, request.Scratch || job.Scratch > 0); !errors.Is(err, lease.ErrLost) {
					return answer(granted, err)
				}
			}
		}
		if err != nil && waiting.Err() == nil && !errors.Is(err, lease.ErrClosed) {
			return nil, err
		}
		status, err := s.Engine.JobStatus(in.Name)
		if err != nil || status.State.Ended() {
			return answer(api.LeaseReply{Answer: api.Finished, State: status.State, Reason: status.Reason}, err)
		}
		if waiting.Err() != nil {
			return answer(api.LeaseReply{Answer: api.Wait, State: status.State, Reason: status.Reason}, nil)
		}
	}
}

// grant gives the attempt back if the worker has gone, or lost its token, while it waited.
func (s *Server) grant(ctx context.Context, desk *lease.Desk, a executor.Attempt, term time.Duration, scratch bool) (api.LeaseReply, error) {
	granted := &api.Lease{ID: a.Token, Task: a.Task, Paths: a.Inputs, With: a.With, Slot: a.Slot, TTLSeconds: term.Seconds()}
	err := ctx.Err()
	if _, inForce := s.keys.Find(visitOf(ctx).secret); !inForce {
		err = access.Denyf("the token has been revoked, or has expired")
	}
	if err == nil && scratch {
		granted.Scratch, err = a.Scratch()
	}
	if err != nil {
		_ = desk.Report(a.Token, executor.Outcome{Result: executor.Returned}) // fails only if it is back already
	}
	granted.Escape()
	return api.LeaseReply{Answer: api.Leased, Lease: granted}, err
}

// A LeasePath names a lease.
type LeasePath struct {
	Named
	ID string `path:"id"`
}

func (s *Server) deskWith(key access.Key, in LeasePath) (*lease.Desk, error) {
	job, err := s.deskOf(key, in.Name)
	if err == nil && job.desk == nil {
		err = lease.Unknown(in.ID)
	}
	return job.desk, err
}

func (s *Server) renewLease(_ context.Context, key access.Key, in *LeasePath) (*nothing, error) {
	desk, err := s.deskWith(key, *in)
	if err != nil {
		return nil, err
	}
	return nil, desk.Renew(in.ID)
}

type leaseReport struct {
	LeasePath
	Body api.Report
}

var results = map[api.Result]executor.Result{api.Succeeded: executor.Succeeded, api.Failed: executor.Failed, api.Returned: executor.Returned}

func (s *Server) reportLease(_ context.Context, key access.Key, in *leaseReport) (*nothing, error) {
	desk, err := s.deskWith(key, in.LeasePath)
	if err != nil {
		return nil, err
	}
	r := in.Body
	outcome := executor.Outcome{
		Result: results[r.Result], Command: r.Command[:min(len(r.Command), executor.MaxLog)], Log: []byte(r.Log[max(0, len(r.Log)-executor.MaxLog):]),
	}
	if r.Result == api.Failed {
		outcome.Cause = cmp.Or(strings.Join(strings.Fields(r.Cause[:min(len(r.Cause), maxCause)]), " "), "its worker reported a failure")
	}
	return nil, desk.Report(in.ID, outcome)
}

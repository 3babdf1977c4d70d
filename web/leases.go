package web

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/internal/executor/lease"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/web/api"
)

const (
	// minLeaseWait gives the engine time to start a staged task for a worker that will not wait.
	minLeaseWait     = 100 * time.Millisecond
	defaultLeaseWait = 30 * time.Second
	maxLeaseWait     = 5 * time.Minute

	minLeaseTTL     = 100 * time.Millisecond
	defaultLeaseTTL = time.Minute
	maxLeaseTTL     = 24 * time.Hour

	// brokerPollInterval is how often a request looks again at a job that is starting or ending.
	brokerPollInterval = 10 * time.Millisecond

	maxHostBytes = 255
)

// errNoTask says that a broker had no task for a worker, which may be because the job has ended.
var errNoTask = errors.New("no task was leased")

func (s *server) registerLeases() {
	register(s, s.takeLease, operation{
		id: "lease", route: "POST /jobs/{name}/leases", roles: workers, unlogged: true,
		summary: "Wait for a job's next task",
	})
	register(s, s.renewLease, operation{
		id: "renewLease", route: "POST /jobs/{name}/leases/{id}/renew", roles: workers, unlogged: true,
		summary: "Keep a lease",
	})
	register(s, s.reportLease, operation{
		id: "reportLease", route: "POST /jobs/{name}/leases/{id}/report", roles: workers, unlogged: true,
		summary: "Say how a leased task ended",
	})
}

// brokerOf returns a job's broker, or nil if the job has not run since the daemon started.
// It caches open brokers, which spares the engine two calls for each request of a worker.
func (s *server) brokerOf(key auth.Key, name string) (*lease.Broker, error) {
	if cached, ok := s.brokers.Load(name); ok {
		if broker := cached.(*lease.Broker); broker.IsOpen() {
			return broker, checkJobVisible(key, broker.Job())
		}
	}
	job, err := s.jobForWorkers(key, name)
	if err != nil {
		return nil, err
	}
	if job.FetchOn == model.FetchOnWorkers || job.UsesNodes() && !job.Lease {
		return nil, model.Mark(model.ErrConflict,
			fmt.Errorf("job %q gives its tasks only to nodes: start `sluice worker --node-dir DIR`", name))
	}
	source, ok := scheduler.ExecutorAs[lease.Source](s.engine.Jobs(), name)
	// Another job may have taken the name since visibleJob looked.
	if !ok || source.Leases().Job().ID != job.ID {
		return nil, nil
	}
	broker := source.Leases()
	s.brokers.Store(name, broker)
	broker.AfterClose(func() { s.brokers.CompareAndDelete(name, broker) })
	return broker, nil
}

// leaseTerms is a LeaseRequest with its defaults filled in.
type leaseTerms struct {
	wait, ttl time.Duration
	scratch   bool
	download  bool
}

func termsOf(r *api.LeaseRequest) (leaseTerms, error) {
	r = cmp.Or(r, &api.LeaseRequest{})
	terms := leaseTerms{wait: defaultLeaseWait, ttl: cmp.Or(r.TTL.Std(), defaultLeaseTTL), scratch: r.Scratch, download: r.Download}
	if r.Wait != nil {
		terms.wait = max(r.Wait.Std(), minLeaseWait)
	}
	if terms.wait > maxLeaseWait {
		return terms, model.FieldErrorf("wait", "wait may be at most %v", maxLeaseWait)
	}
	if terms.ttl < minLeaseTTL || terms.ttl > maxLeaseTTL {
		return terms, model.FieldErrorf("ttl", "ttl may be from %v to %v", minLeaseTTL, maxLeaseTTL)
	}
	return terms, nil
}

func (s *server) takeLease(
	ctx context.Context, key auth.Key, in *namedRequest[*api.LeaseRequest],
) (*reply[api.LeaseReply], error) {
	terms, err := termsOf(in.Body)
	if err != nil {
		return nil, err
	}
	deadline := time.Now().Add(terms.wait)
	for {
		granted, err := s.tryLease(ctx, key, in.Name, terms, deadline)
		if !errors.Is(err, errNoTask) {
			return replyWith(api.LeaseReply{Answer: api.Leased, Lease: granted}, err)
		}
		status, err := s.engine.Jobs().Status(in.Name)
		if err != nil {
			return nil, err
		}
		if status.State.Ended() {
			return replyWith(api.LeaseReply{Answer: api.Finished, State: status.State, Reason: status.Reason}, nil)
		}
		if ctx.Err() != nil || !time.Now().Before(deadline) {
			return replyWith(api.LeaseReply{Answer: api.Wait, State: status.State, Reason: status.Reason}, nil)
		}
		// The job has no open broker: it is starting, or its end is about to be committed.
		time.Sleep(brokerPollInterval)
	}
}

// tryLease waits at the job's current broker until the deadline. It fails with errNoTask if that gives nothing.
func (s *server) tryLease(
	ctx context.Context, key auth.Key, job string, terms leaseTerms, deadline time.Time,
) (*api.Lease, error) {
	broker, err := s.brokerOf(key, job)
	if err != nil {
		return nil, err
	}
	if broker == nil {
		return nil, errNoTask
	}
	waiting, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	attempt, err := broker.Take(waiting, terms.ttl)
	if err != nil {
		if waiting.Err() != nil || errors.Is(err, lease.ErrClosed) {
			return nil, errNoTask
		}
		return nil, err
	}
	terms.scratch = terms.scratch || broker.Job().Scratch > 0
	granted, err := s.describeLease(ctx, broker, attempt, terms)
	if err != nil {
		// This fails only if the attempt has gone back to the queue already.
		_ = broker.Report(attempt.Token, executor.Outcome{Result: executor.Returned})
	}
	if errors.Is(err, lease.ErrLost) {
		return nil, errNoTask
	}
	return granted, err
}

// describeLease fails if the worker has gone, or has lost its token, while it waited.
func (s *server) describeLease(
	ctx context.Context, broker *lease.Broker, a executor.Attempt, terms leaseTerms,
) (*api.Lease, error) {
	if !s.stillValid(ctx) {
		return nil, access.Denyf("the token has been revoked, or has expired")
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	granted := &api.Lease{
		ID:         a.Token,
		Task:       a.Task,
		Paths:      a.Inputs,
		With:       a.With,
		Slot:       a.Slot,
		TTLSeconds: terms.ttl.Seconds(),
	}
	if terms.scratch {
		scratch, err := a.Scratch()
		if err == nil {
			err = cleanup.ShareScratch(scratch)
		}
		if err != nil {
			return nil, err
		}
		granted.Scratch = scratch
	}
	if terms.download {
		granted.Downloads = downloadsOf(broker, a)
	}
	granted.Escape()
	return granted, nil
}

// LeaseParams names a lease in a path.
type LeaseParams struct {
	NameParam
	ID string `path:"id" doc:"The lease's ID."`
}

// brokerOfLease is brokerOf for a request about a lease that has been given.
func (s *server) brokerOfLease(key auth.Key, in LeaseParams) (*lease.Broker, error) {
	broker, err := s.brokerOf(key, in.Name)
	if err == nil && broker == nil {
		return nil, lease.Unknown(in.ID)
	}
	return broker, err
}

func (s *server) renewLease(_ context.Context, key auth.Key, in *LeaseParams) (*empty, error) {
	broker, err := s.brokerOfLease(key, *in)
	if err != nil {
		return nil, err
	}
	return nil, broker.Renew(in.ID)
}

type reportRequest struct {
	LeaseParams
	Body api.Report
}

func (s *server) reportLease(_ context.Context, key auth.Key, in *reportRequest) (*empty, error) {
	broker, err := s.brokerOfLease(key, in.LeaseParams)
	if err != nil {
		return nil, err
	}
	return nil, broker.Report(in.ID, outcomeOf(in.Body, broker.Job()))
}

var executorResults = map[api.Result]executor.Result{
	api.Succeeded: executor.Succeeded,
	api.Failed:    executor.Failed,
	api.Returned:  executor.Returned,
}

// outcomeOf cuts a worker's report down to what the journal keeps.
func outcomeOf(r api.Report, job model.Job) executor.Outcome {
	r = r.Shortened()
	outcome := executor.Outcome{Result: executorResults[r.Result], Command: r.Command, Log: []byte(r.Log)}
	if r.Result == api.Failed {
		words := strings.Fields(r.Cause)
		outcome.Cause = cmp.Or(strings.Join(words, " "), "its worker reported a failure")
	}
	// Pilots run the job's own command. Other workers are strangers, who must not make the daemon look at paths.
	isPilot := job.Pilots > 0
	if isPilot {
		outcome.FullDisk = (*executor.FullDisk)(r.FullDisk)
	}
	if run := r.Execution; run != nil {
		run.Host = run.Host[:min(len(run.Host), maxHostBytes)]
		if !isPilot {
			run.Inputs = nil
			run.Outputs = nil
		}
		outcome.Execution = run
	}
	return outcome
}

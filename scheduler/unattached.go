package scheduler

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice/sluice/executor"
)

// An unattachedExecutor stands in for an executor that could not be made although
// a batch system may still be running its attempts. It starts nothing, and holds on
// to their inputs until a later start re-attaches them or the job is cancelled.
type unattachedExecutor struct {
	cause    error
	attempts int
	withdraw func(context.Context) error
}

func (x unattachedExecutor) Traits() executor.Traits {
	return executor.Traits{OwnSlots: x.attempts, OnDemand: true, Durable: true}
}

func (x unattachedExecutor) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	a.Waiting(fmt.Sprintf("its tasks may still be running, and cannot be re-attached (%v): "+
		"mend that and restart Sluice, or cancel the job", x.cause))
	<-ctx.Done()
	return executor.Outcome{Result: executor.Returned}
}

func (x unattachedExecutor) Close(ctx context.Context, _ bool) error {
	if errors.Is(context.Cause(ctx), executor.ErrDetach) {
		return nil
	}
	return x.withdraw(ctx)
}

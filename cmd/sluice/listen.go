package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

func (r *runner) addListenFlag(*pflag.FlagSet) {}

// listen runs once the engine is open, before the job is launched. Stop runs before the engine is closed.
func (r *runner) listen(context.Context) (stop func(), err error) { return func() {}, nil }

func (s *site) newLeaseExecutor(context.Context, model.Job, executor.Site) (executor.Executor, error) {
	return nil, model.Invalidf("leases are not supported")
}

package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

func addClusterFlags(*pflag.FlagSet, *model.Cluster) {}

func (s *site) newBatchExecutor(context.Context, model.Job, executor.Site) (executor.Executor, error) {
	return nil, model.Invalidf("batch systems are not supported")
}

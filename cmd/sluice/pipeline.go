package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
)

func (r *request) addPipelineFlags(*pflag.FlagSet) {}

// completePipeline runs once the flags are parsed and WorkDir is set.
func (r *request) completePipeline() error { return nil }

func (s *site) newPipelineExecutor(context.Context, model.Job, executor.Site) (executor.Executor, error) {
	return nil, model.Invalidf("pipelines are not supported")
}

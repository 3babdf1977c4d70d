package main

import (
	"context"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/model"
)

func (r *runner) addFailedFlag(*pflag.FlagSet) {}

// writeFailed runs when the job has stopped, while the engine is still open.
func (r *runner) writeFailed(context.Context, model.JobID) error { return nil }

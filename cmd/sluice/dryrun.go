package main

import (
	"context"

	"github.com/sluice/sluice/model"
)

func (r *runner) showPlan(context.Context) error { return model.Invalidf("--dry-run is not supported") }

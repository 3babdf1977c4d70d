package executor

import (
	"context"

	"github.com/sluice/sluice/model"
)

// A Filter is an Executor that knows of files for which there is nothing to do. Those are never fetched.
type Filter interface {
	// Wanted says for each file whether it needs a task. It is called as tasks
	// are planned, with many files at a time. An error stops the job.
	Wanted(ctx context.Context, files []model.File) ([]bool, error)
}

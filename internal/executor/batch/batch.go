package batch

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

// Options say where batch jobs' output goes, and how pilots connect.
type Options struct {
	// A task's output reaches Stdout and Stderr once the task has ended.
	local.Options
	// Access says how pilots reach the job's leases. It must give the same answer after a restart.
	Access func() (client.Options, error)

	timeouts timeouts
}

// New returns the executor for a job that runs on a batch system, having
// checked all that can be checked before anything is fetched.
func New(job model.Job, site executor.Site, options Options) (executor.Executor, error) {
	template, err := command.Parse(job.JobSpec)
	if err != nil {
		return nil, err
	}
	if job.WorkDir == "" {
		if job.WorkDir, err = os.Getwd(); err != nil {
			return nil, err
		}
	}
	if err := checkTransferredOutputs(job.JobSpec); err != nil {
		return nil, err
	}
	if !job.Transfer || isTransferred(template.Program()) {
		if _, err := local.FindProgram(template.Program(), job.WorkDir); err != nil {
			return nil, err
		}
	}
	q, err := openValidated(job.Cluster, site, options)
	if err != nil {
		return nil, err
	}
	output := local.NewOutput(options.Stdout, options.Stderr)
	if job.Pilots > 0 {
		return startPilots(q, job, site, options.Access, output), nil
	}
	return &taskExecutor{queue: q, spec: job.JobSpec, site: site, template: template, output: output}, nil
}

func openValidated(cluster model.Cluster, site executor.Site, options Options) (*queue, error) {
	q, err := openQueue(cluster, site, options)
	if err != nil {
		return nil, err
	}
	if err := q.validate(); err != nil {
		q.stop()
		return nil, err
	}
	return q, nil
}

// Withdraw removes the batch jobs that an earlier executor for the site has left running.
// It keeps them if an executor for the next cluster can re-attach to them, so pass the
// zero Cluster to remove them in any case.
func Withdraw(ctx context.Context, site executor.Site, next model.Cluster) error {
	previous, err := load[model.Cluster](filepath.Join(site.Dir, queueDir, clusterFile))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if canReattach(previous, next) {
		return nil
	}
	q, err := openQueue(previous, site, Options{})
	if err != nil {
		return fmt.Errorf("remove the jobs that an earlier run has left in the queue: %w", err)
	}
	return q.close(ctx, false)
}

func canReattach(previous, next model.Cluster) bool {
	return previous.On == next.On &&
		previous.Transfer == next.Transfer &&
		(previous.Pilots > 0) == (next.Pilots > 0) &&
		previous.UsesNodes() == next.UsesNodes() &&
		slurmCluster(previous.SubmitArgs, nil) == slurmCluster(next.SubmitArgs, nil)
}

package batch

import (
	"context"
	"os"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/executor/command"
	"github.com/sluice/sluice/executor/local"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

// Options say how batch jobs are joined to the world.
type Options struct {
	// Output arrives when a task has ended.
	local.Options
	// Access says how pilots reach the job's leases. It gives the same answer after a restart.
	Access   func() (client.Options, error)
	Patience Patience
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
	if !job.Transfer || isCarried(template.Program()) {
		if _, err := local.FindProgram(template.Program(), job.WorkDir); err != nil {
			return nil, err
		}
	}
	q, err := openVetted(job.Cluster, site, options)
	if err != nil {
		return nil, err
	}
	output := local.NewOutput(options.Stdout, options.Stderr)
	if job.Pilots > 0 {
		return startPilots(q, job, site, options.Access, output), nil
	}
	return &tasks{queue: q, spec: job.JobSpec, site: site, template: template, output: output}, nil
}

func openVetted(cluster model.Cluster, site executor.Site, options Options) (*queue, error) {
	q, err := openQueue(cluster, site, options)
	if err != nil {
		return nil, err
	}
	if err := q.vet(); err != nil {
		q.stop()
		return nil, err
	}
	return q, nil
}

// Withdraw removes the batch jobs that an executor for the site has left running.
func Withdraw(ctx context.Context, cluster model.Cluster, site executor.Site) error {
	q, err := openQueue(cluster, site, Options{})
	if err != nil {
		return err
	}
	return q.close(ctx, false)
}

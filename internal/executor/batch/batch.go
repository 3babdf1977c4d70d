package batch

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/executor/local"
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

// Withdraw removes the batch jobs that an earlier executor for the site has left
// running, unless one for the given cluster could follow them. The zero Cluster can follow none.
func Withdraw(ctx context.Context, site executor.Site, unless model.Cluster) error {
	was, err := load[model.Cluster](filepath.Join(site.Dir, queueDir, clusterFile))
	if os.IsNotExist(err) {
		return nil
	} else if err != nil {
		return err
	}
	if was.On == unless.On && was.Transfer == unless.Transfer && (was.Pilots > 0) == (unless.Pilots > 0) {
		return nil
	}
	q, err := openQueue(was, site, Options{})
	if err != nil {
		return fmt.Errorf("remove the jobs that an earlier run has left in the queue: %w", err)
	}
	return q.close(ctx, false)
}

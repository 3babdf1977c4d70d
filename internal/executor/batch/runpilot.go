package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/internal/executor/worker"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

// A pilotSpec makes a batch job a worker.
type pilotSpec struct {
	Access client.Options
	Idle   time.Duration
	// IsNode says that the pilot stages files on its own disk.
	IsNode bool
}

// A NodePilot is a pilot that stages files on its own disk.
type NodePilot struct {
	Access client.Options
	Job    string
	// Name is the batch system's for the machine.
	Name string
	// Isolated says that the pilot shares no directory with the site.
	Isolated bool
	Idle     time.Duration
	// Deadline, unless it is zero, is when the batch system will stop it.
	Deadline time.Time
}

// A NodeRunner works as a node until there is no more to do. It fails only for a fault of that node.
type NodeRunner func(context.Context, NodePilot) error

// runNode is called on the node, in the pilot's folder.
func (s *jobSpec) runNode(ctx context.Context, run NodeRunner) (executor.Outcome, error) {
	if s.Spec.Transfer {
		// This copy of the spec is on the node's disk, and has the job's token. HTCondor wants its outputs to exist.
		if err := errors.Join(os.Truncate(specFile, 0), os.MkdirAll(transferDir, 0o777)); err != nil {
			return executor.Outcome{}, err
		}
	}
	adoptEnvironment(s.Env)
	host, _ := os.Hostname()
	pilot := NodePilot{
		Access: s.Pilot.Access, Job: s.Spec.Name, Name: cmp.Or(os.Getenv("SLURMD_NODENAME"), host),
		Isolated: s.Spec.Transfer, Idle: s.Pilot.Idle, Deadline: timeLimit(s.Spec.WallTime),
	}
	outcome := executor.Outcome{Result: executor.Succeeded, Execution: &model.Execution{Host: pilot.Name}}
	return outcome, withHostname(run(ctx, pilot))
}

// spoolPrefix is where, in the queue's directory, pilots leave an attempt's output.
func spoolPrefix(token string) string { return "output/" + token + "." }

// run leases and runs tasks until there are no more. It is called on the node, in the pilot's folder.
func (p pilotSpec) run(ctx context.Context, spec model.JobSpec, e *local.Executor) error {
	c, err := client.New(p.Access)
	if err != nil {
		return err
	}
	defer c.Close()
	// A worker waits out a long absence, but a node that has no route here should say so at once.
	if _, err := c.Job(ctx, spec.Name); err != nil {
		return fmt.Errorf("%w; pilots need a route to the machine that runs Sluice", err)
	}
	w := worker.Worker{
		Client: c, Job: spec.Name, Scratch: command.NeedsScratch(spec) || e.IsConfined(),
		Idle: p.Idle, Deadline: timeLimit(spec.WallTime),
		Run: func(ctx context.Context, a executor.Attempt) executor.Outcome {
			return runSpooled(ctx, e, a, "../"+spoolPrefix(a.Token))
		},
	}
	if _, err := w.Work(ctx); ctx.Err() == nil {
		return err
	}
	return nil
}

// timeLimit returns a time a little before the batch system will stop this job, or zero if that is not known.
func timeLimit(demand model.Duration) time.Time {
	limit := demand.Std()
	if end, err := strconv.ParseInt(os.Getenv("SLURM_JOB_END_TIME"), 10, 64); err == nil && limit == 0 {
		limit = time.Until(time.Unix(end, 0))
	}
	if limit <= 0 {
		return time.Time{}
	}
	return time.Now().Add(limit - min(limit/10, 30*time.Second))
}

// Package local runs tasks as processes on this machine.
package local

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/sensors"
)

// Options say where tasks' output goes, and what environment they get.
type Options struct {
	// Stdout and Stderr get the tasks' output in whole lines, one Write at a
	// time. Where one is nil, that output is kept only in Outcome.Log.
	Stdout, Stderr io.Writer
	// Env is the tasks' whole environment. Nil stands for this process's.
	Env []string
	// Confine, unless it is nil, gives the policy under which the next task runs. Its error stops the job.
	Confine func() (confine.Policy, error)
}

// An Executor runs the attempts of one job, each in a process group of its own.
type Executor struct {
	spec     model.JobSpec
	template *command.Template
	site     executor.Site
	host     string
	maxSlots int
	output   Output
	launcher *launcher
	slurm    *slurmSignalProbe // nil outside a Slurm job
	crowd    crowdLimit
	// sandboxes is nil unless the tasks are confined.
	sandboxes *sandboxCache
}

// New checks that the job's command can be run. The caller must Close the Executor.
func New(spec model.JobSpec, site executor.Site, options Options) (*Executor, error) {
	template, err := command.Parse(spec)
	if err != nil {
		return nil, err
	}
	e := &Executor{spec: spec, template: template, site: site, output: NewOutput(options.Stdout, options.Stderr)}
	if options.Confine != nil {
		e.sandboxes = &sandboxCache{currentPolicy: options.Confine}
	}
	program, err := e.findProgram()
	if err != nil {
		return nil, err
	}
	e.host, _ = os.Hostname() // the record can do without
	if e.maxSlots, err = slotsThatFit(spec.Cluster); err != nil {
		return nil, err
	}
	if e.launcher, err = newLauncher(program, spec.WorkDir, options.Env, site.ID); err != nil {
		return nil, err
	}
	if e.slurm, err = startSlurmSignalProbe(); err != nil {
		return nil, errors.Join(err, e.launcher.close())
	}
	return e, nil
}

// slotsThatFit is how many tasks this machine has the CPUs and memory for, or zero if the job states no needs.
// A task that asks for more than there is runs alone, so that one command fits a laptop and a cluster.
func slotsThatFit(needs model.Cluster) (int, error) {
	if needs.CPUs <= 0 && needs.Memory <= 0 {
		return 0, nil
	}
	memory, err := sensors.UsableMemory()
	if err != nil {
		return 0, err
	}
	slots := int(memory / max(1, needs.Memory))
	if needs.CPUs > 0 {
		slots = min(slots, sensors.UsableCPUs()/needs.CPUs)
	}
	return max(1, slots), nil
}

// Traits says that attempts use the site's slots and end with Sluice.
func (e *Executor) Traits() executor.Traits { return executor.Traits{MaxSlots: e.maxSlots} }

// Run implements executor.Executor.
func (e *Executor) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	return e.RunTo(ctx, a, e.output.For(a))
}

// RunTo is Run for an attempt whose output goes somewhere of its own.
func (e *Executor) RunTo(ctx context.Context, a executor.Attempt, to Output) executor.Outcome {
	if a.Feed == nil {
		return e.run(ctx, a, to)
	}
	return a.Feed(ctx, e.spec.HashInputs, func(ctx context.Context) executor.Outcome { return e.run(ctx, a, to) })
}

func (e *Executor) run(ctx context.Context, a executor.Attempt, to Output) executor.Outcome {
	r := &attemptRun{executor: e, attempt: a, output: to}
	others, err := e.crowd.enter(ctx, r.sayWaiting)
	crowdedOut := false
	if err == nil {
		err = r.execute(ctx)
		crowdedOut = e.crowd.leave(others, err != nil, r.log.bytes())
	}
	outcome := executor.Outcome{Command: r.command.Shown, Log: r.log.bytes(), Execution: r.execution}
	switch {
	case err == nil:
		outcome.Result = executor.Succeeded
	case ctx.Err() != nil:
		outcome.Result = executor.Returned
		outcome.Cause = "stopped"
	case (errors.Is(err, ErrOutputLost) || errors.Is(err, errNotAllowed)) && e.site.Fail != nil:
		e.site.Fail(err)
		outcome.Result = executor.Returned
		outcome.Cause = err.Error()
	case crowdedOut:
		outcome.Result = executor.Returned
		outcome.Cause = err.Error()
	default:
		outcome.Result = executor.Failed
		outcome.Cause = err.Error()
		outcome.FullDisk = r.fullDisk
	}
	return outcome
}

// Close ends whatever the job's tasks have left running.
func (e *Executor) Close(context.Context, bool) error {
	e.slurm.stop()
	return e.launcher.close()
}

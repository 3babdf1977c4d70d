// Package local runs tasks as processes on this machine.
package local

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/model"
)

// Options say how tasks are joined to the world.
type Options struct {
	// Stdout and Stderr get the tasks' output in whole lines, one Write at a
	// time. Where one is nil, that output is kept only in Outcome.Log.
	Stdout, Stderr io.Writer
	// Env is the tasks' whole environment. Nil stands for this process's.
	Env []string
}

// An Executor runs the attempts of one job, each in a process group of its own.
type Executor struct {
	template *command.Template
	timeout  model.Duration
	site     executor.Site
	output   Output
	launcher launcher
	lookout  *lookout
}

// New checks that the job's command can be run. The caller must Close the Executor.
func New(spec model.JobSpec, site executor.Site, options Options) (*Executor, error) {
	template, err := command.Parse(spec)
	if err != nil {
		return nil, err
	}
	program, err := FindProgram(template.Program(), spec.WorkDir)
	if err != nil {
		return nil, err
	}
	null, err := os.Open(os.DevNull)
	if err != nil {
		return nil, err
	}
	guard, err := startGuard(site.ID)
	if err != nil {
		return nil, errors.Join(err, null.Close())
	}
	environment := (&exec.Cmd{Env: options.Env, Dir: spec.WorkDir}).Environ()
	e := &Executor{template: template, timeout: spec.Timeout, site: site, output: NewOutput(options.Stdout, options.Stderr)}
	e.launcher = launcher{program: program, dir: spec.WorkDir, env: environment, stdin: null, guard: guard, apart: apartFromTerminal()}
	if e.lookout, err = postLookout(); err != nil {
		return nil, errors.Join(err, e.Close(context.Background(), false))
	}
	return e, nil
}

// FindProgram returns the absolute path of what a job in workDir means by name.
func FindProgram(name, workDir string) (string, error) {
	if workDir != "" {
		if info, err := os.Stat(workDir); err != nil || !info.IsDir() {
			return "", model.Invalidf("the working directory %s is missing: create it, or choose another", workDir)
		}
	}
	here := name
	if !filepath.IsAbs(name) {
		var err error
		if here, err = filepath.Abs(filepath.Join(workDir, name)); err != nil {
			return "", err
		}
	}
	sought := name
	if strings.Contains(name, "/") {
		sought = here
	}
	program, err := exec.LookPath(sought)
	info, statErr := os.Stat(here)
	switch {
	case err == nil:
		return program, nil
	case statErr == nil && !info.IsDir() && sought == here:
		return "", model.Invalidf("the command %s is not executable: run chmod +x %[1]s", name)
	case statErr == nil && !info.IsDir():
		return "", model.Invalidf("the command %s was not found on PATH: for the one in the working directory, write ./%[1]s", name)
	case strings.Contains(name, " "):
		return "", model.Invalidf("the command %q was not found: drop the quotes around it, or give it to --shell", name)
	}
	return "", model.Invalidf("the command %s was not found: check its spelling, or give its full path", name)
}

// Traits says that attempts use the site's slots and end with Sluice.
func (*Executor) Traits() executor.Traits { return executor.Traits{} }

// Run sees one attempt through.
func (e *Executor) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	return e.RunTo(ctx, a, e.output)
}

// RunTo is Run for an attempt whose output goes somewhere of its own.
func (e *Executor) RunTo(ctx context.Context, a executor.Attempt, to Output) executor.Outcome {
	if ctx.Err() != nil {
		return executor.Outcome{Result: executor.Returned, Cause: "stopped"}
	}
	run, err := e.template.Expand(a)
	if err != nil {
		return executor.Outcome{Result: executor.Failed, Cause: err.Error()}
	}
	var log tail
	err = e.run(ctx, run, to, &log)
	outcome := executor.Outcome{Result: executor.Succeeded, Command: run.Shown, Log: log.bytes()}
	switch {
	case err == nil:
	case errors.Is(err, ErrOutputLost) && e.site.Fail != nil:
		e.site.Fail(err)
		outcome.Result, outcome.Cause = executor.Returned, err.Error()
	case ctx.Err() != nil:
		outcome.Result, outcome.Cause = executor.Returned, "stopped"
	default:
		outcome.Result, outcome.Cause = executor.Failed, err.Error()
	}
	return outcome
}

func (e *Executor) run(ctx context.Context, run command.Invocation, to Output, log *tail) error {
	timed := ctx
	if e.timeout > 0 {
		var cancel context.CancelFunc
		timed, cancel = context.WithTimeoutCause(ctx, time.Duration(e.timeout), fmt.Errorf("timed out after %s", e.timeout))
		defer cancel()
	}
	launch := func(stdout *os.File, sinks ...*sink) error {
		return cmp.Or(e.launcher.run(timed, run.Args, log, stdout, sinks...), e.lookout.confirm(ctx))
	}
	switch {
	case run.Stdout != "":
		return WriteWhole(run.Stdout, func(file *os.File) error { return launch(file, to.stderr) })
	case to.stdout == nil && to.stderr == nil:
		return launch(nil, nil) // one pipe does for both
	}
	return launch(nil, to.stdout, to.stderr)
}

// Close ends whatever the job's tasks have left running.
func (e *Executor) Close(context.Context, bool) error {
	e.lookout.dismiss()
	return errors.Join(e.launcher.guard.dismiss(), e.launcher.stdin.Close())
}

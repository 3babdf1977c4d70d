package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/internal/executor/local"
)

// RunJob is the whole of a batch job. It runs the spec in the working
// directory and leaves the result there. The caller ends ctx at SIGTERM.
func RunJob(ctx context.Context, runNode NodeRunner) error {
	spec, err := load[jobSpec](specFile)
	if err != nil {
		return fmt.Errorf("this job has been withdrawn, or this machine cannot see its folder: %w", err)
	}
	if exists(resultFile) {
		// The job was requeued just as it ended.
		return nil
	}
	ctx, stop := context.WithCancel(ctx)
	var heartbeats sync.WaitGroup
	defer heartbeats.Wait()
	defer stop()
	heartbeats.Go(func() {
		sendHeartbeats(ctx, cmp.Or(spec.Heartbeat, defaultTimeouts.Heartbeat))
		stop()
	})

	outcome := executor.Outcome{Result: executor.Returned, Cause: "it was interrupted"}
	if !spec.Once || !exists(startedFile) {
		if err := markStarted(); err != nil {
			return err
		}
		if outcome, err = spec.execute(ctx, runNode); err != nil {
			outcome.Result = executor.Failed
			outcome.Cause = err.Error()
		}
	}
	if outcome.Result != executor.Succeeded && ctx.Err() != nil && !spec.Once {
		// With no result, a job that is requeued runs again.
		return errors.Join(errors.New("this job has been stopped"), os.Remove(startedFile))
	}
	if spec.Spec.Transfer {
		if err := spec.removeInputs(); err != nil {
			return err
		}
	}
	return save(resultFile, outcome)
}

// markStarted writes startedFile and then checks for the spec. Sluice removes the spec and then
// checks for startedFile. So either Sluice waits for this job, or the job does not begin.
func markStarted() error {
	if err := os.WriteFile(startedFile, nil, 0o600); err != nil {
		return err
	}
	if withdrawn() {
		return errors.Join(errors.New("this job has been withdrawn"), os.Remove(startedFile))
	}
	return nil
}

func (s *jobSpec) execute(ctx context.Context, runNode NodeRunner) (outcome executor.Outcome, err error) {
	if s.Pilot != nil && s.Pilot.IsNode {
		return s.runNode(ctx, runNode)
	}
	folder, err := os.Getwd()
	if err == nil && s.Spec.Transfer {
		err = s.unpack(folder)
	}
	if err == nil && s.Self {
		s.Spec.Command[0], err = os.Executable()
	}
	if err != nil {
		return outcome, err
	}
	adoptEnvironment(s.Env)
	e, err := local.New(s.Spec, executor.Site{ID: folder}, s.localOptions())
	if err != nil {
		return outcome, withHostname(err)
	}
	defer func() { err = cmp.Or(err, e.Close(ctx, false)) }()
	if s.Pilot != nil {
		return executor.Outcome{Result: executor.Succeeded}, withHostname(s.Pilot.run(ctx, s.Spec, e))
	}
	// A run that was evicted may have left output.
	_ = os.Remove(stdoutFile)
	_ = os.Remove(stderrFile)
	a := executor.Attempt{
		Task: s.Task, Slot: s.Slot, Inputs: s.Inputs, With: s.With,
		Scratch: func() (string, error) { return s.Scratch, nil },
	}
	return runSpooled(ctx, e, a, ""), nil
}

func (s *jobSpec) localOptions() (options local.Options) {
	if s.Confinement != nil {
		options.Confine = func() (confine.Policy, error) { return *s.Confinement, nil }
	}
	return options
}

func withHostname(err error) error {
	if err == nil {
		return nil
	}
	host, _ := os.Hostname()
	return fmt.Errorf("on %s: %w", host, err)
}

// adoptEnvironment adds the submitter's variables to those that the batch
// system has set for this slot, such as its GPUs. Only PATH is replaced.
func adoptEnvironment(env []string) {
	// HTCondor starts jobs with no PATH.
	if os.Getenv("PATH") == "" {
		env = append([]string{"PATH=/usr/local/bin:/usr/bin:/bin"}, env...)
	}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if _, set := os.LookupEnv(name); !set || name == "PATH" {
			_ = os.Setenv(name, value) // This fails only for a name that no program could read.
		}
	}
}

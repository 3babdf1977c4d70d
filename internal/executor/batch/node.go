package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/local"
)

// Obey is the whole of a batch job: it carries out the order in the working
// directory and leaves the result there. Ctx should end at SIGTERM.
func Obey(ctx context.Context) error {
	o, err := load[order](orderFile)
	if err != nil {
		return fmt.Errorf("this job has been withdrawn, or this machine cannot see its folder: %w", err)
	}
	if _, err := os.Stat(resultFile); err == nil {
		return nil // it was requeued just as it ended
	}
	outcome := executor.Outcome{Result: executor.Returned, Cause: "it was interrupted"}
	if _, missing := os.Stat(startedFile); missing != nil || !o.Once {
		if err := os.WriteFile(startedFile, nil, 0o600); err != nil {
			return err
		}
		if outcome, err = o.carryOut(ctx); err != nil {
			outcome.Result, outcome.Cause = executor.Failed, err.Error()
		}
	}
	if outcome.Result != executor.Succeeded && ctx.Err() != nil && !o.Once {
		_ = os.Remove(startedFile)
		return errors.New("the batch system has stopped this job")
	}
	if o.Spec.Transfer {
		if err := o.lighten(); err != nil {
			return err
		}
	}
	return save(resultFile, outcome)
}

func (o *order) carryOut(ctx context.Context) (outcome executor.Outcome, err error) {
	folder, err := os.Getwd()
	if err == nil && o.Spec.Transfer {
		err = o.unpack(folder)
	}
	if err == nil && o.Self {
		o.Spec.Command[0], err = os.Executable()
	}
	if err != nil {
		return outcome, err
	}
	adoptEnvironment(o.Env)
	e, err := local.New(o.Spec, executor.Site{ID: folder}, local.Options{})
	if err != nil {
		return outcome, onThisMachine(err)
	}
	defer func() { err = cmp.Or(err, e.Close(ctx, false)) }()
	if o.Pilot != nil {
		return executor.Outcome{Result: executor.Succeeded}, onThisMachine(o.Pilot.fly(ctx, o.Spec, e))
	}
	_, _ = os.Remove(stdoutFile), os.Remove(stderrFile) // of a run that was evicted
	a := executor.Attempt{Task: o.Task, Slot: o.Slot, Inputs: o.Inputs, With: o.With, Scratch: func() (string, error) { return o.Scratch, nil }}
	return runSpooled(ctx, e, a, ""), nil
}

func onThisMachine(err error) error {
	if err == nil {
		return nil
	}
	host, _ := os.Hostname()
	return fmt.Errorf("on %s: %w", host, err)
}

// adoptEnvironment adds the submitter's variables to those that the batch
// system has set for this slot, such as its GPUs. Only PATH is replaced.
func adoptEnvironment(env []string) {
	if os.Getenv("PATH") == "" { // as HTCondor leaves it
		env = append([]string{"PATH=/usr/local/bin:/usr/bin:/bin"}, env...)
	}
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		if _, set := os.LookupEnv(name); !set || name == "PATH" {
			_ = os.Setenv(name, value) // only a name that no program could read is refused
		}
	}
}

package batch

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/model"
)

// DefaultSlots caps the tasks that a job has in the queue, unless it sets a cap itself.
const DefaultSlots = 100

// A taskExecutor submits a batch job for each attempt.
type taskExecutor struct {
	*queue
	spec     model.JobSpec
	site     executor.Site
	template *command.Template
	output   local.Output

	lostOnce sync.Map // holds the numbers of the tasks that have had a job lost
}

func (t *taskExecutor) Traits() executor.Traits {
	return executor.Traits{OwnSlots: cmp.Or(t.spec.Slots, DefaultSlots), Durable: true}
}

func (t *taskExecutor) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	spec, run, err := t.specFor(a)
	if err != nil {
		return executor.Outcome{Result: executor.Failed, Cause: err.Error()}
	}
	outcome, err := t.runTask(ctx, t.newJob(a.Token, spec, a.Waiting), run.Stdout, t.output.For(a))
	outcome.Command = run.Shown
	if err == nil {
		return outcome
	}
	outcome.Result = executor.Returned
	outcome.Cause = err.Error()
	switch {
	case ctx.Err() != nil:
		outcome.Cause = "stopped"
	case errors.Is(err, errNoneAccepted), errors.Is(err, local.ErrOutputLost):
		t.site.Fail(err)
	case errors.Is(err, errLost):
		// Nodes fail through no fault of the task, but a task may also be what brings them down.
		if _, again := t.lostOnce.LoadOrStore(a.Task.Number, true); again {
			outcome.Result = executor.Failed
		}
	default:
		outcome.Result = executor.Failed
	}
	return outcome
}

// specFor expands the command here too, so that what cannot run is never submitted.
func (t *taskExecutor) specFor(a executor.Attempt) (jobSpec, command.Invocation, error) {
	spec := jobSpec{Spec: withoutSecrets(t.spec), Task: a.Task, Slot: a.Slot, Inputs: a.Inputs, With: a.With}
	// HTCondor does not always enforce its limit, and checks it only once a minute.
	if limit := t.spec.WallTime; t.spec.On == model.HTCondor && limit > 0 {
		spec.Spec.Timeout = min(cmp.Or(t.spec.Timeout, limit), limit)
	}
	spec.Task.Files = slices.Clone(spec.Task.Files)
	for i, file := range spec.Task.Files {
		spec.Task.Files[i].URLs = []model.URL{model.URL(file.URLs[0].String())}
	}
	spec.Task.Columns = map[string]string{}
	for name, cell := range a.Task.Columns {
		spec.Task.Columns[name] = command.Cell(cell)
	}
	run, err := t.template.Expand(a)
	if err == nil && (command.NeedsScratch(t.spec) || t.policy != nil) {
		spec.Scratch, err = a.Scratch()
	}
	return spec, run, err
}

func (t *taskExecutor) Close(ctx context.Context, complete bool) error {
	return t.close(ctx, complete)
}

// runTask runs a job whose spec is a task, and delivers what it has made.
// Stdout is the file that takes its standard output, if any.
func (q *queue) runTask(ctx context.Context, j *job, stdout string, to local.Output) (executor.Outcome, error) {
	original := j.spec
	if j.Transfer {
		if err := j.pack(); err != nil {
			return executor.Outcome{}, err
		}
	}
	outcome, err := j.run(ctx)
	if err != nil && q.noteDetach(ctx) {
		return outcome, err
	}
	defer q.retire(j.token)
	if err == nil && j.Transfer {
		err = j.collectOutputs(original, stdout)
		relocateOutputs(outcome.Execution, original.Spec.WorkDir, stdout)
	}
	return outcome, cmp.Or(err, replay(ctx, j.folder+"/", to))
}

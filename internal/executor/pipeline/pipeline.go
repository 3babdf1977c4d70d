// Package pipeline runs a job whose work is a GATES application. An attempt
// feeds one task's files to the application's dataset, and succeeds when every
// stage has handled their records.
package pipeline

import (
	"context"
	"errors"
	"io"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/model"
)

// ErrChanged fails a job whose stages hold records of files that have since
// changed or gone. Its checkpoint is discarded, so the next try starts afresh.
var ErrChanged = errors.New("files have changed or gone since the pipeline read them: run or retry the job, and it will start again from the first file")

// ErrFailed matches the error of a pipeline that had started, even if no task had ended.
var ErrFailed = errors.New("the pipeline failed")

// Options say where a pipeline runs and who sees its work.
type Options struct {
	// Options are the run's. Its result, size and checkpoints are the executor's to set.
	// An executor that has been made closes the placer.
	launch.Options
	// Stdout receives the result once it is whole, unless the job names a file for it. It may be nil.
	Stdout io.Writer
	// Delivered is called after that, so that the result can be followed by its notes.
	Delivered func(model.PipelineStatus)
	// Once keeps nothing after the result is given, so that the same job would read everything again.
	Once bool
}

// An Executor runs one job's pipeline.
type Executor struct {
	job     model.Job
	site    executor.Site
	options Options
	slots   int

	folder        *folder
	sizeEstimator sizeEstimator
	run           *launch.Run
	cancel        context.CancelFunc
	background    sync.WaitGroup

	resumed bool
	// versions sums those of the tasks that the stages hold.
	versions atomic.Uint64
	// finish waits for the stages to finish, and gives their result once.
	finish func() error
	result atomic.Pointer[string] // its path, once it is whole
}

// New starts an application, from its checkpoint if it has one, and sets the job's done marks to match.
func New(ctx context.Context, application *launch.Application, job model.Job, site executor.Site, options Options) (*Executor, error) {
	if err := Check(application, job.JobSpec); err != nil {
		return nil, err
	}
	folder, from, err := openFolder(site.Dir, application.Digest)
	if err != nil {
		return nil, err
	}
	if err := site.Rewind(from.Done.Has); err != nil {
		return nil, errors.Join(err, folder.close())
	}
	dataset := application.Dataset()
	// With two tasks for each reader, the next is always at hand.
	x := &Executor{job: job, site: site, options: options, slots: 2 * dataset.Copies, folder: folder, resumed: len(from.Done) > 0}
	x.finish = sync.OnceValue(x.deliver)
	x.versions.Store(from.Versions)
	run := options.Options
	run.Result, run.Size, run.Save, run.Resume = folder.spool, x.sizeEstimator.size, folder.save, from
	run.SaveAtEnd = !options.Once
	ctx, x.cancel = context.WithCancel(context.WithoutCancel(ctx))
	x.run = application.Start(ctx, run)
	x.background.Go(func() {
		if err := x.wait(); err != nil && !errors.Is(err, launch.ErrStopped) && ctx.Err() == nil {
			site.Fail(err)
		}
	})
	if dataset.Dataset.Deadline > 0 {
		x.background.Go(func() { x.sizeEstimator.follow(ctx, site) })
	}
	return x, nil
}

// Check refuses an application and a job that do not go together.
func Check(application *launch.Application, job model.JobSpec) error {
	switch {
	case application.Dataset() == nil:
		return model.Invalidf("%s has no <dataset> to read the job's files: add one, or start it with `sluice launch`", application.Location)
	case job.Timeout > 0:
		return model.Invalidf("a pipeline's tasks cannot time out one by one: give its <dataset> a deadline")
	case strings.Contains(job.Stdout, "{"):
		return model.Invalidf("a pipeline has one result, so %q cannot hold a placeholder: name one file", job.Stdout)
	case len(job.With) > 0 || job.Upload != model.Upload{} || job.Pilots > 0:
		return model.Invalidf("a pipeline takes none of with, upload and pilots: leave them out")
	}
	return nil
}

// wait waits for the run, and returns why it has no result.
func (x *Executor) wait() error {
	err := x.run.Wait()
	if errors.Is(err, launch.ErrRepeated) {
		return errors.Join(ErrChanged, x.folder.discard())
	}
	select {
	case <-x.run.Started():
		return model.Mark(ErrFailed, err)
	default:
		return err
	}
}

// Traits says that stages do not take the site's slots.
func (x *Executor) Traits() executor.Traits { return executor.Traits{OwnSlots: x.slots} }

// Run feeds one task to the pipeline.
func (x *Executor) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	task := launch.Task{Number: a.Task.Number, Version: version(a.Task)}
	for i, f := range a.Task.Files {
		task.Files = append(task.Files, launch.File{Name: f.Path, Path: a.Inputs[i]})
		x.sizeEstimator.staged(f, a.Inputs[i])
	}
	switch err := x.run.Feed(ctx, task); {
	case err == nil:
		x.versions.Add(task.Version)
		return executor.Outcome{Result: executor.Succeeded}
	case ctx.Err() == nil && !errors.Is(err, launch.ErrStopped):
		return executor.Outcome{Result: executor.Failed, Cause: err.Error()}
	}
	<-ctx.Done() // the job is ending, and the task must not be offered again meanwhile
	return executor.Outcome{Result: executor.Returned}
}

// Stop ends the streams where they stand, and gives the result so far. The caller then ends the job.
func (x *Executor) Stop() error {
	x.run.Stop()
	return x.finish()
}

// Close gives the result if the job is complete, and otherwise leaves a checkpoint if it can.
func (x *Executor) Close(ctx context.Context, complete bool) (err error) {
	defer func() {
		x.cancel()
		x.background.Wait()
		err = errors.Join(err, ClosePlacer(x.options.Placer), x.folder.close())
	}()
	if !complete {
		x.run.Suspend()
		<-x.run.Done()
		return nil
	}
	if x.resumed {
		if listed, err := sumVersions(ctx, x.site); err != nil {
			return err
		} else if listed != x.versions.Load() {
			return errors.Join(ErrChanged, x.folder.discard())
		}
	}
	defer context.AfterFunc(ctx, x.cancel)()
	x.run.EndFiles()
	return x.finish()
}

// ClosePlacer closes a placer that has anything to clear up.
func ClosePlacer(p gates.Placer) error {
	if closer, ok := p.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}

// Status is a snapshot of the pipeline, during its run or after it.
func (x *Executor) Status() model.PipelineStatus {
	status := x.run.Status()
	if path := x.result.Load(); path != nil {
		status.Result = *path
	}
	return status
}

// Pipeline returns the run, for watching.
func (x *Executor) Pipeline() *launch.Run { return x.run }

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
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/model"
)

// ErrChanged fails a job whose stages hold records of files that have since
// changed or gone. Its checkpoint is discarded, so the next try starts afresh.
var ErrChanged = errors.New("files have changed or gone since the pipeline read them: " +
	"run or retry the job, and it will start again from the first file")

// ErrFailed matches the error of a pipeline that had started, even if no task had ended.
var ErrFailed = errors.New("the pipeline failed")

// suspendTimeout bounds the wait for a last checkpoint, since a stage may hang while it saves.
const suspendTimeout = time.Minute

// Options say where a pipeline runs and who sees its work.
type Options struct {
	// The executor sets the result, size, timeout and checkpoints of these itself.
	// If New succeeds, the executor closes the placer.
	launch.Options
	// Stdout receives the result once it is whole, unless the job names a file for it. It may be nil.
	Stdout io.Writer
	// Delivered is called after that, so that the result can be followed by its notes.
	Delivered func(model.PipelineStatus)
	// Once discards the checkpoint when the result has been given, so that the same job reads everything again.
	Once bool
}

// An Executor runs one job's pipeline.
type Executor struct {
	job     model.Job
	site    executor.Site
	options Options
	slots   int
	// readsStreams is false if the stages need their files on disk.
	readsStreams bool
	// streamCutOff says that a stop has ended a file in the middle. That ends the stages, but it is no failure of the job.
	streamCutOff atomic.Bool

	folder     *folder
	size       sizeEstimator
	run        *launch.Run
	cancel     context.CancelFunc
	background sync.WaitGroup

	resumed bool
	// versions is the sum of the versions of the tasks that the stages have handled.
	versions atomic.Uint64
	// finish calls deliver once.
	finish func() error
	result atomic.Pointer[string] // its path, once it is whole
}

// New starts an application, from its checkpoint if it has one, and sets the job's done marks to match.
func New(
	ctx context.Context, application *launch.Application, job model.Job, site executor.Site, options Options,
) (*Executor, error) {
	if err := Check(application, job.JobSpec); err != nil {
		return nil, err
	}
	code := codeVersion{
		Application: application.Digest,
		LocalCode:   localCodeVersion(application.CommandWords(), job.WorkDir),
	}
	folder, from, err := openFolder(site.Dir, code)
	if err != nil {
		return nil, err
	}
	if err := site.Rewind(from.Done.Has); err != nil {
		return nil, errors.Join(err, folder.close())
	}
	x := &Executor{job: job, site: site, options: options, folder: folder, resumed: len(from.Done) > 0}
	// With two tasks for each reader, the next is always at hand.
	x.slots = 2 * application.Dataset.Readers
	x.readsStreams = !application.Dataset.WholeFiles
	x.finish = sync.OnceValue(x.deliver)
	x.versions.Store(from.Versions)

	run := options.Options
	run.Result = folder.spool
	run.Size = x.size.total
	run.Timeout = job.Timeout.Std()
	run.Save = folder.save
	run.SaveAtEnd = !options.Once
	run.Resume = from
	ctx, x.cancel = context.WithCancel(context.WithoutCancel(ctx))
	x.run = application.Start(ctx, run)
	x.background.Go(func() {
		err := x.wait()
		wasStopped := errors.Is(err, launch.ErrStopped) || ctx.Err() != nil || x.streamCutOff.Load()
		if err != nil && !wasStopped {
			site.Fail(err)
		}
	})
	if application.Dataset.Deadline > 0 {
		x.background.Go(func() { x.size.follow(ctx, site) })
	}
	return x, nil
}

// Check refuses an application and a job that do not go together.
func Check(application *launch.Application, job model.JobSpec) error {
	switch {
	case application.Dataset == nil:
		return model.FieldErrorf("pipeline",
			"%s has no <dataset> to read the job's files: add one, or start it with `sluice launch`", application.Location)
	case strings.Contains(job.Stdout, "{"):
		return model.FieldErrorf("stdout",
			"a pipeline has one result, so %q cannot hold a placeholder: name one file", job.Stdout)
	case len(job.With) > 0 || job.Upload != model.Upload{} || job.Pilots > 0:
		return model.FieldErrorf("pipeline", "a pipeline takes none of `with`, `upload_to` and `pilots`: leave them out")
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
func (x *Executor) Traits() executor.Traits {
	return executor.Traits{OwnSlots: x.slots, ReadsStreams: x.readsStreams}
}

// Run feeds one task to the pipeline.
func (x *Executor) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	task := launch.Task{Number: a.Task.Number, Version: version(a.Task)}
	files := &attemptFiles{Attempt: a, cutOff: &x.streamCutOff}
	defer files.close()
	for i, f := range a.Task.Files {
		task.Files = append(task.Files, files.file(i))
		x.size.staged(f, a.Inputs[i])
	}
	err := x.feed(ctx, task, a.Waiting)
	switch {
	case err == nil:
		x.versions.Add(task.Version)
		return executor.Outcome{Result: executor.Succeeded}
	case ctx.Err() == nil && !errors.Is(err, launch.ErrStopped):
		return executor.Outcome{Result: executor.Failed, Cause: err.Error()}
	}
	// The job is ending, and the task must not be offered again meanwhile.
	<-ctx.Done()
	return executor.Outcome{Result: executor.Returned}
}

// feed waits until the pipeline has handled a task. Meanwhile it reports what holds the pipeline up, if anything does.
func (x *Executor) feed(ctx context.Context, task launch.Task, waiting func(reason string)) error {
	handled := make(chan error, 1)
	go func() { handled <- x.run.Feed(ctx, task) }()
	seconds := time.Tick(time.Second)
	lastReason := ""
	for {
		select {
		case err := <-handled:
			return err
		case <-seconds:
		}
		reason := x.run.Status().Waiting
		if reason != "" {
			reason = "waiting for " + reason
		}
		if reason != lastReason {
			lastReason = reason
			waiting(reason)
		}
	}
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
		defer time.AfterFunc(suspendTimeout, x.cancel).Stop()
		x.run.Suspend()
		<-x.run.Done()
		return nil
	}
	if x.resumed {
		listed, err := sumVersions(ctx, x.site)
		if err != nil {
			return err
		}
		if listed != x.versions.Load() {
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

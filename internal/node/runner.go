package node

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/internal/executor/upload"
	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/internal/results"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

// codeFolder is where, in a node's folder, it keeps its copy of the job's code.
const codeFolder = model.BookkeepingPrefix + "code"

// A runner is the executor of a node's engine. It runs each task as a local one, and hands the result to the site.
// Through the node that it embeds, it is also the engine's scheduler.Supplier.
type runner struct {
	*node
	inner executor.Executor
	// ownsOutputs says that the command is the node's own, so that what it writes and prints stays here.
	ownsOutputs bool
	// isolated says that the node cannot see the job's working directory. Each task then gets one of its own, with the code in it.
	isolated bool
	code     []protocol.Item
}

func newRunner(ctx context.Context, n *node, at executor.Site) (*runner, error) {
	r := &runner{node: n, ownsOutputs: n.Work.RunsCommand()}
	job := n.setup.Job
	// What a pilot asks of the batch system is no demand on each task.
	job.Cluster = model.Cluster{}
	output := local.Options{Env: n.Output.Env}
	switch {
	case r.ownsOutputs:
		job.JobSpec = job.WithWorkOf(n.Work)
		output = n.Output
	case n.Isolated || !exists(n.setup.Landmark) || !exists(job.WorkDir):
		job.WorkDir = filepath.Join(n.folder.path, codeFolder)
		if err := r.fetchCode(ctx, job.WorkDir); err != nil {
			return nil, fmt.Errorf("copy the job's code from the site: %w", err)
		}
	}
	inner, err := local.New(job.JobSpec, at, output)
	if err != nil {
		return nil, err
	}
	r.inner = inner
	if job.UploadTo != "" && n.fetchesItself() {
		// The site's ID makes the temporary names at the destination the same from every node.
		at.ID = n.setup.SiteID
		sender := uncheckedSender{n.engine.Jobs().Client(model.Job{JobSpec: model.JobSpec{Name: engineJob}})}
		job.Slots = n.Slots
		r.inner = upload.New(inner, job, at, sender, n.site)
	}
	return r, nil
}

// An uncheckedSender does not try the destination before the first upload. The site has, and the node has no login for it yet.
type uncheckedSender struct{ upload.Sender }

func (uncheckedSender) Reach(context.Context, model.URL) error { return nil }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

func (r *runner) fetchCode(ctx context.Context, dir string) error {
	archive, err := client.RetryWhileUnreachable(ctx, func() (io.ReadCloser, error) {
		return r.site.call(ctx, protocol.CallCode, nil, nil)
	})
	if err != nil {
		return err
	}
	defer archive.Close()
	if err := os.Mkdir(dir, 0o777); err != nil {
		return err
	}
	err = protocol.ReadArchive(archive, func(header *tar.Header, content io.Reader) error {
		// Tasks share these files, and a change to one would not reach the site.
		header.Mode &^= 0o222
		return protocol.Extract(header, content, filepath.Join(dir, header.Name))
	})
	if err != nil {
		return err
	}
	r.isolated = true
	r.code, err = protocol.Gather(nil, "", dir, nil)
	return err
}

// Traits lets a task give up its slot while its outputs travel.
func (r *runner) Traits() executor.Traits {
	return executor.Traits{Lingers: true, FeedsPipes: r.setup.Job.Stream}
}

func (r *runner) Close(ctx context.Context, complete bool) error { return r.inner.Close(ctx, complete) }

// settled tells the engine that it has no more to do with a task, however that has ended.
var settled = executor.Outcome{Result: executor.Succeeded}

// Run implements executor.Executor.
func (r *runner) Run(ctx context.Context, a executor.Attempt) executor.Outcome {
	t := r.begin(a.Task.Number)
	if t == nil {
		return settled
	}
	ctx, cancel := context.WithCancel(context.WithValue(ctx, tokenKey{}, t.Token))
	defer cancel()
	defer context.AfterFunc(t.forgotten, cancel)()
	a.Task = t.Task.Task
	p := &parcel{runner: r}
	defer p.close()

	began := time.Now()
	outcome := r.execute(ctx, a, p)
	if outcome.Result == executor.Failed && r.isOursToBlame(outcome) {
		outcome.Result = executor.Returned
	}
	if outcome.Result != executor.Returned {
		r.noteDuration(time.Since(began))
		outcome.Result = r.deliver(ctx, t, a, p, outcome)
	}
	if outcome.Result == executor.Returned && t.forgotten.Err() == nil {
		r.postpone(t)
		return executor.Outcome{Result: executor.Returned}
	}
	return settled
}

func (r *runner) execute(ctx context.Context, a executor.Attempt, p *parcel) executor.Outcome {
	inputs, err := results.DescribeInputs(a, r.setup.Job.HashInputs)
	if err == nil {
		a, err = p.prepare(a)
	}
	if err != nil {
		return executor.Outcome{Result: executor.Failed, Cause: err.Error()}
	}
	outcome := r.inner.Run(ctx, a)
	if outcome.Execution != nil {
		outcome.Execution.AddInputs(a.Task, inputs)
		outcome.Execution.Host = r.Name
	}
	return outcome
}

// isOursToBlame has the node leave if a task has failed while its disk is full or gone.
func (r *runner) isOursToBlame(outcome executor.Outcome) bool {
	fault := r.folder.check()
	switch {
	case outcome.FullDisk != nil && r.ownsOutputs:
		fault = fmt.Errorf("the disk under %s is full: free some space", outcome.FullDisk.Dir)
	case outcome.FullDisk != nil || cleanup.Full(r.folder.path):
		fault = r.folder.fullError()
	}
	if fault != nil {
		r.leave(fault)
	}
	return fault != nil
}

// deliver returns once the site has, or is sure to get, the task's result. It returns executor.Returned if that is cut short.
func (r *runner) deliver(ctx context.Context, t *task, a executor.Attempt, p *parcel, outcome executor.Outcome) executor.Result {
	result := protocol.Result{
		Token: t.Token, Verdict: protocol.Succeeded,
		Cause: outcome.Cause, Command: outcome.Command, Log: outcome.Log, Execution: outcome.Execution,
	}
	if outcome.Result == executor.Failed {
		result.Verdict = protocol.Failed
	}
	defer p.discardLeavings()
	size, err := p.gather(outcome.Result == executor.Succeeded)
	switch {
	case err == nil && size > protocol.MaxInline:
		a.Vacate()
		err = r.sendLarge(ctx, result, p)
		if err == nil {
			return outcome.Result
		}
		if _, unreadable := errors.AsType[packError](err); !unreadable {
			if ctx.Err() == nil && !errors.Is(err, model.ErrConflict) {
				r.leave(fmt.Errorf("send a result: %w", err))
			}
			return executor.Returned
		}
	case err == nil && size > 0:
		result.Parcel, err = p.bytes()
	}
	if err != nil {
		result.Verdict = protocol.Failed
		result.Cause = err.Error()
		result.Parcel = nil
	}
	r.finish(t, result)
	return outcome.Result
}

// sendLarge sends a result with its parcel in a request of their own, and again after an outage.
func (r *runner) sendLarge(ctx context.Context, result protocol.Result, p *parcel) error {
	_, err := client.RetryWhileUnreachable(ctx, func() (struct{}, error) {
		reader, writer := io.Pipe()
		packed := make(chan error, 1)
		go func() {
			err := p.writeAfter(writer, result)
			_ = writer.CloseWithError(err)
			packed <- err
		}()
		reply, err := r.site.call(ctx, protocol.CallResult, nil, reader)
		_ = reader.Close()
		if packErr := <-packed; packErr != nil && !errors.Is(packErr, io.ErrClosedPipe) {
			err = packError{packErr}
		}
		if reply != nil {
			_ = reply.Close()
		}
		return struct{}{}, err
	})
	return err
}

// A packError says that a task's files could not be read.
type packError struct{ error }

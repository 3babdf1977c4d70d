package scheduler

import (
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"os"
	"regexp"
	"slices"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/pipefeed"
	"github.com/sluice/sluice/model"
)

// This file is what a streamed attempt does on its own goroutine.

const seekAdvice = "; its input was a pipe, so if the tool needs to seek, leave out `stream`"

// errBadInput marks the cause with which a task is stopped when one of its inputs cannot be delivered.
var errBadInput = errors.New("an input cannot be streamed")

// seekMessage matches what tools say when they are given a pipe in place of a file.
var seekMessage = regexp.MustCompile(`(?i)seek|fifo|regular file|mmap|no such device|central.directory`)

// A streamedInput is one of a task's own files, as its pipe has delivered it.
type streamedInput struct {
	pipefeed.Delivery
	file *stagedFile
	sum  hash.Hash // of its latest pass, if the job wants that and no digest is listed
}

// feed is the attempt's executor.Feed.
func (a *attempt) feed(ctx context.Context, withSums bool, run func(context.Context) executor.Outcome) executor.Outcome {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	feeder, err := pipefeed.Start(a.pipes(withSums), func(err error) { stop(model.Mark(errBadInput, err)) })
	if errors.Is(err, cleanup.ErrVanished) {
		return executor.Outcome{Result: executor.Returned}
	}
	if err != nil {
		return executor.Outcome{Result: executor.Failed, Cause: err.Error() + ": choose a `dir` whose file system has named pipes"}
	}
	outcome := run(ctx)
	inputErr := context.Cause(ctx)
	for i, delivery := range feeder.Stop() {
		a.streamed[i].Delivery = delivery
	}

	switch {
	case outcome.Result == executor.Succeeded:
	case !errors.Is(inputErr, errBadInput):
		if outcome.Result == executor.Failed && a.mayNeedToSeek(outcome) {
			outcome.Cause += seekAdvice
		}
	case a.run.site.ctx.Err() != nil: // The engine is closing, and that has ended the fetch.
		return executor.Outcome{Result: executor.Returned}
	default:
		outcome.Result = executor.Failed
		outcome.Cause = inputErr.Error()
	}
	a.describeStreamed(outcome.Execution)
	return outcome
}

// streams returns the Streams of an executor that reads them itself, and lists them in a.streamed.
func (a *attempt) streams() []func() io.ReadCloser {
	streams := make([]func() io.ReadCloser, len(a.Task.Files))
	for i, file := range a.Task.Files {
		if staged := a.inputs[i].stagedFile; staged.window != nil {
			streams[i] = staged.window.open
			a.streamed = append(a.streamed, &streamedInput{file: staged, Delivery: pipefeed.Delivery{Bytes: max(0, file.Size)}})
		}
	}
	return streams
}

// pipes returns an input for each of the attempt's windows, and lists them in a.streamed.
func (a *attempt) pipes(withSums bool) (pipes []pipefeed.Input) {
	seen := map[*stagedFile]bool{}
	for i, file := range a.Task.Files {
		staged := a.inputs[i].stagedFile
		if staged.window == nil || seen[staged] {
			continue
		}
		seen[staged] = true
		in := &streamedInput{file: staged}
		a.streamed = append(a.streamed, in)
		pipes = append(pipes, pipefeed.Input{
			Name:    file.Name(),
			NewPipe: func() (*os.File, error) { return a.workspace.NewPipe(i) },
			Open:    func() io.ReadCloser { return in.open(withSums && file.Digest == "") },
		})
	}
	return pipes
}

func (in *streamedInput) open(withSum bool) io.ReadCloser {
	reader := in.file.window.open()
	if !withSum {
		return reader
	}
	return &summingReader{ReadCloser: reader, sum: sha256.New(), input: in}
}

// A summingReader gives its input a sum once it has reached the end.
type summingReader struct {
	io.ReadCloser
	sum   hash.Hash
	input *streamedInput
}

func (r *summingReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	r.sum.Write(p[:n])
	if errors.Is(err, io.EOF) {
		r.input.sum = r.sum
	}
	return n, err
}

// mayNeedToSeek says whether a command that has failed by itself has left an input unread, or has complained of a pipe.
func (a *attempt) mayNeedToSeek(outcome executor.Outcome) bool {
	if outcome.Execution == nil || outcome.Execution.ExitCode <= 0 {
		return false
	}
	leftUnread := slices.ContainsFunc(a.streamed, func(in *streamedInput) bool { return !in.Whole })
	return leftUnread || seekMessage.Match(outcome.Log)
}

// describeStreamed adds to an execution, which may be nil, what has been learnt of the files that were read to their ends.
func (a *attempt) describeStreamed(execution *model.Execution) {
	if execution == nil {
		return
	}
	byFile := make(map[*stagedFile]*streamedInput, len(a.streamed))
	for _, in := range a.streamed {
		byFile[in.file] = in
	}
	inputs := make([]model.StagedInput, len(a.Task.Files))
	isNews := false
	for i, file := range a.Task.Files {
		inputs[i] = file.AsListed()
		if in := byFile[a.inputs[i].stagedFile]; in != nil && in.Whole {
			inputs[i].Size = in.Bytes
			if in.sum != nil {
				inputs[i].Digest = model.NewDigest(model.SHA256, in.sum.Sum(nil))
			}
		}
		isNews = isNews || inputs[i] != file.AsListed()
	}
	if isNews {
		execution.Inputs = inputs
	}
}

// consumed is how much of a dataset has gone through the pipes of an attempt that has ended.
func (a *attempt) consumed(d *dataset) (total model.Bytes) {
	for _, in := range a.streamed {
		if in.file.dataset == d {
			total += in.Bytes
		}
	}
	return total
}

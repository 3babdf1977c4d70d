package pipeline

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/gates/launch"
)

// attemptFiles gives an attempt's files to the pipeline. Those of a task that is too large for the budget are read while they arrive.
type attemptFiles struct {
	executor.Attempt
	// cutOff is set when a stream ends because the job or the site is stopping.
	cutOff *atomic.Bool

	mu      sync.Mutex
	readers []io.Closer
	closed  bool
}

func (a *attemptFiles) file(i int) launch.File {
	file := launch.File{Name: a.Task.Files[i].Path, Path: a.Inputs[i]}
	if a.Streams != nil && a.Streams[i] != nil {
		file.Size = int64(max(0, a.Task.Files[i].Size))
		file.Open = func() (io.ReadCloser, error) { return a.open(i) }
	}
	return file
}

func (a *attemptFiles) open(i int) (io.ReadCloser, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.closed {
		a.cutOff.Store(true)
		return nil, launch.ErrStopped
	}
	reader := a.Streams[i]()
	a.readers = append(a.readers, reader)
	return streamReader{reader, a.cutOff}, nil
}

// close ends the streams, which must not outlast their attempt.
func (a *attemptFiles) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	for _, reader := range a.readers {
		_ = reader.Close() // It was only read.
	}
}

type streamReader struct {
	io.ReadCloser
	cutOff *atomic.Bool
}

func (r streamReader) Read(p []byte) (int, error) {
	n, err := r.ReadCloser.Read(p)
	if errors.Is(err, context.Canceled) || errors.Is(err, io.ErrClosedPipe) {
		r.cutOff.Store(true)
	}
	return n, err
}

package local

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/sluice/sluice/executor"
)

const (
	// maxLine is the longest line that is held back until it is whole.
	maxLine = 16 << 20
	// writeGrace is how long a blocked write is still waited for once its attempt has been cancelled.
	writeGrace = time.Second
)

// ErrOutputLost says that a writer of an Output has failed, which is no fault of the task.
var ErrOutputLost = errors.New("cannot pass on the tasks' output")

// An Output is where tasks' output goes. A nil writer discards.
type Output struct{ Stdout, Stderr executor.LineWriter }

// NewOutput shares two writers among tasks. They may be the same one, or nil.
func NewOutput(stdout, stderr io.Writer) Output {
	turn := make(chan struct{}, 1)
	var o Output
	if stdout != nil {
		o.Stdout = sharedWriter{turn, stdout}.write
	}
	if stderr != nil {
		o.Stderr = sharedWriter{turn, stderr}.write
	}
	return o
}

// For returns o with the writers that the attempt has of its own.
func (o Output) For(a executor.Attempt) Output {
	if a.Stdout != nil {
		o.Stdout = a.Stdout
	}
	if a.Stderr != nil {
		o.Stderr = a.Stderr
	}
	return o
}

// Copy passes on what a task wrote elsewhere. Either reader may be nil.
func (o Output) Copy(ctx context.Context, stdout, stderr io.Reader) error {
	return errors.Join(copyLines(ctx, o.Stdout, stdout), copyLines(ctx, o.Stderr, stderr))
}

func copyLines(ctx context.Context, write executor.LineWriter, from io.Reader) error {
	if write == nil || from == nil {
		return nil
	}
	lines := lineBuffer{write: write}
	buffer := buffers.Get().(*[bufferSize]byte)
	for {
		n, readErr := from.Read(buffer[:])
		if err := lines.add(ctx, buffer[:n]); err != nil {
			return err
		}
		if errors.Is(readErr, io.EOF) {
			buffers.Put(buffer)
			return lines.flush(ctx)
		}
		if readErr != nil {
			return readErr
		}
	}
}

// A sharedWriter takes one write at a time, and lets a caller give up on one that is blocked.
type sharedWriter struct {
	turn chan struct{}
	to   io.Writer
}

func (w sharedWriter) write(ctx context.Context, lines []byte) error {
	// Nothing interrupts a write to a pipe that nobody reads, so it gets a goroutine that can be left behind.
	written := make(chan error, 1)
	abandoned := make(chan struct{})
	go func() {
		select {
		case w.turn <- struct{}{}:
			_, err := w.to.Write(lines)
			<-w.turn
			written <- err
		case <-abandoned:
		}
	}()
	var err error
	select {
	case err = <-written:
	case <-ctx.Done():
		select {
		case err = <-written:
		case <-time.After(writeGrace):
			close(abandoned)
			return ctx.Err()
		}
	}
	if err != nil {
		return fmt.Errorf("%w: %w", ErrOutputLost, err)
	}
	return nil
}

// A lineBuffer passes one stream of output to a writer, in whole lines.
type lineBuffer struct {
	write      executor.LineWriter
	unfinished []byte
}

func (b *lineBuffer) add(ctx context.Context, data []byte) error {
	if b.write == nil {
		return nil
	}
	end := bytes.LastIndexByte(data, '\n') + 1
	if len(b.unfinished) > maxLine {
		end = len(data)
	}
	if end > 0 {
		whole := data[:end]
		if len(b.unfinished) > 0 {
			b.unfinished = append(b.unfinished, whole...)
			whole = b.unfinished
		}
		if err := b.write(ctx, whole); err != nil {
			return err
		}
		b.unfinished = b.unfinished[:0]
	}
	b.unfinished = append(b.unfinished, data[end:]...)
	return nil
}

// flush passes on a last line that has no newline.
func (b *lineBuffer) flush(ctx context.Context) error {
	if len(b.unfinished) == 0 {
		return nil
	}
	return b.write(ctx, b.unfinished)
}

// A tail keeps the end of an attempt's output. It is safe for concurrent use.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) add(data []byte) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.kept) > 2*executor.MaxLog {
		t.kept = append(t.kept[:0], lastOfLog(t.kept)...)
	}
	t.kept = append(t.kept, lastOfLog(data)...)
}

// bytes returns a copy of at most executor.MaxLog bytes.
func (t *tail) bytes() []byte {
	t.mu.Lock()
	defer t.mu.Unlock()
	return bytes.Clone(lastOfLog(t.kept))
}

func lastOfLog(data []byte) []byte { return data[max(0, len(data)-executor.MaxLog):] }

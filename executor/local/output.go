package local

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"

	"github.com/sluice/sluice/executor"
)

// maxLine is the longest line that is held back until it is whole.
const maxLine = 16 << 20

// ErrOutputLost says that a writer of an Output has failed, which is no fault of the task.
var ErrOutputLost = errors.New("cannot pass on the tasks' output")

// An Output is where tasks' output goes.
type Output struct{ stdout, stderr *sink }

// NewOutput wraps two writers, which may be the same one, or nil.
func NewOutput(stdout, stderr io.Writer) (o Output) {
	mu := new(sync.Mutex)
	if stdout != nil {
		o.stdout = &sink{mu, stdout}
	}
	if stderr != nil {
		o.stderr = &sink{mu, stderr}
	}
	return o
}

// Replay passes on what a task wrote elsewhere.
func (o Output) Replay(stdout, stderr io.Reader) error {
	return errors.Join(o.stdout.drain(stdout, new(tail)), o.stderr.drain(stderr, new(tail)))
}

// A sink is a writer that tasks share. A nil sink discards.
type sink struct {
	mu *sync.Mutex
	to io.Writer
}

var buffers = sync.Pool{New: func() any { return new([64 << 10]byte) }}

// drain passes on all of from in whole lines, and copies it to log.
func (s *sink) drain(from io.Reader, log *tail) error {
	buffer := buffers.Get().(*[64 << 10]byte)
	defer buffers.Put(buffer)
	var unfinished []byte
	for {
		n, readErr := from.Read(buffer[:])
		log.add(buffer[:n])
		if s != nil {
			whole := bytes.LastIndexByte(buffer[:n], '\n') + 1
			due := whole > 0
			if readErr != nil || len(unfinished) > maxLine {
				whole, due = n, true
			}
			if due {
				if err := s.write(unfinished, buffer[:whole]); err != nil {
					return err
				}
				unfinished = unfinished[:0]
			}
			unfinished = append(unfinished, buffer[whole:n]...)
		}
		if errors.Is(readErr, io.EOF) || errors.Is(readErr, os.ErrDeadlineExceeded) {
			return nil
		} else if readErr != nil {
			return readErr
		}
	}
}

func (s *sink) write(start, rest []byte) error {
	if len(start) > 0 {
		rest = append(start, rest...)
	}
	if len(rest) == 0 {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if _, err := s.to.Write(rest); err != nil {
		return fmt.Errorf("%w: %w", ErrOutputLost, err)
	}
	return nil
}

// A tail keeps the end of an attempt's output.
type tail struct {
	mu   sync.Mutex
	kept []byte
}

func (t *tail) add(data []byte) {
	if len(data) == 0 {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(t.kept) > 2*executor.MaxLog {
		t.kept = append(t.kept[:0], end(t.kept)...)
	}
	t.kept = append(t.kept, end(data)...)
}

// bytes returns at most executor.MaxLog bytes. It is called once the output has ended.
func (t *tail) bytes() []byte { return end(t.kept) }

func end(data []byte) []byte { return data[max(0, len(data)-executor.MaxLog):] }

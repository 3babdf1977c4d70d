package local

import (
	"bytes"
	"errors"
	"fmt"
	"io"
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
	return errors.Join(o.stdout.drain(stdout), o.stderr.drain(stderr))
}

// A sink is a writer that tasks share. A nil sink discards.
type sink struct {
	mu *sync.Mutex
	to io.Writer
}

const bufferSize = 64 << 10

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// lines passes one stream of output to a sink, in whole lines.
type lines struct {
	to         *sink
	unfinished []byte
}

func (l *lines) add(data []byte, last bool) error {
	if l.to == nil {
		return nil
	}
	whole := bytes.LastIndexByte(data, '\n') + 1
	due := whole > 0
	if last || len(l.unfinished) > maxLine {
		whole, due = len(data), true
	}
	if due {
		if err := l.to.write(l.unfinished, data[:whole]); err != nil {
			return err
		}
		l.unfinished = l.unfinished[:0]
	}
	l.unfinished = append(l.unfinished, data[whole:]...)
	return nil
}

func (l *lines) Write(data []byte) (int, error) { return len(data), l.add(data, false) }

// drain passes on all of from.
func (s *sink) drain(from io.Reader) error {
	l := lines{to: s}
	if _, err := io.Copy(&l, from); err != nil {
		return err
	}
	return l.add(nil, true)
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
type tail struct{ kept []byte }

func (t *tail) add(data []byte) {
	if len(t.kept) > 2*executor.MaxLog {
		t.kept = append(t.kept[:0], end(t.kept)...)
	}
	t.kept = append(t.kept, end(data)...)
}

// bytes returns at most executor.MaxLog bytes.
func (t *tail) bytes() []byte { return end(t.kept) }

func end(data []byte) []byte { return data[max(0, len(data)-executor.MaxLog):] }

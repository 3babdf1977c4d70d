package local

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/executor"
)

const (
	closed     = -1
	bufferSize = 64 << 10
)

var buffers = sync.Pool{New: func() any { return new([bufferSize]byte) }}

// A pipe carries one stream of a task's output to a writer.
type pipe struct {
	readEnd int // a bare descriptor, which the runtime's poller never sees
	lines   lineBuffer
}

// pipes are those of one task that have not ended.
type pipes []pipe

// open makes a pipe for each writer. The caller closes the write ends, even after an error.
func (all *pipes) open(writers []executor.LineWriter) (writeEnds []int, err error) {
	for _, write := range writers {
		var ends [2]int
		if err := makePipe(ends[:]); err != nil {
			return writeEnds, os.NewSyscallError("pipe", err)
		}
		*all = append(*all, pipe{readEnd: ends[0], lines: lineBuffer{write: write}})
		writeEnds = append(writeEnds, ends[1])
	}
	return writeEnds, nil
}

func closeAll(descriptors []int) {
	for _, fd := range descriptors {
		_ = unix.Close(fd) // closing a pipe loses nothing
	}
}

func (all *pipes) close() {
	for _, p := range *all {
		p.close()
	}
	*all = nil
}

// copy waits for output, for at most timeout, and passes some on. It drops the pipes that end or fail.
// StillOpen says that a process can still write, and not only that a slow reader has more to take.
func (all *pipes) copy(ctx context.Context, log *tail, timeout time.Duration) (stillOpen bool, err error) {
	states := make([]unix.PollFd, len(*all))
	for i, p := range *all {
		states[i] = unix.PollFd{Fd: int32(p.readEnd), Events: unix.POLLIN}
	}
	if err := poll(states, timeout); err != nil {
		all.close()
		return false, err
	}
	for i, state := range states {
		stillOpen = stillOpen || state.Revents&unix.POLLHUP == 0
		switch state.Revents {
		case 0:
		case unix.POLLHUP:
			// The pipe is empty and has no writer left, which a read would only confirm.
			err = cmp.Or(err, (*all)[i].end(ctx))
		default:
			err = cmp.Or(err, (*all)[i].copy(ctx, log))
		}
	}
	*all = slices.DeleteFunc(*all, func(p pipe) bool { return p.readEnd == closed })
	return stillOpen, err
}

func (p *pipe) copy(ctx context.Context, log *tail) error {
	buffer := buffers.Get().(*[bufferSize]byte)
	n, err := unix.Read(p.readEnd, buffer[:])
	switch {
	case errors.Is(err, unix.EINTR):
		return nil
	case err != nil:
		err = os.NewSyscallError("read", err)
	case n == 0:
		buffers.Put(buffer)
		return p.end(ctx)
	default:
		log.add(buffer[:n])
		err = p.lines.add(ctx, buffer[:n])
	}
	if err != nil {
		// The buffer is not reused, because a write that was given up may still be reading it.
		p.close()
		return err
	}
	buffers.Put(buffer)
	return nil
}

// end closes the pipe, and passes on a last line that has no newline.
func (p *pipe) end(ctx context.Context) error {
	p.close()
	return p.lines.flush(ctx)
}

func (p *pipe) close() {
	_ = unix.Close(p.readEnd) // closing a pipe loses nothing
	p.readEnd = closed
}

// abandon passes on the unfinished lines, and reads no more.
func (all *pipes) abandon(ctx context.Context) (err error) {
	for _, p := range *all {
		err = cmp.Or(err, p.lines.flush(ctx))
	}
	all.close()
	return err
}

// poll returns when one of the descriptors is ready, the timeout has passed, or a signal has come.
func poll(states []unix.PollFd, timeout time.Duration) (err error) {
	began := time.Now()
	await(func(mayBlock bool) bool {
		milliseconds := 0
		if mayBlock {
			milliseconds = int(timeout.Milliseconds())
		}
		var ready int
		ready, err = unix.Poll(states, milliseconds)
		return err != nil || ready > 0 || time.Since(began) >= timeout
	})
	if errors.Is(err, unix.EINTR) {
		return nil
	}
	return os.NewSyscallError("poll", err)
}

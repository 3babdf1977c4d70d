package local

import (
	"cmp"
	"errors"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

const closed = -1

// A pipe carries a task's output to a sink. Its ends are bare descriptors, which the runtime's poller never sees.
type pipe struct {
	out, in int
	lines
}

// pipes are those of one task that have not ended.
type pipes []pipe

func (all *pipes) open(sinks []*sink) error {
	for _, to := range sinks {
		var ends [2]int
		if err := makePipe(ends[:]); err != nil {
			return os.NewSyscallError("pipe", err)
		}
		*all = append(*all, pipe{ends[0], ends[1], lines{to: to}})
	}
	return nil
}

// closeInlets leaves the writing to the task, so that the pipes end with it.
func (all pipes) closeInlets() {
	for i := range all {
		closeEnd(&all[i].in)
	}
}

func (all *pipes) close() {
	for i := range *all {
		closeEnd(&(*all)[i].out)
	}
	all.closeInlets()
	*all = nil
}

func closeEnd(end *int) {
	if *end != closed {
		_, *end = unix.Close(*end), closed
	}
}

// pass waits for output and passes some on. It drops the pipes that end or fail. Held
// tells output that may still be written from output that a slow reader has yet to take.
func (all *pipes) pass(log *tail, patience time.Duration) (held bool, err error) {
	states := make([]unix.PollFd, len(*all))
	for i, p := range *all {
		states[i] = unix.PollFd{Fd: int32(p.out), Events: unix.POLLIN}
	}
	if err := poll(states, patience); err != nil {
		all.close()
		return false, err
	}
	for i, state := range states {
		held = held || state.Revents&unix.POLLHUP == 0
		if state.Revents != 0 {
			err = cmp.Or(err, (*all)[i].pass(log))
		}
	}
	*all = slices.DeleteFunc(*all, func(p pipe) bool { return p.out == closed })
	return held, err
}

func (p *pipe) pass(log *tail) error {
	buffer := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buffer)
	n, err := unix.Read(p.out, buffer[:])
	if errors.Is(err, unix.EINTR) {
		return nil
	}
	if err = os.NewSyscallError("read", err); err == nil {
		log.add(buffer[:n])
		err = p.add(buffer[:n], n == 0)
	}
	if n == 0 || err != nil {
		closeEnd(&p.out)
	}
	return err
}

// abandon passes on the unfinished lines, and reads no more.
func (all *pipes) abandon() (err error) {
	for _, p := range *all {
		err = cmp.Or(err, p.add(nil, true))
	}
	all.close()
	return err
}

// threads bounds the tasks that wait in the kernel, as each holds a thread, and the runtime
// cannot survive being refused one. Tasks beyond these have no CPU to keep busy, and can look in turns.
var threads = make(chan struct{}, max(64, 2*runtime.NumCPU()))

func poll(states []unix.PollFd, patience time.Duration) error {
	began := time.Now()
	select {
	case threads <- struct{}{}:
		ready, _ := unix.Poll(states, int(patience.Milliseconds())) // an error comes again below
		if <-threads; ready > 0 {
			return nil
		}
		patience = 0
	default:
	}
	for ; ; time.Sleep(time.Millisecond + time.Since(began)/8) {
		ready, err := unix.Poll(states, 0)
		if !errors.Is(err, unix.EINTR) && (ready != 0 || time.Since(began) >= patience) {
			return os.NewSyscallError("poll", err)
		}
	}
}

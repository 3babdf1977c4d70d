package pipefeed

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// hasReader says whether any process has the pipe open for reading. It is false once this end is closed.
func hasReader(pipe *os.File) (has bool) {
	control(pipe, func(fd int) {
		polled := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLOUT}}
		_, err := unix.Poll(polled, 0)
		for errors.Is(err, unix.EINTR) {
			_, err = unix.Poll(polled, 0)
		}
		has = err == nil && polled[0].Revents&(unix.POLLERR|unix.POLLHUP) == 0
	})
	return has
}

// control does nothing to a pipe that has been closed.
func control(pipe *os.File, use func(fd int)) {
	if raw, err := pipe.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { use(int(fd)) })
	}
}

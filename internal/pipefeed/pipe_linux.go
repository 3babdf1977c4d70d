package pipefeed

import (
	"os"

	"golang.org/x/sys/unix"
)

// Supported says whether this system shows when a named pipe has a reader.
const Supported = true

// enlarge lets a pipe hold more, so that its two ends wake each other less often. It works without that too.
func enlarge(pipe *os.File, size int) {
	control(pipe, func(fd int) { _, _ = unix.FcntlInt(uintptr(fd), unix.F_SETPIPE_SZ, size) })
}

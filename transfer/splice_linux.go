package transfer

import (
	"errors"
	"io"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// A splicePipe is a pipe through which the kernel moves bytes from a socket to a
// file, with one copy where a buffer takes two. io.Copy does that too, but not
// at an offset, and it reports no progress.
type splicePipe struct{ out, in int }

// splicePipes lends pipes only for as long as they hold bytes, so a few serve any number of streams.
type splicePipes chan splicePipe

func newSplicePipes() splicePipes { return make(splicePipes, 8) }

func (all splicePipes) get() (splicePipe, error) {
	select {
	case c := <-all:
		return c, nil
	default:
	}
	var ends [2]int
	if err := unix.Pipe2(ends[:], unix.O_CLOEXEC); err != nil {
		return splicePipe{}, err
	}
	_, _ = unix.FcntlInt(uintptr(ends[0]), unix.F_SETPIPE_SZ, maxSplice) // a small one works too
	return splicePipe{ends[0], ends[1]}, nil
}

func (all splicePipes) put(c splicePipe) {
	select {
	case all <- c:
	default:
		c.close()
	}
}

func (all splicePipes) close() {
	for len(all) > 0 {
		(<-all).close()
	}
}

func (c splicePipe) close() {
	_ = unix.Close(c.out)
	_ = unix.Close(c.in)
}

// splice waits for bytes on a socket, and writes up to most of them to the sink. It
// moves none if the socket has ended or failed, which a read will then report.
func (all splicePipes) splice(from syscall.Conn, most int, to FileSink, offset int64) (n int, err error) {
	socket, err := from.SyscallConn()
	if err != nil {
		return 0, err
	}
	var c splicePipe
	_ = socket.Read(func(fd uintptr) (done bool) {
		c, err = all.get()
		if err != nil {
			return true
		}
		moved, err := unix.Splice(int(fd), nil, c.in, nil, most, unix.SPLICE_F_NONBLOCK)
		n = int(max(0, moved))
		if n == 0 {
			all.put(c)
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	if n == 0 {
		return 0, nil
	}
	if err := to.WriteFile(func(file *os.File) error { return c.drain(file, offset, n) }); err != nil {
		c.close()
		return 0, err
	}
	all.put(c)
	return n, nil
}

func (c splicePipe) drain(file *os.File, offset int64, n int) error {
	for end := offset + int64(n); offset < end; {
		_, err := unix.Splice(c.out, nil, int(file.Fd()), &offset, int(end-offset), 0)
		if errors.Is(err, unix.EINVAL) { // the filesystem has no splice
			_, err = io.CopyN(io.NewOffsetWriter(file, offset), c, end-offset)
			return err
		}
		if err != nil && !errors.Is(err, unix.EINTR) {
			return &os.PathError{Op: "write", Path: file.Name(), Err: err}
		}
	}
	return nil
}

func (c splicePipe) Read(p []byte) (int, error) {
	n, err := unix.Read(c.out, p)
	return max(0, n), err
}

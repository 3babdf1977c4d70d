//go:build linux && (amd64 || arm64)

package confine

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A supervisor changes the modes and times of files on a task's behalf. Landlock would let the task
// change those of the journal, and a filter cannot tell one path from another. Refusing every such
// call would break tar, gzip and chmod +x. So the supervisor opens the file, sees where it really
// is, and changes what it has opened, which leaves the task no moment to swap in another.
type supervisor struct {
	// own are the task's folders. Shared are those that an admin has listed, which only their contents may change.
	own, shared []string
	isResolved  bool
}

// A notification is the kernel's struct seccomp_notif.
type notification struct {
	id     uint64
	thread uint32
	_      uint32
	call   uint32
	_      uint32
	_      uint64
	args   [6]uint64
}

// A response is the kernel's struct seccomp_notif_resp.
type response struct {
	id            uint64
	_             int64
	negativeErrno int32
	_             uint32
}

// serve answers calls until the listener is closed, or the task's last process has gone.
func (s *supervisor) serve(listener *os.File) {
	conn, err := listener.SyscallConn()
	if err != nil {
		return
	}
	// It waits for the descriptor whenever the function returns false.
	_ = conn.Read(func(fd uintptr) (done bool) {
		for {
			// Receiving would block if there were nothing to receive, whatever the descriptor's flags.
			state := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
			if _, err := unix.Poll(state, 0); errors.Is(err, unix.EINTR) || state[0].Revents == unix.POLLERR {
				continue // A signal has interrupted the look.
			}
			if state[0].Revents&unix.POLLIN == 0 {
				return state[0].Revents != 0
			}
			s.answerOne(fd)
		}
	})
}

func (s *supervisor) answerOne(listener uintptr) {
	var n notification
	// Both calls fail if the task has been interrupted meanwhile, and then it needs no answer.
	_, _, errno := unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_RECV, uintptr(unsafe.Pointer(&n)))
	if errno != 0 {
		return
	}
	reply := response{id: n.id}
	if err := s.perform(&n); err != nil {
		cause, _ := errors.AsType[unix.Errno](err)
		reply.negativeErrno = -int32(cmp.Or(cause, unix.EPERM))
	}
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, listener, unix.SECCOMP_IOCTL_NOTIF_SEND, uintptr(unsafe.Pointer(&reply)))
}

// A target is how a call names its file.
type target struct {
	// dir is a descriptor of the task's, or AT_FDCWD.
	dir int32
	// pathAt is the address of a path in the task's memory, or zero if dir is the file itself.
	pathAt uint64
	flags  uint64
}

func (s *supervisor) perform(n *notification) error {
	a := n.args
	switch n.call {
	case unix.SYS_FCHMOD:
		return s.chmod(n, target{dir: int32(a[0])}, a[1])
	case unix.SYS_FCHMODAT:
		return s.chmod(n, target{dir: int32(a[0]), pathAt: a[1]}, a[2])
	case unix.SYS_FCHMODAT2:
		return s.chmod(n, target{dir: int32(a[0]), pathAt: a[1], flags: a[3]}, a[2])
	case unix.SYS_UTIMENSAT:
		return s.setTimes(n, target{dir: int32(a[0]), pathAt: a[1], flags: a[3]}, a[2])
	default: // It is the plain chmod, which not every architecture has a name for.
		return s.chmod(n, target{dir: unix.AT_FDCWD, pathAt: a[0]}, a[1])
	}
}

func (s *supervisor) chmod(n *notification, t target, mode uint64) error {
	fd, fileType, err := s.openWritable(n, t)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// A program that is setuid would give the daemon's powers to whoever runs it.
	mode &= 0o777
	switch fileType {
	case unix.S_IFLNK:
		return unix.EOPNOTSUPP
	case unix.S_IFDIR:
		mode |= 0o700 // The daemon must be able to measure and clear it.
	}
	return unix.Chmod(linkTo(fd), uint32(mode))
}

func (s *supervisor) setTimes(n *notification, t target, timesAt uint64) error {
	times := []unix.Timespec{{Nsec: unix.UTIME_NOW}, {Nsec: unix.UTIME_NOW}}
	if timesAt != 0 {
		if _, err := binary.Decode(n.readMemory(timesAt, binary.Size(times)), binary.NativeEndian, times); err != nil {
			return unix.EFAULT
		}
	}
	fd, _, err := s.openWritable(n, t)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return unix.UtimesNanoAt(fd, "", times, unix.AT_EMPTY_PATH)
}

// openWritable opens a call's file, unless that is outside the folders that the task may write.
func (s *supervisor) openWritable(n *notification, t target) (fd int, fileType uint32, err error) {
	if fd, err = n.open(t); err != nil {
		return -1, 0, err
	}
	if !s.isResolved {
		s.own = resolveAll(s.own)
		s.isResolved = true
	}
	var stat unix.Stat_t
	path := pathOf(fd)
	isWritable := isInsideAny(path, s.own) || isInsideAny(path, s.shared) && !slices.Contains(s.shared, path)
	// The last test matters to a daemon that is root, which could change anybody's file.
	if !isWritable || unix.Fstat(fd, &stat) != nil || int(stat.Uid) != os.Geteuid() {
		_ = unix.Close(fd)
		return -1, 0, unix.EPERM
	}
	return fd, stat.Mode & unix.S_IFMT, nil
}

func (n *notification) procPath(name string) string {
	return fmt.Sprintf("/proc/%d/%s", n.thread, name)
}

// open finds a file as the calling thread would.
func (n *notification) open(t target) (fd int, err error) {
	dir := n.procPath(fmt.Sprint("fd/", t.dir))
	if t.dir == unix.AT_FDCWD {
		dir = n.procPath("cwd")
	}
	flags := unix.O_PATH | unix.O_CLOEXEC
	if t.pathAt == 0 {
		return unix.Open(dir, flags, 0)
	}
	written, _, isWhole := bytes.Cut(n.readMemory(t.pathAt, unix.PathMax), []byte{0})
	path := string(written)
	switch {
	case !isWhole:
		return -1, unix.EFAULT
	case path == "" && t.flags&unix.AT_EMPTY_PATH != 0:
		return unix.Open(dir, flags, 0)
	case path == "":
		return -1, unix.ENOENT
	case strings.HasPrefix(path, "/proc/self/"):
		// The C library changes the mode of an open file by such a path.
		path = n.procPath(strings.TrimPrefix(path, "/proc/self/"))
	case path[0] != '/':
		path = dir + "/" + path
	}
	if t.flags&unix.AT_SYMLINK_NOFOLLOW != 0 {
		flags |= unix.O_NOFOLLOW
	}
	return unix.Open(path, flags, 0)
}

// readMemory returns up to size bytes of the calling thread's memory, or as many as can be read.
func (n *notification) readMemory(address uint64, size int) []byte {
	memory, err := unix.Open(n.procPath("mem"), unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return nil
	}
	defer unix.Close(memory)
	data := make([]byte, size)
	read, _ := unix.Pread(memory, data, int64(address))
	return data[:max(0, read)]
}

//go:build linux && (amd64 || arm64)

package confine

import (
	"errors"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// A task has the daemon's user id. The filter stops the calls with
// which that alone gives power over files and processes, in spite of Landlock.
var (
	// supervisedCalls change a file's mode or times. The supervisor allows those on the task's own files.
	supervisedCalls = append([]uint32{unix.SYS_FCHMOD, unix.SYS_FCHMODAT, unix.SYS_FCHMODAT2, unix.SYS_UTIMENSAT},
		legacyChmod...)
	// ignoredCalls succeed and do nothing, since tar and cp -p fail without them.
	ignoredCalls = append([]uint32{unix.SYS_FCHOWN, unix.SYS_FCHOWNAT}, legacyChown...)
	// attributeCalls fail as on a file system that has no extended attributes. Those hold a file's ACL.
	attributeCalls = []uint32{
		unix.SYS_SETXATTR, unix.SYS_LSETXATTR, unix.SYS_FSETXATTR,
		unix.SYS_REMOVEXATTR, unix.SYS_LREMOVEXATTR, unix.SYS_FREMOVEXATTR,
	}
	// absentCalls fail as on a kernel that lacks them, which programs are ready for.
	absentCalls = append([]uint32{
		// An io_uring would make calls that no filter sees.
		unix.SYS_IO_URING_SETUP,
		// These reach what other processes of the same user share or keep.
		unix.SYS_SHMGET, unix.SYS_SHMAT, unix.SYS_SHMCTL,
		unix.SYS_MSGGET, unix.SYS_MSGSND, unix.SYS_MSGRCV, unix.SYS_MSGCTL,
		unix.SYS_SEMGET, unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP, unix.SYS_SEMCTL,
		unix.SYS_MQ_OPEN, unix.SYS_MQ_UNLINK,
		unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_KEYCTL,
		// These show the names of files in folders that cannot be listed.
		unix.SYS_INOTIFY_INIT1, unix.SYS_INOTIFY_ADD_WATCH, unix.SYS_FANOTIFY_INIT,
	}, legacyUtimes...)
	// schedulingCalls take a thread's id first. Libraries name their own threads by id, and
	// fail if they are refused, so a call about any thread but the caller is ignored.
	schedulingCalls = []uint32{
		unix.SYS_SCHED_SETAFFINITY, unix.SYS_SCHED_SETSCHEDULER, unix.SYS_SCHED_SETPARAM, unix.SYS_SCHED_SETATTR,
	}
)

// newestCall is the last that these lists were checked against. Later ones, such as setxattrat, are absent.
const newestCall = unix.SYS_MSEAL

// These are the offsets in the kernel's struct seccomp_data. An argument's is that of its low half.
const (
	offsetOfCall     = 0
	offsetOfArch     = 4
	offsetOfFirstArg = 16
)

// ioprioWhoProcess makes ioprio_set apply to one process, and not to all of a user's.
const ioprioWhoProcess = 1

type filterOptions struct {
	network bool
	// unixSockets says that Landlock limits which sockets a task can reach by path.
	unixSockets bool
	// unsupervised refuses the supervised calls.
	unsupervised bool
}

// A program is a part of a filter.
type program = []bpf.Instruction

func returns(action uint32) program { return program{bpf.RetConstant{Val: action}} }

func fails(errno unix.Errno) program { return returns(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

func loads(offset uint32) program { return program{bpf.LoadAbsolute{Off: offset, Size: 4}} }

func loadsArg(n uint32) program { return loads(offsetOfFirstArg + 8*n) }

// ifIn runs then, which must return, if the value that was loaded last is among values.
func ifIn(values []uint32, then ...program) (p program) {
	body := slices.Concat(then...)
	for i, value := range values {
		jump := bpf.JumpIf{Cond: bpf.JumpEqual, Val: value, SkipTrue: uint8(len(values) - 1 - i)}
		if i == len(values)-1 {
			jump.SkipFalse = uint8(len(body))
		}
		p = append(p, jump)
	}
	return append(p, body...)
}

func ifIs(value uint32, then ...program) program { return ifIn([]uint32{value}, then...) }

func (o filterOptions) program() program {
	allow, ignore := returns(unix.SECCOMP_RET_ALLOW), fails(0)
	supervise := returns(unix.SECCOMP_RET_USER_NOTIF)
	if o.unsupervised {
		supervise = fails(unix.EPERM)
	}
	allowIfZero := func(arg uint32, otherwise program) program {
		return slices.Concat(loadsArg(arg), ifIs(0, allow), otherwise)
	}
	return slices.Concat(
		loads(offsetOfArch),
		// A 32-bit program's calls have other numbers.
		program{bpf.JumpIf{Cond: bpf.JumpEqual, Val: auditArch, SkipTrue: 1}}, fails(unix.ENOSYS),
		loads(offsetOfCall),
		program{bpf.JumpIf{Cond: bpf.JumpGreaterThan, Val: newestCall, SkipFalse: 1}}, fails(unix.ENOSYS),
		ifIn(absentCalls, fails(unix.ENOSYS)),
		ifIn(supervisedCalls, supervise),
		ifIn(ignoredCalls, ignore),
		ifIn(attributeCalls, fails(unix.EOPNOTSUPP)),
		ifIn(schedulingCalls, allowIfZero(0, ignore)),
		// A limit of no CPU time on the daemon would kill it as surely as a signal.
		ifIs(unix.SYS_PRLIMIT64, allowIfZero(0, fails(unix.EPERM))),
		ifIs(unix.SYS_SETPRIORITY, loadsArg(0), ifIs(unix.PRIO_PROCESS, allowIfZero(1, ignore)), ignore),
		ifIs(unix.SYS_IOPRIO_SET, loadsArg(0), ifIs(ioprioWhoProcess, allowIfZero(1, ignore)), ignore),
		o.socketRules(),
		allow,
	)
}

func (o filterOptions) socketRules() program {
	allow, refuse := returns(unix.SECCOMP_RET_ALLOW), fails(unix.EACCES)
	var families []uint32
	if o.network {
		// The C library asks netlink which kinds of address the machine has.
		families = append(families, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK)
	}
	pairs := allow
	if o.unixSockets {
		families = append(families, unix.AF_UNIX)
	} else {
		// A pair of datagram sockets can still send to any other by its path.
		const typeMask = 0xf
		pairs = slices.Concat(loadsArg(1), program{bpf.ALUOpConstant{Op: bpf.ALUOpAnd, Val: typeMask}},
			ifIn([]uint32{unix.SOCK_STREAM, unix.SOCK_SEQPACKET}, allow), refuse)
	}
	sockets := refuse
	if len(families) > 0 {
		sockets = slices.Concat(loadsArg(0), ifIn(families, allow), refuse)
	}
	return slices.Concat(
		ifIs(unix.SYS_SOCKET, sockets),
		ifIs(unix.SYS_SOCKETPAIR, loadsArg(0), ifIs(unix.AF_UNIX, pairs), refuse))
}

// installFilter filters the calling thread. It returns the listener for the supervised calls, which may be nil.
func installFilter(o filterOptions) (listener *os.File, err error) {
	instructions, err := bpf.Assemble(o.program())
	if err != nil {
		return nil, err
	}
	filter := make([]unix.SockFilter, len(instructions))
	for i, in := range instructions {
		filter[i] = unix.SockFilter{Code: in.Op, Jt: in.Jt, Jf: in.Jf, K: in.K}
	}
	header := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	// Without the first flag, older kernels slow down all of a filtered program's stores to memory.
	flags := uintptr(unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW)
	if !o.unsupervised {
		flags |= unix.SECCOMP_FILTER_FLAG_NEW_LISTENER
	}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&header)))
	switch {
	case errors.Is(errno, unix.EBUSY) && !o.unsupervised:
		// A process can have only one supervisor, and some containers have taken that place.
		o.unsupervised = true
		return installFilter(o)
	case errno != 0:
		return nil, os.NewSyscallError("seccomp", errno)
	case o.unsupervised:
		return nil, nil
	}
	// The runtime's poller takes only a descriptor that does not block.
	_ = unix.SetNonblock(int(fd), true) // It cannot fail for an open descriptor.
	return os.NewFile(fd, "seccomp listener"), nil
}

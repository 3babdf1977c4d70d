//go:build linux && (amd64 || arm64)

package confine

import (
	"os"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"
)

// Probe returns what this machine's kernel offers.
func Probe() Support { return probeOnce() }

var probeOnce = sync.OnceValue(func() (s Support) {
	s.Landlock = landlockVersion()
	// Only trying shows whether a container's own filter is in the way.
	onDisposableThread(func() {
		if dropPrivileges() != nil {
			return
		}
		listener, err := installFilter(filterOptions{})
		s.Seccomp = err == nil
		if listener != nil {
			_ = listener.Close()
		}
	})
	return s
})

// startRestricted calls fork on a thread that has first restricted itself, so that the process inherits that.
// A helper program could do the same, but starting one would cost several times as much as all of this.
func (s *Sandbox) startRestricted(t *Task, c Command, fork func() (int, error)) (err error) {
	var listener *os.File
	onDisposableThread(func() {
		if listener, err = s.restrictThread(c); err == nil {
			t.Pid, err = fork()
		}
	})
	if listener != nil {
		t.supervisor = listener
		go (&supervisor{own: c.Folders, shared: s.writable}).serve(listener)
	}
	return err
}

// restrictThread returns the listener of the thread's seccomp filter, which may be nil.
func (s *Sandbox) restrictThread(c Command) (listener *os.File, err error) {
	if err := dropPrivileges(); err != nil {
		return nil, err
	}
	if version := s.machine.Landlock; version > 0 {
		err := restrictFiles(version, []grant{
			{paths: s.readable, access: readAccess, resolved: true},
			{paths: s.writable, access: writeAccess, resolved: true},
			{paths: c.Inputs, access: readAccess},
			{paths: slices.Concat(c.Folders, harmlessDevices), access: writeAccess},
		})
		if err != nil {
			return nil, err
		}
	}
	if !s.machine.Seccomp {
		return nil, nil
	}
	return installFilter(filterOptions{network: s.policy.Network, unixSockets: s.machine.Landlock >= landlockUnixSockets})
}

// dropPrivileges makes sure that the thread's children have no capabilities, even if they are root's or run sudo.
func dropPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return os.NewSyscallError("prctl", err)
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var capabilities [2]unix.CapUserData
	// A hardened unit may forbid capset, and then there is nothing to drop.
	if unix.Capget(&header, &capabilities[0]) == nil && capabilities == [2]unix.CapUserData{} {
		return nil
	}
	clear(capabilities[:])
	return os.NewSyscallError("capset", unix.Capset(&header, &capabilities[0]))
}

// onDisposableThread runs f on a thread that ends with it, and returns once the kernel has removed that thread.
// Until then, a child of the thread shares its Landlock domain, and so could signal the daemon or read its memory.
func onDisposableThread(f func()) {
	threadID := make(chan int, 1)
	go func() {
		// The runtime ends a thread whose goroutine returns while it is locked, and never clones another from it.
		runtime.LockOSThread()
		if unix.Gettid() == unix.Getpid() {
			// The main thread cannot end. While it is held here, another must be chosen.
			defer runtime.UnlockOSThread()
			onDisposableThread(f)
			close(threadID)
			return
		}
		f()
		threadID <- unix.Gettid()
	}()
	id, isOwn := <-threadID
	for isOwn && unix.Tgkill(unix.Getpid(), id, 0) == nil {
		// The runtime's timers are too coarse for a wait of this length.
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 20_000}, nil)
	}
}

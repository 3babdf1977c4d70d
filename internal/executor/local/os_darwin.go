package local

import (
	"syscall"

	"golang.org/x/sys/unix"
)

// maxrssUnit is the bytes in one unit of Rusage.Maxrss.
const maxrssUnit = 1

// listMarkedScript prints the process group of each process whose environment holds $1.
// The guard's own group has the mark too, among its arguments.
const listMarkedScript = `ps -AEww -o pgid= -o command= | while read -r group command; do
	case $command in *"$1"*) [ "$group" = $$ ] || echo "$group" ;; esac
done`

func makePipe(ends []int) error {
	syscall.ForkLock.RLock() // otherwise another task could inherit the pipe
	defer syscall.ForkLock.RUnlock()
	err := syscall.Pipe(ends)
	if err == nil {
		syscall.CloseOnExec(ends[0])
		syscall.CloseOnExec(ends[1])
	}
	return err
}

func processIDs() ([]int, error) {
	processes, err := unix.SysctlKinfoProcSlice("kern.proc.all")
	var pids []int
	for _, process := range processes {
		if pid := int(process.Proc.P_pid); pid > 0 {
			pids = append(pids, pid)
		}
	}
	return pids, err
}

// environmentOf returns entries that end in NUL, after the arguments, or nothing for another user's process.
func environmentOf(pid int) []byte {
	environment, _ := unix.SysctlRaw("kern.procargs2", pid)
	return environment
}

// readProcess finds nothing once the process has been reaped.
func readProcess(pid int) (p processInfo, found bool) {
	const zombie = 5 // SZOMB in sys/proc.h
	info, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	if err != nil {
		return p, false
	}
	p = processInfo{pid: pid, parent: int(info.Eproc.Ppid), group: int(info.Eproc.Pgid), zombie: info.Proc.P_stat == zombie}
	p.session, _ = unix.Getsid(pid) // it fails only if the process has exited
	return p, true
}

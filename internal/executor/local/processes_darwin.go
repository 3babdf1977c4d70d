package local

import (
	"syscall"

	"golang.org/x/sys/unix"
)

func makePipe(ends []int) error {
	syscall.ForkLock.RLock() // or another task could inherit them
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

func isZombie(pid int) bool {
	const zombie = 5 // SZOMB in sys/proc.h
	process, err := unix.SysctlKinfoProc("kern.proc.pid", pid)
	return err == nil && process.Proc.P_stat == zombie
}

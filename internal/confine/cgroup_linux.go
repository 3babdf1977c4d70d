package confine

import (
	"os"
	"syscall"
)

// startInCgroup makes the kernel create a process in the cgroup whose folder is open.
func startInCgroup(attr *syscall.SysProcAttr, folder *os.File) {
	attr.UseCgroupFD = true
	attr.CgroupFD = int(folder.Fd())
}

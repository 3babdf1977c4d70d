package confine

import (
	"os"
	"syscall"
)

// startInCgroup is never reached, because PrepareCgroups finds no cgroup on macOS.
func startInCgroup(*syscall.SysProcAttr, *os.File) {}

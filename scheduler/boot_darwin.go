package scheduler

import "golang.org/x/sys/unix"

// bootID differs each time that the machine starts.
func bootID() string {
	id, _ := unix.Sysctl("kern.bootsessionuuid") // every supported version has it
	return id
}

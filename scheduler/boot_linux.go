package scheduler

import "os"

// bootID differs each time that the machine starts.
func bootID() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without /proc, reboots go unnoticed
	return string(id)
}

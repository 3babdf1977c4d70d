package sensors

import (
	"math"
	"os"
	"runtime"

	"github.com/shirou/gopsutil/v3/mem"
	"golang.org/x/sys/unix"

	"github.com/sluice/sluice/model"
)

// UsableCPUs is how many CPUs this process may use, after its affinity and its cgroup's quota.
func UsableCPUs() int { return min(runtime.NumCPU(), runtime.GOMAXPROCS(0)) }

// UsableMemory is the machine's memory, or its cgroup's limit if that is lower.
func UsableMemory() (model.Bytes, error) {
	machine, err := mem.VirtualMemory()
	if err != nil {
		return 0, err
	}
	limit, _ := (&cgroup{os.DirFS("/")}).memory()
	return model.Bytes(min(limit, float64(machine.Total))), nil
}

// ProcessLimit is the lowest limit on the processes and threads that this process's user or cgroup may have.
func ProcessLimit() int {
	limit := float64(math.MaxInt32)
	var user unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_NPROC, &user) == nil {
		limit = min(limit, float64(user.Cur))
	}
	group := &cgroup{os.DirFS("/")}
	for _, dir := range group.ancestors("pids") {
		if most := group.number(dir, "pids.max", 0); most > 0 {
			limit = min(limit, most)
		}
	}
	return int(limit)
}

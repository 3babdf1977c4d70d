package confine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// Cgroups are the ones under which a daemon may make others for its accounts.
type Cgroups struct {
	Folders []string
	// LimitMemory and LimitProcesses say which controllers they have.
	LimitMemory, LimitProcesses bool
}

// PrepareCgroups takes over the cgroups that an admin has listed, and ends whatever tasks an earlier
// daemon has left in them. If none is listed, it uses this process's own, if that has been delegated to it.
func PrepareCgroups(listed []string) (Cgroups, error) {
	prepared := Cgroups{Folders: listed}
	if len(listed) == 0 {
		prepared.Folders = delegatedCgroup()
	}
	for _, folder := range prepared.Folders {
		group := cgroup(folder)
		if err := group.takeOver(); err != nil {
			return Cgroups{}, err
		}
		prepared.LimitMemory = prepared.LimitMemory || group.controls("memory")
		prepared.LimitProcesses = prepared.LimitProcesses || group.controls("pids")
	}
	return prepared, nil
}

// delegatedCgroup returns this process's cgroup if it has that to itself and may write to it, as after
// systemd's Delegate=yes. Root may write to any, so for root that shows nothing, and it gets none.
func delegatedCgroup() []string {
	text, _ := os.ReadFile("/proc/self/cgroup") // Other systems have no cgroups.
	path, isVersion2 := strings.CutPrefix(strings.TrimSpace(string(text)), "0::")
	own := cgroup(filepath.Join("/sys/fs/cgroup", path))
	if !isVersion2 || os.Geteuid() == 0 || !own.holdsOnlyThisProcess() || unix.Access(string(own), unix.W_OK) != nil {
		return nil
	}
	return []string{string(own)}
}

func (c cgroup) holdsOnlyThisProcess() bool {
	return slices.Equal(c.words("cgroup.procs"), []string{strconv.Itoa(os.Getpid())})
}

func (c cgroup) takeOver() error {
	if !c.has("cgroup.procs") || unix.Access(string(c), unix.W_OK) != nil {
		return fmt.Errorf("%s is not a cgroup that this user may write to: create it, and give it to the daemon's user", c)
	}
	if c.isVersion2() && c.holdsOnlyThisProcess() {
		leaf, err := c.makeChild("daemon")
		if err != nil {
			return err
		}
		if err := leaf.set("cgroup.procs", "0"); err != nil {
			return err
		}
	}
	err := c.passControllersDown()
	accounts, _ := os.ReadDir(string(c)) // It has just been found to exist.
	for _, account := range accounts {
		if !strings.HasPrefix(account.Name(), accountPrefix) {
			continue
		}
		tasks, _ := os.ReadDir(c.file(account.Name()))
		for _, task := range tasks {
			if strings.HasPrefix(task.Name(), taskPrefix) {
				err = errors.Join(err, cgroup(c.file(account.Name()+"/"+task.Name())).remove())
			}
		}
	}
	return err
}

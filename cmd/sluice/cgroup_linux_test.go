package main

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
)

// A cgroup of version 2 can limit those below it only if it holds no process itself.
func TestADaemonMakesWayInItsOwnCgroup(t *testing.T) {
	t.Parallel()
	if err := confine.Probe().Check(); err != nil {
		t.Skip(err)
	}
	cgroup, err := os.Open(testbed.Cgroup(t, ""))
	if err != nil {
		t.Fatal(err)
	}
	defer cgroup.Close()
	s := &servedSite{user: newUser(t)}
	s.configure(withCommands + "cgroups: [" + cgroup.Name() + "]")
	s.startWith(s.sluice(), nil, func(daemon *exec.Cmd) {
		daemon.SysProcAttr = &syscall.SysProcAttr{UseCgroupFD: true, CgroupFD: int(cgroup.Fd())}
	})
	if moved, _ := os.ReadFile(cgroup.Name() + "/daemon/cgroup.procs"); strings.TrimSpace(string(moved)) != fmt.Sprint(s.daemon.cmd.Process.Pid) {
		t.Errorf("the daemon's own cgroup holds %q", moved)
	}
	ann := s.author("ann")
	ann.run(0, "submit", "--name", "j", apitest.Source(t, 1, 2), "--wait", "--shell", "cat {} /proc/self/cgroup")
	ann.run(0, "logs", "j", "1").shows("/account-ann/task-")
}

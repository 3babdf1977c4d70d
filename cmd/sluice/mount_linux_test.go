package main

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/internal/testbed"
)

// FUSE is the one filesystem of the kind that can be mounted with no server and no help from the kernel's build.
func TestOnANetworkFilesystem(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	u := newUser(t)
	dir := u.path(".sluice")
	if os.Mkdir(dir, 0o755) != nil || exec.Command(testbed.Program(t, "bindfs"), "--no-allow-other", t.TempDir(), dir).Run() != nil {
		testbed.Unavailable(t, "the right to mount with FUSE")
	}
	t.Cleanup(func() { _ = exec.Command("fusermount", "-uz", dir).Run() })
	testbed.Await(t, "it is mounted", func() bool { disk, _ := cleanup.DiskAt(dir); return disk.Network })
	u.numbered(6, 100_000)
	args := []string{"run", "src", "--jobs", "2", "--shell", untilReleased}
	u.run(2, args...).says("network filesystem", "give a budget")

	args = append(args, "--budget", "500kB")
	killed := u.start(args...)
	u.awaitLines("started", 2)
	u.run(2, args...).says("in use by another sluice")
	u.run(0, "status", "--dir", ".sluice")
	if _, err := os.Stat(dir + "/sluice.db-shm"); err == nil {
		t.Error("the journal uses shared memory, which other machines would not see")
	}
	killed.signal(syscall.SIGKILL)
	killed.wait(-1)
	u.write("go", "")
	u.run(0, args...).says("6 done, 0 failed")
	u.wantNothingStaged()
}

package web_test

import (
	"os"
	"os/exec"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testbed/apitest"
)

func TestAWorkerOfAnotherUserCanWriteItsScratch(t *testing.T) {
	t.Parallel()
	if os.Geteuid() != 0 {
		t.Skip("only root can act as other users")
	}
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", apitest.Source(t, 1, 2))
	s.Admin.NewJob("j", "d", `"lease": true, "scratch": "1MB"`)
	// The shell is handed the folder open, which stands for an admin's opening of the folders above it.
	scratch, err := os.Open(s.Admin.TakeLease("j", 0).Scratch)
	if err != nil {
		t.Fatal(err)
	}
	defer scratch.Close()
	runAs := func(user, group int, script string) error {
		shell := exec.Command("sh", "-ec", "umask 022; "+script)
		shell.Dir = "/"
		shell.ExtraFiles = []*os.File{scratch}
		shell.SysProcAttr = &syscall.SysProcAttr{
			Credential: &syscall.Credential{Uid: uint32(user), Gid: uint32(user), Groups: []uint32{uint32(group)}},
		}
		return shell.Run()
	}
	const worker, cleaner, stranger = 60001, 60002, 60003
	if err := runAs(worker, os.Getegid(), "mkdir /dev/fd/3/folder; touch /dev/fd/3/folder/file"); err != nil {
		t.Errorf("a worker in the daemon's group cannot write: %v", err)
	}
	if runAs(stranger, stranger, "touch /dev/fd/3/file") == nil {
		t.Error("a user outside the daemon's group can write")
	}
	// A daemon that is not root has no more than its group to go by.
	if err := runAs(cleaner, os.Getegid(), "rm -r /dev/fd/3/folder"); err != nil {
		t.Errorf("what the worker has written cannot be cleared: %v", err)
	}
}

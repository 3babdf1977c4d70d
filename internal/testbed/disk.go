package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// MountSmallDisk makes dir a filesystem of its own until the test ends. Size is as mount takes it, such as "8m".
func MountSmallDisk(t testing.TB, dir, size string) {
	t.Helper()
	must(t, os.MkdirAll(dir, 0o755))
	if exec.Command("mount", "-t", "tmpfs", "-o", "mode=755,size="+size, "tmpfs", dir).Run() != nil {
		Unavailable(t, "the right to mount a tmpfs")
	}
	t.Cleanup(func() { _ = exec.Command("umount", "-l", dir).Run() })
}

// FillDisk takes all the free space of a small disk, and returns the function that gives it back.
func FillDisk(t testing.TB, dir string) (free func()) {
	t.Helper()
	filler, err := os.Create(filepath.Join(dir, "filler"))
	must(t, err)
	defer filler.Close()
	for block := make([]byte, 64<<10); err == nil; {
		_, err = filler.Write(block)
	}
	return func() { must(t, os.Remove(filler.Name())) }
}

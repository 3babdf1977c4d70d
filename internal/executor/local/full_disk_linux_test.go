package local

import (
	"os"
	"syscall"
	"testing"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
)

func TestAFullDiskUnderTheOutputsIsReported(t *testing.T) {
	disk := t.TempDir()
	if err := syscall.Mount("tmpfs", disk, "tmpfs", 0, "size=1m"); err != nil {
		testbed.Unavailable(t, "the right to mount a tmpfs")
	}
	t.Cleanup(func() { _ = syscall.Unmount(disk, syscall.MNT_DETACH) })
	const tooMuch = "head -c 2000000 /dev/zero"
	for name, spec := range map[string]model.JobSpec{
		"standard output":             {Shell: ": {}; " + tooMuch, Stdout: disk + "/a"},
		"a command that ignores it":   {Shell: ": {}; " + tooMuch + " 2>&-; true", Stdout: disk + "/a"},
		"a declared output":           {Shell: tooMuch + " >{output}", Output: []string{disk + "/a"}},
		"the file for standard error": {Shell: ": {}; " + tooMuch + " | tr '\\0' '\\n' >&2", Stderr: disk + "/a"},
	} {
		got := newFixture(t, spec, Options{}).Run(t.Context(), attempt(1))
		if got.Result != executor.Failed || got.FullDisk == nil || got.FullDisk.Dir != disk || got.FullDisk.Written < 1_000_000 {
			t.Errorf("%s: got %v, %q and %+v", name, got.Result, got.Cause, got.FullDisk)
		}
		if left, _ := os.ReadDir(disk); len(left) > 0 {
			t.Fatalf("%s: the attempt has left %v", name, left)
		}
	}
	got := newFixture(t, model.JobSpec{Shell: ": {}; false", Stdout: disk + "/a"}, Options{}).Run(t.Context(), attempt(1))
	if got.FullDisk != nil {
		t.Errorf("an ordinary failure was put down to %+v", got.FullDisk)
	}
}

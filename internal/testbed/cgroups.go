package testbed

import (
	"crypto/rand"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Cgroup makes a cgroup below this process's own, and removes it when the test ends. The controller
// is one of version 1, or "" for version 2. It skips the test if the machine or the user allows none.
func Cgroup(t testing.TB, controller string) string {
	t.Helper()
	own, _ := os.ReadFile("/proc/self/cgroup") // Other systems have no cgroups.
	mounts := []string{"/sys/fs/cgroup/" + controller, "/sys/fs/cgroup/unified"}
	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		for _, mount := range mounts {
			_, err := os.Stat(filepath.Join(mount, "cgroup.procs"))
			dir := filepath.Join(mount, fields[2], "sluice-test-"+rand.Text())
			if fields[1] == controller && err == nil && os.Mkdir(dir, 0o755) == nil {
				t.Cleanup(func() { removeCgroup(t, dir) })
				return dir
			}
		}
	}
	t.Skipf("no cgroup can be made for the controller %q", controller)
	return ""
}

func removeCgroup(t testing.TB, top string) {
	var dirs []string
	_ = filepath.WalkDir(top, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	for _, dir := range slices.Backward(dirs) {
		if err := os.Remove(dir); err != nil {
			t.Errorf("a process may have been left behind: %v", err)
		}
	}
}

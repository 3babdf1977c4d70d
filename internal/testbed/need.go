// Package testbed starts real servers on loopback for tests and benchmarks.
package testbed

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// Slow skips a test that is too slow for a plain `go test`; `make test` runs it.
func Slow(t testing.TB) {
	t.Helper()
	if os.Getenv("SLUICE_TEST_ALL") == "" {
		t.Skip("slow: run `make test`, or set SLUICE_TEST_ALL=1")
	}
}

// Rounds is how often to repeat a test of faults: briefly, or at length under `make soak`.
func Rounds(brief, soak int) int {
	if os.Getenv("SLUICE_SOAK") == "" {
		return brief
	}
	return soak
}

// Unavailable skips a test for want of something, except in CI, where it fails.
func Unavailable(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not available; `make servers` should have installed it", what)
	}
	t.Skipf("%s is not available; `make servers` installs it", what)
}

// ServersDir is where `make servers` puts programs that are not Debian packages.
func ServersDir() string {
	return cmp.Or(os.Getenv("SLUICE_TEST_SERVERS"), "/var/tmp/sluice-test-servers")
}

// Program returns the path of a program that the test cannot do without.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, filepath.Join("/usr/sbin", name), filepath.Join(ServersDir(), "bin", name)} {
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Unavailable(t, name)
	return ""
}

// Await polls until holds returns true. Its time limit only catches hangs.
func Await(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

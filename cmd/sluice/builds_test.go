package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

// These tests start about a thousand processes, and the race detector multiplies the cost of each. So it watches
// those that run an engine, where races would be. Clients, refusals, tests of limits, the manual's examples and
// batch jobs use a plain build. Other packages' tests run the same code under the detector, in one process.

// runsAnEngine says whether a command line starts an engine or a worker.
func runsAnEngine(args []string) bool {
	engines := []string{"run", "copy", "serve", "worker", "launch", "demo"}
	return len(args) > 0 && slices.Contains(engines, args[0]) && !slices.Contains(args, "--dry-run") && !slices.Contains(args, "--check")
}

func testBinary(t testing.TB) string {
	t.Helper()
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	return self
}

// plainSluice returns a sluice that has no race detector. It is built only if the test binary has one.
func plainSluice(t testing.TB) string {
	t.Helper()
	if !testbed.Racing() {
		return testBinary(t)
	}
	program, err := buildPlain()
	if err != nil {
		t.Fatal(err)
	}
	return program
}

// plainBuildDir is empty until buildPlain has made it.
var plainBuildDir string

var buildPlain = sync.OnceValues(func() (program string, err error) {
	if plainBuildDir, err = os.MkdirTemp("", "sluice-plain-"); err != nil {
		return "", err
	}
	// Some tests run it as another user.
	if err := os.Chmod(plainBuildDir, 0o755); err != nil {
		return "", err
	}
	program = filepath.Join(plainBuildDir, "sluice")
	if said, err := exec.Command("go", "build", "-race=false", "-buildvcs=false", "-o", program, ".").CombinedOutput(); err != nil {
		return "", fmt.Errorf("build sluice: %w\n%s", err, said)
	}
	return program, nil
})

func removePlainBuild() {
	if plainBuildDir != "" {
		_ = os.RemoveAll(plainBuildDir) // It is a temporary folder in any case.
	}
}

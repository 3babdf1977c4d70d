package testbed

import (
	"flag"
	"os"
	"testing"
)

// UpdateFlag defines -update, for the tests of a package that call Generated.
func UpdateFlag() *bool {
	return flag.Bool("update", false, "rewrite the generated pages of the manual")
}

// Generated checks that a file holds what the code generates. If update is set, it rewrites the file instead.
func Generated(t testing.TB, path, text string, update bool) {
	t.Helper()
	if update {
		WriteFile(t, path, []byte(text), 0o644)
	}
	if stored, err := os.ReadFile(path); err != nil || string(stored) != text {
		t.Errorf("%s is out of date (%v): run this test with -update", path, err)
	}
}

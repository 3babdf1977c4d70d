package testbed

import (
	"errors"
	"os"
	"testing"

	"github.com/sluice/sluice/internal/testbed/wire"
)

// Wire makes a path of real TCP that lasts as long as the test. The test is skipped where none can be made.
func Wire(t testing.TB, config wire.Config) *wire.Wire {
	t.Helper()
	w, err := wire.New(config)
	if errors.Is(err, errors.ErrUnsupported) || errors.Is(err, os.ErrPermission) || errors.Is(err, os.ErrNotExist) {
		t.Skipf("a wire needs Linux, /dev/net/tun and root: %v", err)
	}
	must(t, err)
	t.Cleanup(func() { must(t, w.Close()) })
	return w
}

// At returns what start makes at one end of a wire, such as a server or a process.
func At[T any](t testing.TB, end *wire.End, start func() T) (made T) {
	t.Helper()
	must(t, end.Enter(func() error {
		made = start()
		return nil
	}))
	return made
}

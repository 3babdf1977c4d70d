package testbed

import (
	"runtime"
	"syscall"
	"testing"
)

// HeldPort returns a loopback port for a server that stops and starts again.
// Until the test ends, the system hands it to nobody else: a socket stays bound
// to it, which Linux lets a listener with SO_REUSEADDR share.
func HeldPort(t testing.TB) int {
	t.Helper()
	if runtime.GOOS != "linux" {
		return FreePort(t)
	}
	syscall.ForkLock.RLock()
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	syscall.CloseOnExec(socket)
	syscall.ForkLock.RUnlock()
	must(t, err)
	t.Cleanup(func() { _ = syscall.Close(socket) })
	must(t, syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	must(t, syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	bound, err := syscall.Getsockname(socket)
	must(t, err)
	return bound.(*syscall.SockaddrInet4).Port
}

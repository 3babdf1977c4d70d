package testbed

import (
	"os/exec"
	"strconv"
	"testing"
)

// ProxiedHost is loopback to a proxy's resolver, but not to Sluice, which would go round the proxy.
const ProxiedHost = "127.1"

// SOCKS starts a SOCKS5 proxy that requires a login, and returns its "host:port".
func SOCKS(t testing.TB, user, password string) string {
	t.Helper()
	program := Program(t, "microsocks")
	return Serve(t, func(port int) *exec.Cmd {
		return exec.Command(program, "-i", "127.0.0.1", "-p", strconv.Itoa(port), "-u", user, "-P", password)
	})
}

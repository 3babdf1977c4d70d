package testbed

import (
	"os/exec"
	"strconv"
	"testing"
)

// Pyftpdlib serves a new, empty, writable directory to anyone. Unlike vsftpd, it
// lists with MLSD, and acts on commands that arrive during a transfer.
func Pyftpdlib(t testing.TB) *FTPServer {
	t.Helper()
	const python = "/usr/bin/python3" // the one that sees Debian's packages
	if exec.Command(python, "-c", "import pyftpdlib").Run() != nil {
		Unavailable(t, "pyftpdlib")
	}
	s := newFTPServer(t)
	s.serve(func(port int) *exec.Cmd {
		server := exec.Command(python, "-m", "pyftpdlib", "-i", "127.0.0.1", "-p", strconv.Itoa(port), "-d", s.Dir, "--write")
		server.Dir = s.Dir
		return server
	})
	s.URL = "ftp://" + s.Address + "/"
	return s
}

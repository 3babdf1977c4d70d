package testbed

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// The one account of Pure-FTPd and of ProFTPD.
const (
	FTPUser     = "alice"
	FTPPassword = "s3cret"
)

// PureFTPd serves a new, empty, writable directory to FTPUser, with any further flags.
// The server needs root, to confine each session to that directory.
func PureFTPd(t testing.TB, flags ...string) *FTPServer {
	t.Helper()
	if os.Getuid() != 0 {
		t.Skip("Pure-FTPd runs only as root")
	}
	program, s := Program(t, "pure-ftpd"), newFTPServer(t)
	accounts := fakeAccounts(t, fmt.Sprintf("%s:%s:%d:%[3]d::%s:/bin/sh\nnobody:*:%d:%[5]d::/:/bin/false\n",
		FTPUser, passwordHash(t, FTPPassword), nobody, s.Dir, nobody-1))
	s.Address = Serve(t, func(port int) *exec.Cmd {
		server := exec.Command(program, append(flags, "--bind", fmt.Sprint("127.0.0.1,", port), "--login", "unix",
			"--chrooteveryone", "--dontresolve", "--noanonymous", "--syslogfacility", "none",
			"--pidfile", filepath.Join(t.TempDir(), "pid"))...)
		server.Env = accounts
		return server
	})
	s.URL = "ftp://" + s.Address + "/"
	return s
}

package testbed

import (
	"bytes"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
)

// nobody is the account that servers run as when tests run as root.
const nobody = 65534

// serverUID is the account that an unprivileged server runs as.
func serverUID() int {
	if os.Getuid() == 0 {
		return nobody
	}
	return os.Getuid()
}

// unprivileged keeps a server that anyone may log in to from running as root.
func unprivileged(server *exec.Cmd) *exec.Cmd {
	if os.Getuid() == 0 {
		server.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
	}
	return server
}

// passwordHash returns a password as /etc/passwd would hold it.
func passwordHash(t testing.TB, password string) []byte {
	t.Helper()
	hash, err := exec.Command(Program(t, "openssl"), "passwd", "-6", "--", password).Output()
	must(t, err)
	return bytes.TrimSpace(hash)
}

// fakeAccounts returns the environment in which a server reads these lines in place of the system's /etc/passwd.
func fakeAccounts(t testing.TB, passwd string) []string {
	t.Helper()
	wrapper, _ := filepath.Glob("/usr/lib/*/libnss_wrapper.so")
	if len(wrapper) == 0 {
		Unavailable(t, "libnss_wrapper")
	}
	etc := t.TempDir()
	return []string{
		"LD_PRELOAD=" + wrapper[0],
		"NSS_WRAPPER_PASSWD=" + WriteFile(t, filepath.Join(etc, "passwd"), []byte(passwd), 0o600),
		"NSS_WRAPPER_GROUP=" + WriteFile(t, filepath.Join(etc, "group"), nil, 0o600),
	}
}

package testbed

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/pem"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sluice/sluice/internal/demo/link"
)

const sshdConfig = `%[3]s
ListenAddress 127.0.0.1:%[1]d
HostKey %[2]s/host_ecdsa
HostKey %[2]s/host_ed25519
AuthorizedKeysFile %[2]s/authorized_keys
PidFile none
StrictModes no
UsePAM no
PasswordAuthentication no
PermitRootLogin yes
KbdInteractiveAuthentication no
DisableForwarding yes
LogLevel ERROR
Subsystem sftp internal-sftp
ForceCommand internal-sftp
`

// An SSHServer is OpenSSH, serving SFTP to the current user.
type SSHServer struct {
	Server
	// Home is a home directory whose .ssh holds KeyFile and KnownHosts.
	Home, KeyFile, KnownHosts string
	hostKey                   []byte
}

// SSHD serves a new, empty directory. Of its two host keys only the less preferred is in KnownHosts.
// The directives overrule those of its sshd_config.
func SSHD(t testing.TB, directives ...string) SSHServer {
	t.Helper()
	me, err := user.Current()
	must(t, err)
	return sshd(t, me.Username, directives, nil)
}

// SSHDWithPassword also takes a password. Its one account is the current user under
// another name, and exists only in a file that the server is made to read in place of the system's.
func SSHDWithPassword(t testing.TB, name, password string) SSHServer {
	t.Helper()
	accounts := fmt.Sprintf("%s:%s:%d:%d::/:/bin/sh\nsshd:*:%d:%[5]d::/:/bin/false\n",
		name, passwordHash(t, password), os.Getuid(), os.Getgid(), nobody)
	return sshd(t, name, []string{"PasswordAuthentication yes"}, fakeAccounts(t, accounts))
}

func sshd(t testing.TB, account string, directives, environment []string) SSHServer {
	t.Helper()
	program, etc := Program(t, "sshd"), t.TempDir()
	if os.Getuid() == 0 {
		must(t, os.MkdirAll("/run/sshd", 0o755)) // where it drops its privileges
	}
	s := SSHServer{Home: t.TempDir()}
	s.KeyFile, s.KnownHosts = filepath.Join(s.Home, ".ssh", "id_ed25519"), filepath.Join(s.Home, ".ssh", "known_hosts")
	WriteFile(t, filepath.Join(etc, "authorized_keys"), NewSSHKey(t, s.KeyFile), 0o600)
	s.hostKey = NewSSHKey(t, filepath.Join(etc, "host_ed25519"))
	unknown, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	writeSSHKey(t, filepath.Join(etc, "host_ecdsa"), unknown)

	s.Dir = PublicDir(t)
	s.Address = Serve(t, func(port int) *exec.Cmd {
		text := fmt.Appendf(nil, sshdConfig, port, etc, strings.Join(directives, "\n"))
		config := WriteFile(t, filepath.Join(etc, "sshd_config"), text, 0o600)
		server := exec.Command(program, "-D", "-e", "-f", config)
		server.Env = append(os.Environ(), environment...)
		return server
	})
	s.URL = "sftp://" + account + "@" + s.Address + s.Dir + "/"
	s.trust(t)
	return s
}

// Over returns the server as it is seen across a link.
func (s SSHServer) Over(t testing.TB, l *link.Link) SSHServer {
	t.Helper()
	s.Server = s.Server.Over(t, l)
	s.trust(t)
	return s
}

func (s SSHServer) trust(t testing.TB) {
	t.Helper()
	known, _ := os.ReadFile(s.KnownHosts)
	proxied := strings.Replace(s.Address, "127.0.0.1", ProxiedHost, 1)
	known = fmt.Appendf(known, "%s,%s %s", knownhosts.Normalize(s.Address), knownhosts.Normalize(proxied), s.hostKey)
	WriteFile(t, s.KnownHosts, known, 0o600)
}

// NewSSHKey writes a private key to a file, and returns the public one as authorized_keys has it.
func NewSSHKey(t testing.TB, file string) []byte {
	t.Helper()
	_, key, err := ed25519.GenerateKey(nil)
	must(t, err)
	return writeSSHKey(t, file, key)
}

func writeSSHKey(t testing.TB, file string, key crypto.Signer) []byte {
	t.Helper()
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	WriteFile(t, file, pem.EncodeToMemory(block), 0o600)
	public, err := ssh.NewPublicKey(key.Public())
	must(t, err)
	return ssh.MarshalAuthorizedKey(public)
}

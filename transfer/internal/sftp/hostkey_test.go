package sftp

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/pem"
	"path/filepath"
	"testing"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sluice/sluice/internal/testbed"
)

func TestAServerThatSignsOnlyWithSSHRSA(t *testing.T) {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	block, err := ssh.MarshalPrivateKey(key, "")
	must(t, err)
	public, err := ssh.NewPublicKey(key.Public())
	must(t, err)
	keyFile := testbed.WriteFile(t, filepath.Join(t.TempDir(), "host_rsa"), pem.EncodeToMemory(block), 0o600)
	s := testbed.SSHD(t, "HostKey "+keyFile, "HostKeyAlgorithms ssh-rsa")
	testbed.WriteFile(t, s.KnownHosts, []byte(knownhosts.Line([]string{s.Address}, public)+"\n"), 0o600)
	t.Setenv("HOME", s.Home)
	t.Setenv("SSH_AUTH_SOCK", "")
	s.Write(t, "file", nil)
	lists(t, s.URL)
}

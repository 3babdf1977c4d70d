package sftp

import (
	"crypto/rand"
	"fmt"
	"net"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/crypto/ssh"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/transfer/remote"
)

// lists checks that a location can be logged in to, and holds one file.
func lists(t *testing.T, location string) {
	t.Helper()
	conn, u, err := dial(t, location, remote.Options{})
	must(t, err)
	files := 0
	must(t, conn.List(t.Context(), u, func(remote.Entry) error {
		files++
		return nil
	}))
	if files != 1 {
		t.Errorf("it lists %d files", files)
	}
}

// alias returns the lines of ~/.ssh/config that give a server a name.
func alias(t *testing.T, name string, s testbed.SSHServer) string {
	u, err := url.Parse(s.URL)
	must(t, err)
	return fmt.Sprintf("Host %s\n  HostName %s\n  Port %s\n  User %s\n  IdentityFile %q\n  IdentitiesOnly yes\n  UserKnownHostsFile %s\n",
		name, u.Hostname(), u.Port(), u.User.Username(), s.KeyFile, s.KnownHosts)
}

func withConfig(t *testing.T, config string) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("SSH_AUTH_SOCK", "")
	testbed.WriteFile(t, filepath.Join(home, ".ssh", "config"), []byte(config), 0o600)
}

func TestAnAliasIsReachedThroughItsJumpHost(t *testing.T) {
	bastion, s := testbed.SSHD(t, "DisableForwarding no"), testbed.SSHD(t)
	s.Write(t, "file", nil)
	location := "sftp://archive" + s.Dir
	const unsupported = "Match exec \"true\"\n  User nobody\n"
	withConfig(t, unsupported+alias(t, "archive", s)+"  ProxyJump bastion\n"+alias(t, "bastion", bastion))
	lists(t, location)
	must(t, os.Remove(bastion.KnownHosts))
	isRefused(t, location, remote.Options{}, "at the jump host")

	withConfig(t, "Host *\n  ProxyJump circle\n")
	if _, _, err := dial(t, location, remote.Options{}); !remote.Is(err, remote.Unusable) {
		t.Errorf("a circle of jumps gave %v", err)
	}
}

func TestAnAccountDoesNotGetTheDaemonsSSHConfig(t *testing.T) {
	withConfig(t, "Host *\n  HostName 127.0.0.1\n  User daemon\n  IdentityFile ~/key\n")
	h, err := New(remote.NewAccess(remote.Options{NoAmbient: true})).(*dialer).resolve(&url.URL{Scheme: "sftp", Host: "archive"})
	if err != nil || h.address != "archive:22" || h.user != "" || len(h.keyFiles) > 0 {
		t.Errorf("got %+v, %v", h, err)
	}
}

func TestACertificateBesideAKeyIsUsed(t *testing.T) {
	dir := t.TempDir()
	authority := testbed.WriteFile(t, filepath.Join(dir, "ca.pub"), testbed.NewSSHKey(t, filepath.Join(dir, "ca")), 0o600)
	s := testbed.SSHD(t, "AuthorizedKeysFile none", "TrustedUserCAKeys "+authority)
	s.Write(t, "file", nil)
	withConfig(t, alias(t, "archive", s))
	isRefused(t, "sftp://archive"+s.Dir, remote.Options{}, "refused the login")

	u, err := url.Parse(s.URL)
	must(t, err)
	key, err := readPrivateKey(s.KeyFile)
	must(t, err)
	signer, err := readPrivateKey(filepath.Join(dir, "ca"))
	must(t, err)
	certificate := &ssh.Certificate{
		Key: key.PublicKey(), CertType: ssh.UserCert, ValidPrincipals: []string{u.User.Username()}, ValidBefore: ssh.CertTimeInfinity,
	}
	must(t, certificate.SignCert(rand.Reader, signer))
	testbed.WriteFile(t, s.KeyFile+"-cert.pub", ssh.MarshalAuthorizedKey(certificate), 0o600)
	lists(t, "sftp://archive"+s.Dir)
}

func TestAServerWithOneSessionAndAnUntidyKnownHosts(t *testing.T) {
	s := testbed.SSHD(t, "MaxSessions 1")
	s.Write(t, "file", nil)
	known, err := os.ReadFile(s.KnownHosts)
	must(t, err)
	_, key, _ := strings.Cut(strings.TrimSpace(string(known)), " ")
	withoutPort, _, _ := net.SplitHostPort(s.Address)
	const fromSSH1 = "old.example.org 1024 35 1234567890\n"
	testbed.WriteFile(t, s.KnownHosts, []byte(fromSSH1+withoutPort+" "+key+" a comment of several words\n"), 0o600)
	withConfig(t, alias(t, "archive", s))
	lists(t, "sftp://archive"+s.Dir)
}

func TestAPasswordIsNotGivenForAOneTimeCode(t *testing.T) {
	keys := &keyring{host: &host{password: "hush"}}
	if answers, err := keys.answer("", "", []string{"Password: "}, nil); err != nil || answers[0] != "hush" {
		t.Errorf("got %q, %v", answers, err)
	}
	if answers, err := keys.answer("", "", []string{"Verification code: "}, nil); !remote.Is(err, remote.Unauthorized) {
		t.Errorf("got %q, %v", answers, err)
	}
}

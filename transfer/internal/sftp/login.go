package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sluice/sluice/transfer/remote"
)

func (c *conn) logIn(ctx context.Context, u *url.URL) error {
	credential, err := c.access.Credential(u)
	if err != nil {
		return err
	}
	address := remote.Address(u)
	config := &ssh.ClientConfig{User: credential.User}
	if err := checkHost(config, address, c.knownHosts(credential)); err != nil {
		return err
	}
	if me, err := user.Current(); err == nil && !c.access.NoAmbient {
		config.User = cmp.Or(config.User, me.Username)
	}
	keys := &keyring{access: c.access, credential: credential}
	defer keys.close()
	config.Auth = keys.methods(ctx)

	startups, _ := c.startups.LoadOrStore(address, make(chan struct{}, maxStartups))
	select {
	case startups.(chan struct{}) <- struct{}{}:
		defer func() { <-startups.(chan struct{}) }()
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	via, err := c.access.Proxy(u)
	if err != nil {
		return err
	}
	if c.tcp, err = c.access.Tunnel(ctx, via, address); err != nil {
		return err
	}
	defer c.watch(ctx)()
	session, channels, requests, err := ssh.NewClientConn(c.tcp, address, config)
	if err != nil {
		return keys.explain(err, config.User)
	}
	c.ssh, c.chunk = ssh.NewClient(session, channels, requests), 32<<10 // which every server takes
	if c.openSSH() {
		c.chunk = maxChunk
	}
	return nil
}

func (c *conn) openSSH() bool { return strings.Contains(string(c.ssh.ServerVersion()), "OpenSSH") }

func (c *conn) knownHosts(credential remote.Credential) []string {
	if credential.KnownHosts != "" {
		return []string{credential.KnownHosts}
	}
	return []string{inHome("known_hosts"), "/etc/ssh/ssh_known_hosts"}
}

func inHome(name string) string {
	home, _ := os.UserHomeDir()
	return filepath.Join(home, ".ssh", name)
}

// A keyring is the ways in which one login may prove itself.
type keyring struct {
	access     *remote.Access
	credential remote.Credential
	agent      net.Conn
	unusable   []string // keys that were passed over, and why
}

func (k *keyring) methods(ctx context.Context) []ssh.AuthMethod {
	keys := ssh.PublicKeysCallback(func() ([]ssh.Signer, error) { return k.signers(ctx), nil })
	password := k.credential.Password
	if password == "" {
		return []ssh.AuthMethod{keys}
	}
	// The password goes first, since each key that is refused counts toward the server's limit on tries.
	return []ssh.AuthMethod{ssh.Password(password), ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
		return slices.Repeat([]string{password}, len(questions)), nil
	}), keys}
}

func (k *keyring) signers(ctx context.Context) (signers []ssh.Signer) {
	files := []string{k.credential.KeyFile}
	if k.credential.KeyFile == "" {
		if k.access.NoAmbient {
			return nil
		}
		signers, files = k.fromAgent(ctx), []string{inHome("id_ed25519"), inHome("id_ecdsa"), inHome("id_rsa")}
	}
	for _, file := range files {
		signer, err := readKey(file)
		if err == nil {
			signers = append(signers, signer)
		} else if !errors.Is(err, os.ErrNotExist) || file == k.credential.KeyFile {
			k.unusable = append(k.unusable, fmt.Sprintf("; %s was not tried (%v)", file, err))
		}
	}
	return signers
}

func readKey(file string) (ssh.Signer, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKey(pem)
}

func (k *keyring) fromAgent(ctx context.Context) (signers []ssh.Signer) {
	socket := k.access.Getenv("SSH_AUTH_SOCK")
	if socket == "" {
		return nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err == nil {
		k.agent = conn
		context.AfterFunc(ctx, func() { conn.Close() })
		signers, err = agent.NewClient(conn).Signers()
	}
	if err != nil {
		k.unusable = append(k.unusable, fmt.Sprintf("; the agent was not tried (%v)", err))
	}
	return signers
}

func (k *keyring) close() {
	if k.agent != nil {
		k.agent.Close()
	}
}

func (k *keyring) explain(err error, user string) error {
	if refusal, ok := errors.AsType[*remote.Error](err); ok {
		return refusal
	}
	// The library has no type for these.
	if text := err.Error(); strings.Contains(text, "unable to authenticate") || strings.Contains(text, "authentication failures") {
		return remote.Errorf(remote.Unauthorized, "the server refused the login of %q%s: add a key that it accepts with ssh-add, or put a password in ~/.netrc",
			user, strings.Join(k.unusable, ""))
	}
	return err
}

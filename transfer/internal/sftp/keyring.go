package sftp

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"

	"github.com/sluice/sluice/transfer/remote"
)

// A keyring is the ways in which one login may prove itself.
type keyring struct {
	host  *host
	agent net.Conn
	// notes say which keys were passed over, and why.
	notes []string
}

func (k *keyring) methods(ctx context.Context) []ssh.AuthMethod {
	keys := ssh.PublicKeysCallback(func() ([]ssh.Signer, error) { return k.signers(ctx), nil })
	if k.host.password == "" {
		return []ssh.AuthMethod{keys}
	}
	// The password goes first, since each key that is refused counts toward the server's limit on tries.
	return []ssh.AuthMethod{ssh.Password(k.host.password), ssh.KeyboardInteractive(k.answer), keys}
}

var oneTimeCode = regexp.MustCompile(`(?i)\b(?:otp|totp|token|pin)\b|code|one.?time|duo|yubi`)

// answer gives the password to each question, unless one asks for something else.
func (k *keyring) answer(_, _ string, questions []string, _ []bool) ([]string, error) {
	if i := slices.IndexFunc(questions, oneTimeCode.MatchString); i >= 0 {
		return nil, remote.Errorf(remote.Unauthorized,
			"the server asks for a one-time code (%q), which Sluice cannot give: use a key or a certificate", questions[i])
	}
	return slices.Repeat([]string{k.host.password}, len(questions)), nil
}

// signers returns the certificates, then the agent's keys, then those in files.
func (k *keyring) signers(ctx context.Context) []ssh.Signer {
	keys := k.fromAgent(ctx)
	if k.host.onlyKeyFiles {
		keys = slices.DeleteFunc(keys, func(key ssh.Signer) bool { return !k.isInKeyFiles(key.PublicKey()) })
	}
	certFiles := slices.Clone(k.host.certFiles)
	for _, file := range k.host.keyFiles {
		certFiles = append(certFiles, file+"-cert.pub")
		key, err := readPrivateKey(file)
		if err == nil {
			keys = append(keys, key)
		} else if k.host.keysWereNamed || !errors.Is(err, os.ErrNotExist) {
			k.notes = append(k.notes, fmt.Sprintf("%s was not tried (%v)", file, err))
		}
	}
	var certified []ssh.Signer
	for _, file := range certFiles {
		certificate, ok := readPublicKey(file).(*ssh.Certificate)
		for i := 0; ok && i < len(keys); i++ {
			if signer, err := ssh.NewCertSigner(certificate, keys[i]); err == nil { // It fails for any other key.
				certified = append(certified, signer)
				break
			}
		}
	}
	return append(certified, keys...)
}

func (k *keyring) isInKeyFiles(key ssh.PublicKey) bool {
	if certificate, ok := key.(*ssh.Certificate); ok {
		key = certificate.Key
	}
	return slices.ContainsFunc(k.host.keyFiles, func(file string) bool {
		public := readPublicKey(strings.TrimSuffix(file, ".pub") + ".pub")
		if _, err := readPrivateKey(file); public == nil {
			// Even a key with a passphrase shows its public half.
			if locked, ok := errors.AsType[*ssh.PassphraseMissingError](err); ok {
				public = locked.PublicKey
			}
		}
		return public != nil && bytes.Equal(public.Marshal(), key.Marshal())
	})
}

func readPrivateKey(file string) (ssh.Signer, error) {
	pem, err := os.ReadFile(file)
	if err != nil {
		return nil, err
	}
	return ssh.ParsePrivateKey(pem)
}

// readPublicKey returns nil if the file holds no key or certificate.
func readPublicKey(file string) ssh.PublicKey {
	line, _ := os.ReadFile(file)
	key, _, _, _, _ := ssh.ParseAuthorizedKey(line)
	return key
}

func (k *keyring) fromAgent(ctx context.Context) (signers []ssh.Signer) {
	if k.host.agentSocket == "" {
		return nil
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", k.host.agentSocket)
	if err == nil {
		k.agent = conn
		context.AfterFunc(ctx, func() { conn.Close() })
		signers, err = agent.NewClient(conn).Signers()
	}
	if err != nil {
		k.notes = append(k.notes, fmt.Sprintf("the agent was not tried (%v)", err))
	}
	return signers
}

func (k *keyring) close() {
	if k.agent != nil {
		k.agent.Close()
	}
}

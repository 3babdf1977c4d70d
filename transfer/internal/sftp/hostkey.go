package sftp

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sluice/sluice/transfer/remote"
)

// checkHostKey makes config accept only a key that is on file for h.
func checkHostKey(config *ssh.ClientConfig, h *host) error {
	known, err := readKnownHosts(h.knownHosts)
	if err != nil {
		return remote.Errorf(remote.Unauthorized, "%w: mend or remove that line", err)
	}
	name := h.keyName
	onFile := known.keysFor(name)
	// For a port that has no entry of its own, ssh accepts the key that the host has on port 22.
	hostname, _, _ := net.SplitHostPort(name)
	withoutPort := net.JoinHostPort(hostname, "22")
	if len(onFile) > 0 {
		withoutPort = name
	}
	config.HostKeyAlgorithms = preferAlgorithms(known.keysFor(withoutPort))
	config.HostKeyCallback = func(_ string, _ net.Addr, key ssh.PublicKey) error {
		err := known.verify(name, key)
		if err == nil || known.verify(withoutPort, key) == nil {
			return nil
		}
		if _, isOtherKey := errors.AsType[*knownhosts.KeyError](err); !isOtherKey {
			return &remote.Error{Kind: remote.Unauthorized, Err: err}
		}
		if len(onFile) > 0 {
			return remote.Errorf(remote.Unauthorized,
				"the host key of %s (%s) is not the one in %s, line %d: someone may be in between, so ask the server's admin",
				name, ssh.FingerprintSHA256(key), known.paths[onFile[0].Filename], onFile[0].Line)
		}
		return remote.Errorf(remote.Unauthorized,
			"the host key of %s (%s) is not in %s: connect once with ssh, check the key and accept it",
			name, ssh.FingerprintSHA256(key), h.knownHosts[0])
	}
	return nil
}

// knownHosts are the host keys that are on file.
type knownHosts struct {
	check ssh.HostKeyCallback
	// paths maps the name under which each file was read to the user's own.
	paths map[string]string
}

// readKnownHosts passes over missing files and, as ssh does, over lines that cannot be read.
func readKnownHosts(paths []string) (known knownHosts, err error) {
	known.paths = map[string]string{}
	var readable []string
	for _, path := range paths {
		content, err := os.ReadFile(path)
		if err != nil {
			continue
		}
		name := path
		if cleaned := withoutBadLines(content); !bytes.Equal(cleaned, content) {
			// The library reads only files, and refuses a whole one for a single line.
			if name, err = writeTemporary(cleaned); err != nil {
				return known, err
			}
			defer os.Remove(name)
		}
		known.paths[name] = path
		readable = append(readable, name)
	}
	known.check, err = knownhosts.New(readable...)
	return known, err
}

// withoutBadLines leaves each in place as an empty line, so that the others keep their numbers.
func withoutBadLines(content []byte) (cleaned []byte) {
	for line := range bytes.Lines(content) {
		// A comment may have several words, which ParseKnownHosts alone would refuse.
		words := bytes.Fields(line)
		wanted := 3
		if bytes.HasPrefix(bytes.TrimSpace(line), []byte("@")) {
			wanted++
		}
		_, _, _, _, _, err := ssh.ParseKnownHosts(bytes.Join(words[:min(wanted, len(words))], []byte(" ")))
		if err != nil && !errors.Is(err, io.EOF) {
			line = []byte("\n")
		}
		cleaned = append(cleaned, line...)
	}
	return cleaned
}

func writeTemporary(content []byte) (name string, err error) {
	file, err := os.CreateTemp("", "sluice-known-hosts-")
	if err != nil {
		return "", err
	}
	_, err = file.Write(content)
	return file.Name(), errors.Join(err, file.Close())
}

// verify accepts a host's certificate on the strength of its authority, or of the key in it.
func (k knownHosts) verify(name string, key ssh.PublicKey) error {
	err := k.check(name, &net.TCPAddr{}, key)
	if certificate, ok := key.(*ssh.Certificate); ok && err != nil {
		err = k.check(name, &net.TCPAddr{}, certificate.Key)
	}
	return err
}

// keysFor returns the keys on file for a host. The library tells them only when it refuses another.
func (k knownHosts) keysFor(name string) []knownhosts.KnownKey {
	nobodys, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](k.verify(name, nobodys)); ok {
		return mismatch.Want
	}
	return nil
}

// preferAlgorithms asks first for the kinds of key that are on file. A server has
// several, and would otherwise show one that looks like a mismatch.
func preferAlgorithms(onFile []knownhosts.KnownKey) []string {
	isOnFile := func(kind string) bool {
		return slices.ContainsFunc(onFile, func(k knownhosts.KnownKey) bool { return k.Key.Type() == kind })
	}
	var preferred, others []string
	// Signatures with SHA-1 come last, for old servers that know no other kind.
	for _, algorithm := range append(ssh.SupportedAlgorithms().HostKeys, ssh.KeyAlgoRSA) {
		kind := strings.TrimSuffix(algorithm, "-cert-v01@openssh.com")
		if strings.HasPrefix(kind, "rsa-") {
			kind = ssh.KeyAlgoRSA
		}
		if isOnFile(kind) {
			preferred = append(preferred, algorithm)
		} else {
			others = append(others, algorithm)
		}
	}
	return append(preferred, others...)
}

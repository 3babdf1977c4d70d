package sftp

import (
	"crypto/ed25519"
	"errors"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"github.com/sluice/sluice/transfer/remote"
)

// checkHost makes config accept only a key that the files list for address.
func checkHost(config *ssh.ClientConfig, address string, files []string) error {
	check, err := knownhosts.New(slices.DeleteFunc(slices.Clone(files), func(file string) bool {
		_, err := os.Stat(file)
		return err != nil
	})...)
	if err != nil {
		return remote.Errorf(remote.Unauthorized, "%w: mend or remove that line", err)
	}
	config.HostKeyAlgorithms = preferKnown(check, address)
	config.HostKeyCallback = func(_ string, peer net.Addr, key ssh.PublicKey) error {
		err := check(address, peer, key)
		if certificate, ok := key.(*ssh.Certificate); ok && err != nil {
			key = certificate.Key
			err = check(address, peer, key)
		}
		mismatch, unknown := errors.AsType[*knownhosts.KeyError](err)
		switch {
		case err == nil:
			return nil
		case !unknown:
			return &remote.Error{Kind: remote.Unauthorized, Err: err}
		case len(mismatch.Want) > 0:
			return remote.Errorf(remote.Unauthorized, "the host key of %s (%s) is not the one in %s, line %d: someone may be in between, so ask the server's admin",
				address, ssh.FingerprintSHA256(key), mismatch.Want[0].Filename, mismatch.Want[0].Line)
		}
		return remote.Errorf(remote.Unauthorized, "the host key of %s (%s) is not in %s: connect once with ssh, check the key and accept it",
			address, ssh.FingerprintSHA256(key), files[0])
	}
	return nil
}

// preferKnown asks first for the kinds of key that are on file. A server has
// several, and would otherwise show one that looks like a mismatch.
func preferKnown(check ssh.HostKeyCallback, address string) []string {
	nobody, _ := ssh.NewPublicKey(make(ed25519.PublicKey, ed25519.PublicKeySize))
	mismatch, ok := errors.AsType[*knownhosts.KeyError](check(address, &net.TCPAddr{}, nobody))
	if !ok {
		return nil
	}
	var known, others []string
	for _, algorithm := range ssh.SupportedAlgorithms().HostKeys {
		kind := strings.TrimSuffix(algorithm, "-cert-v01@openssh.com")
		if strings.HasPrefix(kind, "rsa-") {
			kind = ssh.KeyAlgoRSA
		}
		if slices.ContainsFunc(mismatch.Want, func(k knownhosts.KnownKey) bool { return k.Key.Type() == kind }) {
			known = append(known, algorithm)
		} else {
			others = append(others, algorithm)
		}
	}
	return append(known, others...)
}

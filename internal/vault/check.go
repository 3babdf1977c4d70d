package vault

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"strings"
	"unicode"

	"golang.org/x/crypto/ssh"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

const maxValueBytes = 64 << 10

// check refuses a credential that could never work. Its errors repeat no value, since any may be a secret.
func check(r api.CredentialRequest) error {
	if err := access.CheckOrigin(r.Origin); err != nil {
		return err
	}
	if len(keysOf(r)) == 0 {
		return model.FieldErrorf("password", "the credential is empty: give a user and password, a token, or a key")
	}
	for key, text := range filesOf(r) {
		if len(text) > maxValueBytes {
			return model.FieldErrorf(key, "the %s is over %v: is it the right file?", key, model.Bytes(maxValueBytes))
		}
	}
	for key, line := range map[string]string{
		"user": r.User, "password": r.Password, "token": r.Token, "endpoint": r.Endpoint, "region": r.Region,
	} {
		if len(line) > maxValueBytes || strings.ContainsFunc(line, unicode.IsControl) {
			return model.FieldErrorf(key, "the %s must be one line of text, of up to %v", key, model.Bytes(maxValueBytes))
		}
	}
	if r.Password != "" && r.User == "" {
		return model.FieldErrorf("user", "a password needs its `user`")
	}
	return checkKeys(r)
}

func checkKeys(r api.CredentialRequest) error {
	if r.CA != "" && !x509.NewCertPool().AppendCertsFromPEM([]byte(r.CA)) {
		return model.FieldErrorf("ca", "the authorities are not certificates in PEM form")
	}
	switch {
	case r.Certificate != "":
		// A grid proxy has its key in the same file.
		if _, err := tls.X509KeyPair([]byte(r.Certificate), []byte(cmp.Or(r.Key, r.Certificate))); err != nil {
			return model.FieldErrorf("certificate", "give a certificate and its key in PEM form, with no passphrase")
		}
	case r.Key != "":
		if _, err := ssh.ParseRawPrivateKey([]byte(r.Key)); err != nil {
			return model.FieldErrorf("key", "give an SSH private key with no passphrase, or a key with its certificate")
		}
	}
	return nil
}

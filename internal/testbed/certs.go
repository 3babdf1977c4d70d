package testbed

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"math/big"
	"net"
	"path/filepath"
	"testing"
	"time"
)

// An Identity is a throwaway certificate and its key, also as PEM files.
type Identity struct {
	Cert              *x509.Certificate
	Key               *ecdsa.PrivateKey
	CertFile, KeyFile string
}

// NewCA makes a certificate authority, alone in its folder.
func NewCA(t testing.TB) Identity {
	t.Helper()
	return Identity{}.Sign(t, &x509.Certificate{
		Subject: pkix.Name{Organization: []string{"Test"}, CommonName: "CA"},
		IsCA:    true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign | x509.KeyUsageCRLSign,
	})
}

// Issue makes a certificate for a user, or for a server on loopback.
func (i Identity) Issue(t testing.TB, name string) Identity {
	t.Helper()
	return i.Sign(t, &x509.Certificate{
		Subject:  pkix.Name{Organization: []string{"Test"}, CommonName: name},
		DNSNames: []string{"localhost", ProxiedHost}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
	})
}

// Sign makes a certificate from a template, good for a day unless that says otherwise.
func (i Identity) Sign(t testing.TB, template *x509.Certificate) Identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	if template.NotAfter.IsZero() {
		template.NotAfter = time.Now().Add(24 * time.Hour)
	}
	if template.NotBefore.IsZero() {
		template.NotBefore = template.NotAfter.Add(-48 * time.Hour)
	}
	if i.Cert == nil {
		i.Cert, i.Key = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, i.Cert, key.Public(), i.Key)
	must(t, err)
	cert, err := x509.ParseCertificate(der)
	must(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	must(t, err)
	return Identity{
		Cert: cert, Key: key,
		CertFile: WriteFile(t, filepath.Join(PublicDir(t), "cert.pem"),
			pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}), 0o644),
		KeyFile: WriteFile(t, filepath.Join(t.TempDir(), "key.pem"),
			pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600),
	}
}

// Revoke writes a revocation list from i into its folder, under the name that grid tools would give it.
func (i Identity) Revoke(t testing.TB, revoked *x509.Certificate) {
	t.Helper()
	der, err := x509.CreateRevocationList(rand.Reader, &x509.RevocationList{
		Number:                    big.NewInt(1),
		NextUpdate:                time.Now().Add(time.Hour),
		RevokedCertificateEntries: []x509.RevocationListEntry{{SerialNumber: revoked.SerialNumber, RevocationTime: time.Now()}},
	}, i.Cert, i.Key)
	must(t, err)
	list := pem.EncodeToMemory(&pem.Block{Type: "X509 CRL", Bytes: der})
	WriteFile(t, filepath.Join(filepath.Dir(i.CertFile), "00000000.r0"), list, 0o644)
}

package main

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"time"
)

// selfSigned returns the certificate for host that is kept, with its key, at path. It makes one if need be.
func selfSigned(path, host string) (*tls.Certificate, error) {
	kept, err := tls.LoadX509KeyPair(path, path)
	if err == nil && kept.Leaf.VerifyHostname(host) == nil && time.Now().AddDate(1, 0, 0).Before(kept.Leaf.NotAfter) {
		return &kept, nil
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	draft := &x509.Certificate{
		Subject: pkix.Name{CommonName: "sluice"}, NotBefore: time.Now().AddDate(0, 0, -1), NotAfter: time.Now().AddDate(2, 0, 0),
		KeyUsage: x509.KeyUsageDigitalSignature, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if address := net.ParseIP(host); address != nil {
		draft.IPAddresses = []net.IP{address}
	} else {
		draft.DNSNames = []string{host}
	}
	signed, err := x509.CreateCertificate(rand.Reader, draft, draft, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	both := append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}), pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	if kept, err = tls.X509KeyPair(both, both); err != nil {
		return nil, err
	}
	return &kept, replaceFile(path, string(both), 0o600)
}

package testbed

import (
	"crypto"
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"encoding/pem"
	"fmt"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

// GridUser is the one name on a certificate that a GridFTP server has an account for.
const GridUser = "user"

const signingPolicy = `access_id_CA X509 '/O=Test/CN=CA'
pos_rights globus CA:sign
cond_subjects globus '"/O=Test/*"'
`

// GridFTP serves a new, empty directory over gsiftp to GridUser. The folder of
// its CA's certificate is fit for X509_CERT_DIR.
func GridFTP(t testing.TB) *FTPServer {
	t.Helper()
	return GridFTPWithPorts(t, passivePorts)
}

// GridFTPWithPorts is GridFTP with that many ports for data connections, and any further flags.
func GridFTPWithPorts(t testing.TB, ports int, flags ...string) *FTPServer {
	t.Helper()
	return gridFTP(t, ports, "127.0.0.1", flags)
}

func gridFTP(t testing.TB, ports int, dataAddress string, flags []string) *FTPServer {
	t.Helper()
	s := newFTPServer(t)
	certFile, keyFile := s.certify(ports)
	hash, err := exec.Command(Program(t, "openssl"), "x509", "-noout", "-hash", "-in", s.CA.CertFile).Output()
	must(t, err)
	trusted := filepath.Join(filepath.Dir(s.CA.CertFile), strings.TrimSpace(string(hash)))
	WriteFile(t, trusted+".0", readFile(t, s.CA.CertFile), 0o644)
	WriteFile(t, trusted+".signing_policy", []byte(signingPolicy), 0o644)

	account, err := user.LookupId(strconv.Itoa(serverUID()))
	must(t, err)
	accounts := fmt.Appendf(nil, "\"/O=Test/CN=%s\" %s\n", GridUser, account.Username)
	environment := []string{
		"X509_CERT_DIR=" + filepath.Dir(trusted), "X509_USER_CERT=" + certFile, "X509_USER_KEY=" + keyFile,
		"GRIDMAP=" + s.private("grid-mapfile", accounts),
	}
	flags = append(flags, "-port-range", fmt.Sprintf("%d,%d", s.firstPassive, s.lastPassive))
	s.serveGrid("gsiftp", dataAddress, flags, environment...)
	return s
}

// SplitGridFTP is GridFTP whose data ports are at another address than its control port, as with separate data nodes.
func SplitGridFTP(t testing.TB, flags ...string) *FTPServer {
	t.Helper()
	return gridFTP(t, passivePorts, "127.0.0.2", flags)
}

// AnonymousGridFTP serves a new, empty directory over ftp to anyone.
func AnonymousGridFTP(t testing.TB) *FTPServer {
	t.Helper()
	s := newFTPServer(t)
	s.serveGrid("ftp", "127.0.0.1", []string{"-allow-anonymous"})
	return s
}

func (s *FTPServer) serveGrid(scheme, dataAddress string, flags []string, environment ...string) {
	s.t.Helper()
	program := Program(s.t, "globus-gridftp-server")
	s.serve(func(port int) *exec.Cmd {
		server := exec.Command(program, append(flags, "-disable-usage-stats", "-port", strconv.Itoa(port),
			"-control-interface", "127.0.0.1", "-data-interface", dataAddress,
			"-epsv-match",                                  // This keeps data ports off IPv6, where a link mirrors them.
			"-dc-default", "tcp:iface="+dataAddress+",gsi", // -data-interface only says which address to announce.
			"-restrict-paths", "RW"+s.Dir, "-home-dir", s.Dir)...)
		server.Dir = s.Dir
		server.Env = append([]string{"GLOBUS_USAGE_OPTOUT=1", "GLOBUS_HOSTNAME=localhost"}, environment...)
		return server
	})
	s.URL = scheme + "://" + s.Address + s.Dir + "/"
	s.Grid = true
}

// gridKey is RSA, since grid tools can delegate from no other kind, and shared, since those are slow to make.
var gridKey = sync.OnceValues(func() (*rsa.PrivateKey, error) { return rsa.GenerateKey(rand.Reader, 2048) })

// GridProxy writes a proxy (RFC 3820) for a user whom i vouches for, and returns its path.
func (i Identity) GridProxy(t testing.TB, name string, expires time.Time) string {
	t.Helper()
	key, err := gridKey()
	must(t, err)
	sign := func(template, issuer *x509.Certificate, issuerKey crypto.Signer) []byte {
		template.NotBefore, template.KeyUsage = i.Cert.NotBefore, x509.KeyUsageDigitalSignature|x509.KeyUsageKeyEncipherment
		der, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
		must(t, err)
		return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})
	}
	owner := &x509.Certificate{Subject: pkix.Name{Organization: []string{"Test"}, CommonName: name}, NotAfter: i.Cert.NotAfter}

	type policy struct{ Language asn1.ObjectIdentifier }
	inheritAll, err := asn1.Marshal(struct{ Policy policy }{policy{asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 21, 1}}})
	must(t, err)
	subject, err := asn1.Marshal(append(owner.Subject.ToRDNSequence(), pkix.Name{CommonName: "1"}.ToRDNSequence()...))
	must(t, err)
	proxy := &x509.Certificate{
		RawSubject: subject, NotAfter: expires,
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 1, 14}, Critical: true, Value: inheritAll}},
	}
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	return WriteFile(t, filepath.Join(t.TempDir(), "proxy"),
		slices.Concat(sign(proxy, owner, key), keyPEM, sign(owner, i.Cert, i.Key)), 0o600)
}

package testbed

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/asn1"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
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
	s := newFTPServer(t)
	certFile, keyFile := s.certify()
	hash, err := exec.Command(Program(t, "openssl"), "x509", "-noout", "-hash", "-in", s.CA.CertFile).Output()
	must(t, err)
	trusted := filepath.Join(filepath.Dir(s.CA.CertFile), strings.TrimSpace(string(hash)))
	WriteFile(t, trusted+".0", readFile(t, s.CA.CertFile), 0o644)
	WriteFile(t, trusted+".signing_policy", []byte(signingPolicy), 0o644)

	id := os.Getuid()
	if id == 0 {
		id = nobody
	}
	account, err := user.LookupId(strconv.Itoa(id))
	must(t, err)
	s.serveGrid("gsiftp", []string{"-port-range", fmt.Sprintf("%d,%d", s.firstPassive, s.lastPassive())},
		"X509_CERT_DIR="+filepath.Dir(trusted), "X509_USER_CERT="+certFile, "X509_USER_KEY="+keyFile,
		"GRIDMAP="+s.private("grid-mapfile", fmt.Appendf(nil, "\"/O=Test/CN=%s\" %s\n", GridUser, account.Username)))
	return s
}

// AnonymousGridFTP serves a new, empty directory over ftp to anyone.
func AnonymousGridFTP(t testing.TB) *FTPServer {
	t.Helper()
	s := newFTPServer(t)
	s.serveGrid("ftp", []string{"-allow-anonymous"})
	return s
}

func (s *FTPServer) serveGrid(scheme string, flags []string, environment ...string) {
	s.t.Helper()
	program := Program(s.t, "globus-gridftp-server")
	s.serve(func(port int) *exec.Cmd {
		server := exec.Command(program, append(flags, "-disable-usage-stats", "-port", strconv.Itoa(port),
			"-control-interface", "127.0.0.1", "-data-interface", "127.0.0.1", "-epsv-match", // keeps data ports off IPv6, where a link mirrors them
			"-restrict-paths", "RW"+s.Dir, "-home-dir", s.Dir)...)
		server.Dir, server.Env = s.Dir, append([]string{"GLOBUS_USAGE_OPTOUT=1", "GLOBUS_HOSTNAME=localhost"}, environment...)
		return server
	})
	s.URL = scheme + "://" + s.Address + s.Dir + "/"
}

// Proxy returns the content of a grid proxy (RFC 3820) for a user.
func (i Identity) Proxy(t testing.TB, expires time.Time) []byte {
	t.Helper()
	type policy struct{ Language asn1.ObjectIdentifier }
	inheritAll, err := asn1.Marshal(struct{ Policy policy }{policy{asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 21, 1}}})
	must(t, err)
	name, err := asn1.Marshal(append(i.Cert.Subject.ToRDNSequence(), pkix.Name{CommonName: "1"}.ToRDNSequence()...))
	must(t, err)
	proxy := i.Sign(t, &x509.Certificate{
		RawSubject: name, NotAfter: expires, KeyUsage: x509.KeyUsageDigitalSignature | x509.KeyUsageKeyEncipherment,
		ExtraExtensions: []pkix.Extension{{Id: asn1.ObjectIdentifier{1, 3, 6, 1, 5, 5, 7, 1, 14}, Critical: true, Value: inheritAll}},
	})
	return slices.Concat(readFile(t, proxy.CertFile), readFile(t, proxy.KeyFile), readFile(t, i.CertFile))
}

package remote

import (
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// recheckAuthorities is how often a folder of authorities is looked at again.
// On a grid machine, fetch-crl replaces its revocation lists every few hours.
const recheckAuthorities = time.Minute

// authorities are the system's certificate authorities, those of one file or
// folder, and the revocation lists that are kept there.
type authorities struct {
	roots *x509.CertPool
	// revoked holds the lists that name each serial number. Several authorities may use the same number.
	revoked map[string][]*revocationList
}

// A revocationList is of crypto/x509's older kind, since the newer refuses the
// version 1 lists that OpenSSL writes by default.
type revocationList = pkix.CertificateList

// An authoritiesCache holds what was last read from one path.
type authoritiesCache struct {
	mu        sync.Mutex
	current   *authorities
	stamp     string // changes when any of the files does
	checkedAt time.Time
}

func (c *authoritiesCache) load(path string) (*authorities, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current != nil && time.Since(c.checkedAt) < recheckAuthorities {
		return c.current, nil
	}
	files, stamp, err := authorityFiles(path)
	if err != nil {
		return nil, err
	}
	if c.current == nil || stamp != c.stamp {
		fresh, certificates, err := readAuthorities(files)
		if err != nil {
			return nil, err
		}
		if certificates == 0 && slices.Contains(files, path) {
			return nil, fmt.Errorf("%s holds no certificate in PEM form", path)
		}
		c.current = fresh
		c.stamp = stamp
	}
	c.checkedAt = time.Now()
	return c.current, nil
}

// authorityFiles returns path itself, or the files in it if it is a folder.
func authorityFiles(path string) (files []string, stamp string, err error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, "", err
	}
	if !info.IsDir() {
		return []string{path}, fmt.Sprint(info.Size(), info.ModTime()), nil
	}
	children, err := os.ReadDir(path)
	var stamps strings.Builder
	for _, child := range children {
		file := filepath.Join(path, child.Name())
		if info, err := os.Stat(file); err == nil && info.Mode().IsRegular() {
			files = append(files, file)
			fmt.Fprintln(&stamps, child.Name(), info.Size(), info.ModTime())
		}
	}
	return files, stamps.String(), err
}

// readAuthorities passes over whatever is neither a certificate nor a revocation list, such as a grid's policies.
func readAuthorities(files []string) (a *authorities, certificates int, err error) {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return nil, 0, err
	}
	a = &authorities{roots: roots, revoked: map[string][]*revocationList{}}
	for _, file := range files {
		content, _ := os.ReadFile(file)
		if roots.AppendCertsFromPEM(content) {
			certificates++
		}
		a.addRevocations(content) // It may be DER.
		for block, rest := pem.Decode(content); block != nil; block, rest = pem.Decode(rest) {
			if block.Type == "X509 CRL" {
				a.addRevocations(block.Bytes)
			}
		}
	}
	return a, certificates, nil
}

func (a *authorities) addRevocations(der []byte) {
	list, err := x509.ParseDERCRL(der) //nolint:staticcheck // See revocationList.
	if err != nil {
		return
	}
	for _, entry := range list.TBSCertList.RevokedCertificates {
		serial := entry.SerialNumber.String()
		a.revoked[serial] = append(a.revoked[serial], list)
	}
}

// checkRevocation refuses a server unless one of its verified chains is free of revoked certificates.
func (a *authorities) checkRevocation(chains [][]*x509.Certificate) error {
	var revoked *x509.Certificate
	for _, chain := range chains {
		revoked = a.firstRevoked(chain)
		if revoked == nil {
			break
		}
	}
	if revoked == nil {
		return nil
	}
	return Errorf(Unauthorized, "the certificate of %q has been revoked by %q: tell the server's admin",
		revoked.Subject, revoked.Issuer)
}

func (a *authorities) firstRevoked(chain []*x509.Certificate) *x509.Certificate {
	for i, certificate := range chain[:len(chain)-1] {
		issuer := chain[i+1]
		for _, list := range a.revoked[certificate.SerialNumber.String()] {
			if issuer.CheckCRLSignature(list) == nil { //nolint:staticcheck // See revocationList.
				return certificate
			}
		}
	}
	return nil
}

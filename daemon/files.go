package daemon

import (
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/internal/atomicfile"
)

// The files that an endpoint keeps in its site's directory.
const (
	urlFile         = "sluice.url"  // exists only while the endpoint is open
	portFile        = "sluice.port" // stays, for the next start
	tokenFile       = "sluice.token"
	certificateFile = "sluice.crt" // for clients to trust
	selfSignedFile  = "sluice.pem" // has the private key too
)

const (
	publicMode  fs.FileMode = 0o644
	privateMode fs.FileMode = 0o600
)

// A Location says how a client that can read a site's directory reaches its API.
type Location struct {
	URL string
	// TokenFile holds an admin's token. Only the daemon's own user can read it.
	TokenFile string
	// CertificateFile is empty if the endpoint does not use TLS.
	CertificateFile string
}

// Locate finds the endpoint of the live process that holds a site's directory. It ignores an address
// that a killed daemon has left, or that is another machine's loopback, since a stranger may listen there.
func Locate(dir string) (Location, bool) {
	holder, held := cleanup.Holder(dir)
	written := readFirstLine(filepath.Join(dir, urlFile))
	address, err := url.Parse(written)
	if !held || err != nil || address.Host == "" {
		return Location{}, false
	}
	location := Location{URL: written, TokenFile: filepath.Join(dir, tokenFile)}
	if address.Scheme == "https" {
		location.CertificateFile = filepath.Join(dir, certificateFile)
		return location, true
	}
	thisMachine, _ := os.Hostname()
	return location, strings.HasSuffix(holder, " on "+thisMachine)
}

// RemoveURL makes Locate find nothing in dir. Whoever opens a site without an endpoint
// must call it, or the address that a killed daemon has left would seem to be live again.
func RemoveURL(dir string) {
	_ = os.Remove(filepath.Join(dir, urlFile)) // Usually there is none.
}

func (e *Endpoint) path(name string) string { return filepath.Join(e.site.Dir(), name) }

// readFirstLine returns the empty string for a file that cannot be read.
func readFirstLine(path string) string {
	text, _ := os.ReadFile(path)
	line, _, _ := strings.Cut(string(text), "\n")
	return strings.TrimSpace(line)
}

func writeFile(path, text string, mode fs.FileMode) error {
	return atomicfile.Write(path, mode, atomicfile.Text(text))
}

package remote

import (
	"cmp"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/sluice/sluice/model"
)

// A Credential is what one server is shown, and how it is recognised. Files
// are read each time that they are used, so they may be renewed in place.
type Credential struct {
	// Origin is the only server that it goes to, such as "https://data.example.org" or "s3://bucket".
	Origin string `yaml:"origin"`

	// User and Password are also S3's access key and secret key.
	User     string `yaml:"user"`
	Password string `yaml:"password" json:"-"`
	// SessionToken goes with S3's temporary keys, which only a Delegation has.
	SessionToken string `yaml:"-" json:"-"`
	// TokenFile holds a bearer token.
	TokenFile string `yaml:"token_file"`

	// CertFile is a client certificate or a grid proxy. KeyFile is its key, if
	// that is kept apart, or an SSH private key.
	CertFile string `yaml:"cert_file"`
	KeyFile  string `yaml:"key_file"`
	// CA is a file or folder of authorities to trust beside the system's.
	CA string `yaml:"ca"`
	// KnownHosts lists the keys of SSH servers.
	KnownHosts string `yaml:"known_hosts"`

	// Endpoint and Region locate an S3 bucket.
	Endpoint string `yaml:"endpoint"`
	Region   string `yaml:"region"`

	// RequesterPays is consent to being charged for an S3 bucket's requests and data.
	RequesterPays bool `yaml:"requester_pays"`
	// Restore is consent to restoring the bucket's archived objects, at that tier.
	Restore model.RestoreTier `yaml:"restore"`

	withheld error
}

// Withheld says why the user's password for the host was left out, if it was, for when a login is refused.
func (c Credential) Withheld() error { return c.withheld }

// String keeps the password out of logs.
func (c Credential) String() string { return "the credential for " + c.Origin }

// Credential gathers what u's server may be shown: the login in u, then the
// account's credential for that origin, then ~/.netrc and the X509_ variables.
func (a *Access) Credential(u *url.URL) (Credential, error) {
	var c Credential
	if i := slices.IndexFunc(a.Credentials, func(c Credential) bool {
		bound, err := url.Parse(c.Origin)
		return err == nil && Origin(bound) == Origin(u)
	}); i >= 0 {
		c = a.Credentials[i]
	}
	if password, has := u.User.Password(); has || u.User != nil && u.User.Username() != c.User {
		c.User, c.Password = u.User.Username(), password
	}
	if c.CA == "" {
		// The authorities are no secret, so every account shares them.
		c.CA = cmp.Or(os.Getenv("X509_CERT_DIR"),
			existing(homePath(".globus/certificates")), existing("/etc/grid-security/certificates"))
	}
	if a.NoAmbient {
		return c, nil
	}
	if c.CertFile == "" && u.Scheme != "sftp" {
		c.CertFile, c.KeyFile = ambientCertificate()
	}
	if c.Password != "" || u.Scheme == "s3" { // A bucket is no machine.
		return c, nil
	}
	login, err := netrcLogin(cmp.Or(os.Getenv("NETRC"), homePath(".netrc")), u.Hostname(), c.User)
	if login.password != "" && exposes(u) && !a.WasNamed(u) && !a.Trusts(u) {
		c.withheld = fmt.Errorf("your password for %s would travel in the clear to a server that you did not name: "+
			"to allow that, add %s://%s to %s",
			u.Hostname(), u.Scheme, u.Host, TrustVariable)
		return c, nil
	}
	c.User, c.Password = cmp.Or(c.User, login.user), login.password
	return c, err
}

// ambientCertificate looks where grid tools do.
func ambientCertificate() (certFile, keyFile string) {
	if proxy := os.Getenv("X509_USER_PROXY"); proxy != "" {
		return proxy, ""
	}
	if cert := os.Getenv("X509_USER_CERT"); cert != "" {
		return cert, os.Getenv("X509_USER_KEY")
	}
	return OwnFile(fmt.Sprintf("/tmp/x509up_u%d", os.Getuid())), ""
}

func homePath(name string) string {
	home, err := os.UserHomeDir()
	if err != nil {
		return ""
	}
	return filepath.Join(home, name)
}

func existing(path string) string {
	if _, err := os.Stat(path); err != nil {
		return ""
	}
	return path
}

// OwnFile returns path if this user owns it, and otherwise "". Anyone may
// leave a file under a well-known name in /tmp.
func OwnFile(path string) string {
	if info, err := os.Stat(path); err != nil || int(info.Sys().(*syscall.Stat_t).Uid) != os.Getuid() {
		return ""
	}
	return path
}

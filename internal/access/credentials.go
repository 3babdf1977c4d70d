package access

import (
	"net/url"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// A Credential is one of the site's logins, with the authors who may use it. Admins always may.
type Credential struct {
	remote.Credential `yaml:",inline"`
	// PasswordFile is read into Password whenever the configuration is loaded.
	PasswordFile Path   `yaml:"password_file"`
	Accounts     []Glob `yaml:"accounts"`
	// Uploads lets those authors write with it too.
	Uploads bool `yaml:"uploads"`
}

// CheckOrigin returns a *model.FieldError unless a credential's origin names one server, and nothing more.
func CheckOrigin(origin string) error {
	u, err := url.Parse(origin)
	if err != nil || u.Host == "" || u.User != nil || strings.Trim(u.Path, "/") != "" || u.RawQuery != "" {
		return model.FieldErrorf("origin",
			"a credential is bound to one server: give only its scheme and host, as in https://data.example.org")
	}
	return nil
}

// CheckStored refuses a credential that an account would store for a server that it cannot reach.
func (r *Rules) CheckStored(account, origin string) error {
	if err := CheckOrigin(origin); err != nil {
		return err
	}
	return r.CheckLocations(account, origin)
}

// Check returns a *model.FieldError if the credential could never be used. It reads no file.
func (c Credential) Check() error {
	if err := CheckOrigin(c.Origin); err != nil {
		return err
	}
	if c.Password != "" && c.PasswordFile != "" {
		return model.FieldErrorf("password_file", "give either `password` or `password_file`")
	}
	for _, file := range c.Files() {
		if err := new(Path).UnmarshalText([]byte(file.Path)); err != nil {
			return &model.FieldError{Field: file.Key, Err: err}
		}
	}
	return nil
}

// A CredentialFile is a file that a credential names.
type CredentialFile struct {
	Key    string // its key in the configuration
	Path   string
	Secret bool
}

// Files lists the files that the credential names.
func (c Credential) Files() (named []CredentialFile) {
	for _, file := range []CredentialFile{
		{Key: "password_file", Path: string(c.PasswordFile), Secret: true},
		{Key: "token_file", Path: c.TokenFile, Secret: true},
		{Key: "key_file", Path: c.KeyFile, Secret: true},
		// Without a file of its own, the key is in the certificate's.
		{Key: "cert_file", Path: c.CertFile, Secret: c.KeyFile == ""},
		{Key: "ca", Path: c.CA},
		{Key: "known_hosts", Path: c.KnownHosts},
	} {
		if file.Path != "" {
			named = append(named, file)
		}
	}
	return named
}

func (c Credential) usableBy(account string) bool {
	return account == "" || matchAny(c.Accounts, account)
}

func (r *Rules) storedBy(account string) []remote.Credential {
	if r.Stored == nil {
		return nil
	}
	return r.Stored(account)
}

// CredentialsFor returns the credentials that an account may use. Its own come before the site's, and so take their place.
func (r *Rules) CredentialsFor(account string) []remote.Credential {
	usable := r.storedBy(account)
	for _, c := range r.Credentials {
		if c.usableBy(account) {
			usable = append(usable, c.Credential)
		}
	}
	return usable
}

package remote

import (
	"context"
	"net/url"
	"os"
	"slices"

	"github.com/sluice/sluice/model"
)

// A Delegation lets another machine reach one server as this one would. It is
// full of secrets, so it travels only over TLS and is held only in memory.
type Delegation struct {
	// Server is a URL with no path. It has the password of any user that it names.
	Server  model.URL
	Headers []string
	// Credential names no file that the other machine lacks. The contents of its files follow.
	Credential                       Credential
	Token, Cert, Key, CA, KnownHosts []byte
}

// String keeps the secrets out of logs.
func (d Delegation) String() string { return "the login for " + d.Server.Origin() }

// A Delegator is a Dialer that can say what it would show to a server.
type Delegator interface {
	// Delegate leaves Server and Headers for its caller to fill in.
	Delegate(ctx context.Context, u *url.URL) (Delegation, error)
}

// schemesWithTokens are those over which a user's own token is sent, since it then travels over TLS.
var schemesWithTokens = []string{"https", "davs", "root", "roots", "pelican"}

// Delegate gathers what u's server would be shown. The user's own SSH keys stay here, since they open far more than one job.
func (a *Access) Delegate(_ context.Context, u *url.URL) (Delegation, error) {
	c, err := a.Credential(u)
	if err != nil {
		return Delegation{}, err
	}
	if u.Scheme == "sftp" && c.KnownHosts == "" && !a.NoAmbient {
		c.KnownHosts = homePath(".ssh/known_hosts")
	}
	if c.TokenFile == "" && !slices.Contains(schemesWithTokens, u.Scheme) {
		return Delegate(c, u), nil
	}
	token, err := a.Token(u, c)
	d := Delegate(c, u)
	d.Token = []byte(token.Text)
	return d, err
}

// Delegate reads the files of a credential for u's server, but for its token.
// One that cannot be read is left out, and the server then says what is missing.
func Delegate(c Credential, u *url.URL) Delegation {
	read := func(path *string) []byte {
		content, _ := os.ReadFile(*path)
		*path = ""
		return content
	}
	var d Delegation
	d.Cert = read(&c.CertFile)
	d.Key = read(&c.KeyFile)
	d.KnownHosts = read(&c.KnownHosts)
	// A folder of authorities has revocation lists that are renewed in place, so the other machine uses its own.
	d.CA = read(&c.CA)
	c.TokenFile = ""
	c.Origin = Origin(u)
	d.Credential = c
	return d
}

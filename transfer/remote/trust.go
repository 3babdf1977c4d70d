package remote

import (
	"net/url"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/model"
)

// TrustVariable lists the servers that the user's own secrets may go to,
// whoever names them. A list or a redirect can come from a stranger.
const TrustVariable = "SLUICE_TRUSTED_HOSTS"

// Trusts says whether TrustVariable lists u's server. An entry is the URL of one
// server, or a pattern of host names, which stands for any of their ports that a token reaches over TLS.
func (a *Access) Trusts(u *url.URL) bool {
	entries := strings.Fields(strings.ReplaceAll(strings.ToLower(a.Getenv(TrustVariable)), ",", " "))
	return slices.ContainsFunc(entries, func(entry string) bool {
		if strings.Contains(entry, "://") {
			return leadsTo(entry, u)
		}
		byName, _ := path.Match(entry, strings.ToLower(u.Hostname()))
		byPort, _ := path.Match(entry, Address(u))
		// XRootD's client sends a token only over TLS, whichever of its schemes is used.
		return slices.Contains([]string{"https", "pelican", "root", "roots"}, wireScheme(u)) && (byName || byPort)
	})
}

// WasNamed says whether u's server is among Options.Named.
func (a *Access) WasNamed(u *url.URL) bool {
	return slices.ContainsFunc(a.Named, func(location string) bool { return leadsTo(location, u) })
}

func leadsTo(location string, u *url.URL) bool {
	named, err := url.Parse(location)
	return err == nil && SameServer(named, u)
}

// SameServer says whether target is on first's server, and allows for the usual move from port 80 to TLS.
func SameServer(first, target *url.URL) bool {
	return first == target || Origin(first) == Origin(target) ||
		first.Host == target.Host && first.Port() == "" && wireScheme(first) == "http" && wireScheme(target) == "https"
}

// exposes says that a password for u's host would travel in the clear to
// something other than its FTP service: any user of a host can listen on a high port.
func exposes(u *url.URL) bool {
	return wireScheme(u) == "http" || u.Scheme == "ftp" && u.Port() != "" && u.Port() != model.DefaultPort("ftp")
}

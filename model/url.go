package model

import (
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
)

// A URL locates a remote file, percent-encoded as net/url reads it. It may
// hold secrets, so it prints and marshals without them; string(u) has them.
type URL string

var (
	// Greedy, because people leave "@" unescaped in passwords.
	passwordPattern = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.-]*://[^:/]*):[^/]*@`)
	// The parameters by which signed URLs and tokens grant access.
	secretParameter = regexp.MustCompile(
		`(?i)([?&](?:[\w.-]*(?:signature|token|secret|password|credential|api[_-]?key|access[_-]?key(?:id)?)|sig|key|authz?)=)[^&]*`)
)

// Redact hides the password and signatures in the text of one URL.
func Redact(text string) string {
	text = string(URL(text).WithoutPassword())
	if strings.Contains(text, "?") {
		text = secretParameter.ReplaceAllString(text, "${1}REDACTED")
	}
	return text
}

// WithoutPassword returns u with only the user's name for a login.
func (u URL) WithoutPassword() URL {
	if !strings.Contains(string(u), "@") {
		return u
	}
	return URL(passwordPattern.ReplaceAllString(string(u), "$1@"))
}

func (u URL) String() string { return Redact(string(u)) }

// MarshalText keeps secrets out of replies and logs.
func (u URL) MarshalText() ([]byte, error) { return []byte(u.String()), nil }

// Parse splits u into its parts. Its errors hold no secrets.
func (u URL) Parse() (*url.URL, error) {
	parsed, err := url.Parse(string(u))
	if err == nil {
		return parsed, nil
	}
	if strings.Contains(string(u), "@") {
		// The password may be what is malformed, so no part of the text is safe to show.
		return nil, errors.New("a URL with a login in it is malformed: percent-encode any / ? # or % in the password")
	}
	return nil, fmt.Errorf("%q is not a URL: %w", u.String(), errors.Unwrap(err))
}

// Origin names u's server by its scheme, host and port, such as "ftp://example.org:2121".
// It is equal for two URLs on one server, however they spell it.
func (u URL) Origin() string {
	scheme, server, _ := strings.Cut(string(u), "://")
	if end := strings.IndexAny(server, "/?#"); end >= 0 {
		server = server[:end]
	}
	server = server[strings.LastIndexByte(server, '@')+1:]
	scheme = WireScheme(strings.ToLower(scheme))
	if colon := strings.LastIndexByte(server, ':'); colon >= 0 {
		port := server[colon+1:]
		if port == "" || port == DefaultPort(scheme) {
			server = server[:colon]
		}
	}
	return scheme + "://" + strings.ToLower(server)
}

// TenantSeparator stands in a URL for the colon of a Ceph bucket's name, as in s3://tenant~bucket. No bucket's name has one.
const TenantSeparator = "~"

// WireScheme is the scheme that a server is spoken to in: WebDAV's stand for HTTP's.
func WireScheme(scheme string) string {
	switch scheme {
	case "dav":
		return "http"
	case "davs":
		return "https"
	}
	return scheme
}

var defaultPorts = map[string]string{
	"ftp": "21", "ftpes": "21", "ftps": "990", "gsiftp": "2811", "sftp": "22", "http": "80", "https": "443",
	"root": "1094", "roots": "1094", "pelican": "443",
}

// DefaultPort is the port of a URL that names none. It is empty for a scheme that has no ports.
func DefaultPort(scheme string) string { return defaultPorts[WireScheme(scheme)] }

// OriginsOf names the servers of a file's mirrors together. Files for which it
// is equal can be fetched, or must wait, at the same times.
func OriginsOf(mirrors []URL) string {
	if len(mirrors) == 1 {
		return mirrors[0].Origin()
	}
	origins := make([]string, len(mirrors))
	for i, mirror := range mirrors {
		origins[i] = mirror.Origin()
	}
	return strings.Join(origins, " ")
}

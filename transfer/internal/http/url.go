package http

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/sluice/sluice/model"
)

// onWire returns u as a server is asked for it.
func onWire(u *url.URL) *url.URL {
	target := *u
	target.Scheme = model.WireScheme(u.Scheme)
	target.RawQuery = strings.ReplaceAll(u.RawQuery, " ", "%20")
	return &target
}

// overTLS says whether a server is known by its certificate. A Pelican federation always is.
func overTLS(u *url.URL) bool { return u.Scheme == "https" || u.Scheme == "pelican" }

func isDirectory(u *url.URL) bool { return u.Path == "" || strings.HasSuffix(u.Path, "/") }

// gainedSlash recognises the redirect by which servers say that a name is a directory.
func gainedSlash(asked, final *url.URL) bool {
	return isDirectory(final) && baseName(final) == baseName(asked)
}

func baseName(u *url.URL) string {
	path := strings.TrimSuffix(u.Path, "/")
	return path[strings.LastIndexByte(path, '/')+1:]
}

// asDirectory gives u a final slash, which saves a redirect.
func asDirectory(u *url.URL) *url.URL {
	if strings.HasSuffix(u.Path, "/") {
		return u
	}
	dir := *u
	dir.Path = u.Path + "/"
	dir.RawPath = u.EscapedPath() + "/"
	return &dir
}

// inDirectory returns the URL of a name in the directory that u is, or is in.
func inDirectory(u *url.URL, name string) *url.URL {
	return u.ResolveReference(&url.URL{Path: "./" + name})
}

// withoutSecrets names u with no login, and without the query that may be its signature.
func withoutSecrets(u *url.URL) string {
	return fmt.Sprintf("%s://%s%s", u.Scheme, u.Host, u.EscapedPath())
}

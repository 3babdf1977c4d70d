package catalog

import (
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"

	"github.com/sluice/sluice/internal/lists"
	"github.com/sluice/sluice/model"
)

const wildcards = "*?[]{}"

// Locate turns a source as a user types it into a URL. In a URL, "#" and a
// stray "%" are part of a name, and so is "?" outside HTTP, XRootD and Pelican. A local path,
// which is relative to workDir, becomes a file URL. Wildcards are left as
// they are, and locating the result again changes nothing.
func Locate(text, workDir string) (model.URL, error) {
	if lists.IsURL(text) {
		return parseURL(text, wildcards+",!^")
	}
	if text == "" {
		return "", model.Invalidf("a source is empty: give a URL or a path")
	}
	located := escape(filepath.ToSlash(text), wildcards+",!^")
	if !filepath.IsAbs(text) {
		if !filepath.IsAbs(workDir) {
			return "", model.Invalidf("%q is a relative path: give a URL or an absolute path", model.Redact(text))
		}
		located = escape(filepath.ToSlash(workDir), "") + "/" + located
	}
	return model.URL("file://" + cleanKeepingSlash(located)), nil
}

// cleanKeepingSlash is path.Clean, but leaves the final slash that marks a directory.
func cleanKeepingSlash(name string) string {
	clean := path.Clean(name)
	if strings.HasSuffix(name, "/") && clean != "/" {
		return clean + "/"
	}
	return clean
}

// display shows a URL as its user would write it, without secrets.
func display(u model.URL) string {
	if local, ok := strings.CutPrefix(string(u), "file://"); ok {
		return unescape(local)
	}
	return u.String()
}

// locateExactly is Locate for a name that is not a pattern.
func locateExactly(text string) (model.URL, error) {
	if lists.IsURL(text) {
		return parseURL(text, "")
	}
	u, err := Locate(text, "")
	if err != nil {
		return "", err
	}
	return parseURL(string(u), "")
}

// lastValidServer spares the rows of a list, which are mostly of one server, from having it parsed again.
var lastValidServer atomic.Pointer[string]

// respell rewrites the forms that other tools take, and that are not URLs with a host.
func respell(text string) string {
	switch scheme, rest, _ := strings.Cut(text, "://"); scheme {
	case "osdf", "stash": // Pelican's client takes these with two slashes or three.
		return "pelican://osg-htc.org/" + strings.TrimLeft(rest, "/")
	case "s3": // In Ceph's tenant:bucket, the bucket would be taken for a port.
		server, _, _ := strings.Cut(rest, "/")
		if !strings.Contains(rest, "@") && cephBucket.MatchString(server) {
			return "s3://" + strings.Replace(rest, ":", model.TenantSeparator, 1)
		}
	}
	return text
}

var cephBucket = regexp.MustCompile(`^\w+:[\w.-]*[A-Za-z][\w.-]*$`)

// parseURL encodes what people leave unencoded, apart from the characters in keep.
func parseURL(text, keep string) (model.URL, error) {
	scheme, _, _ := strings.Cut(text, "://")
	if lower := strings.ToLower(scheme); lower != scheme {
		text = lower + text[len(scheme):]
	}
	a := split(model.URL(respell(text)))
	a.path = encode(a.path, keep+"!$&'()+,;=:@", true)
	a.query = encode(a.query, "!$&'()*+,;=:@?[]{}|^", true)
	if strings.ContainsAny(a.server, "?#") && !strings.Contains(text, "@") {
		return "", model.Invalidf("%q is not a URL: put a / after the host", model.Redact(text))
	}
	if a.path == "" {
		a.path = "/"
	}
	if last := lastValidServer.Load(); last != nil && *last == a.server {
		return a.url(), nil
	}
	// The whole text decides how much an error may show, as a password can look like a path.
	parsed, err := url.Parse(a.server)
	if err != nil || strings.ContainsAny(a.server, "?#") {
		if _, err := a.url().Parse(); err != nil {
			return "", model.Mark(model.ErrInvalid, err)
		}
		return "", model.Invalidf("a URL with a login in it is malformed: percent-encode any / ? # or %% in the password")
	}
	switch {
	case a.isLocal() && parsed.Host != "" && parsed.Host != "localhost":
		return "", model.Invalidf("%q names a host: write a local file as file:///path", a.url())
	case !a.isLocal() && parsed.Hostname() == "":
		return "", model.Invalidf("%q names no host", a.url())
	}
	lastValidServer.Store(new(a.server))
	return a.url(), nil
}

// PhysicalPath follows the symbolic links in as much of an absolute path as is a folder.
// The rest may be a file, a glob, or something that does not exist yet.
func PhysicalPath(name string) string {
	name = filepath.Clean(name)
	// The final dot makes anything but a folder fail.
	if folder, err := filepath.EvalSymlinks(name + "/."); err == nil {
		return folder
	}
	parent := filepath.Dir(name)
	if parent == name {
		return name
	}
	return filepath.Join(PhysicalPath(parent), filepath.Base(name))
}

package catalog

import (
	"fmt"
	"net/url"
	"path"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/internal/lists"
	"github.com/sluice/sluice/model"
)

const wildcards = "*?[]{}"

// Locate turns a source as a user types it into a URL. In a URL, "#" and a
// stray "%" are part of a name, and so is "?" outside HTTP. A local path,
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
	if located = path.Clean(located); strings.HasSuffix(text, "/") && located != "/" {
		located += "/"
	}
	return model.URL("file://" + located), nil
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

func alphanumeric(c byte) bool { return 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' }

// An address is a URL in three parts, each still percent-encoded.
type address struct {
	server string // as in "ftp://ann@host:2121"
	path   string
	query  string // with its "?"
}

func split(u model.URL) (a address) {
	scheme, rest, _ := strings.Cut(string(u), "://")
	if strings.HasPrefix(scheme, "http") || strings.HasPrefix(scheme, "dav") {
		if i := strings.IndexByte(rest, '?'); i >= 0 {
			rest, a.query = rest[:i], rest[i:]
		}
	}
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		rest, a.path = rest[:i], rest[i:]
	}
	a.server = string(u[:len(scheme)+len("://")+len(rest)])
	return a
}

func (a address) url() model.URL { return model.URL(a.server + a.path + a.query) }
func (a address) local() bool    { return strings.HasPrefix(a.server, "file:") }

// below is the address of a relative path, which is not encoded, under directory a.
func (a address) below(relative string) address {
	a.path = strings.TrimSuffix(a.path, "/") + "/" + escape(relative, "")
	return a
}

// parent is the directory that holds a.
func (a address) parent() address {
	return address{server: a.server, path: a.path[:strings.LastIndexByte(a.path, '/')+1]}
}

// name is the decoded path, made safe to use under a directory.
func (a address) name() string { return safePath(unescape(a.path)) }

func safePath(name string) string {
	if name = path.Clean("/" + name)[1:]; name == "" {
		return "index"
	}
	return strings.ReplaceAll(name, "\x00", "_")
}

// parseURL encodes what people leave unencoded, apart from the characters in keep.
func parseURL(text, keep string) (model.URL, error) {
	scheme, _, _ := strings.Cut(text, "://")
	if lower := strings.ToLower(scheme); lower != scheme {
		text = lower + text[len(scheme):]
	}
	a := split(model.URL(text))
	a.path = encode(a.path, keep+"!$&'()+,;=:@", true)
	a.query = encode(a.query, "!$&'()*+,;=:@?[]{}|^", true)
	if strings.ContainsAny(a.server, "?#") && !strings.Contains(text, "@") {
		return "", model.Invalidf("%q is not a URL: put a / after the host", model.Redact(text))
	}
	if a.path == "" {
		a.path = "/"
	}
	// The whole text decides how much an error may show, as a password can look like a path.
	parsed, err := url.Parse(a.server)
	if err != nil || strings.ContainsAny(a.server, "?#") {
		if _, err = a.url().Parse(); err == nil {
			err = fmt.Errorf("a URL with a login in it is malformed: percent-encode any / ? # or %% in the password")
		}
		return "", model.Mark(model.ErrInvalid, err)
	}
	switch {
	case a.local() && parsed.Host != "" && parsed.Host != "localhost":
		return "", model.Invalidf("%q names a host: write a local file as file:///path", a.url())
	case !a.local() && parsed.Hostname() == "":
		return "", model.Invalidf("%q names no host", a.url())
	}
	return a.url(), nil
}

// escape percent-encodes a path, apart from its slashes and the characters in keep.
func escape(name, keep string) string { return encode(name, keep+"$&+=:@", false) }

// encode does the work of escape. If text is partly encoded, its escapes stand.
func encode(text, keep string, partly bool) string {
	var out []byte
	for i := range len(text) {
		c := text[i]
		switch {
		case alphanumeric(c) || c == '/' || strings.IndexByte("-._~", c) >= 0 || strings.IndexByte(keep, c) >= 0,
			partly && c == '%' && i+2 < len(text) && hexDigit(text[i+1]) && hexDigit(text[i+2]):
			if out != nil {
				out = append(out, c)
			}
		case out == nil:
			out = fmt.Appendf(nil, "%s%%%02X", text[:i], c)
		default:
			out = fmt.Appendf(out, "%%%02X", c)
		}
	}
	if out == nil {
		return text
	}
	return string(out)
}

func hexDigit(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c|0x20 && c|0x20 <= 'f' }

// unescape decodes what escape or parseURL has encoded, which cannot fail.
func unescape(encoded string) string {
	name, _ := url.PathUnescape(encoded)
	return name
}

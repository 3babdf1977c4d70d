package catalog

import (
	"fmt"
	"net/url"
	"path"
	"strings"

	"github.com/sluice/sluice/model"
)

// An address is a URL in three parts, each still percent-encoded. It is used in
// place of net/url because it is much faster, and leaves wildcards as they are.
type address struct {
	server string // as in "ftp://ann@host:2121"
	path   string
	query  string // with its "?"
}

func split(u model.URL) address {
	a := address{server: string(u)}
	scheme, rest, _ := strings.Cut(string(u), "://")
	if i := strings.IndexByte(rest, '?'); i >= 0 && a.takesQuery() {
		rest, a.query = rest[:i], rest[i:]
	}
	if i := strings.IndexByte(rest, '/'); i >= 0 {
		rest, a.path = rest[:i], rest[i:]
	}
	a.server = a.server[:min(len(u), len(scheme)+len("://")+len(rest))]
	return a
}

func (a address) url() model.URL { return model.URL(a.server + a.path + a.query) }
func (a address) isLocal() bool  { return strings.HasPrefix(a.server, "file:") }

// takesQuery says whether a is of a protocol that has queries.
func (a address) takesQuery() bool {
	return strings.HasPrefix(a.server, "http") || strings.HasPrefix(a.server, "dav") ||
		strings.HasPrefix(a.server, "root") || strings.HasPrefix(a.server, "pelican")
}

// below is the address of a relative path, which is not encoded, under directory a.
func (a address) below(relative string) address {
	a.path = strings.TrimSuffix(a.path, "/") + "/" + escape(relative, "")
	return a
}

// join is below for a path that may hold "." and "..".
func (a address) join(relative string) address {
	a = a.below(relative)
	a.path = cleanKeepingSlash(a.path)
	return a
}

// parent is the directory that holds a. It has no query.
func (a address) parent() address {
	return address{server: a.server, path: a.path[:strings.LastIndexByte(a.path, '/')+1]}
}

// sibling is the address of another name in the directory that holds a. It has the same query.
func (a address) sibling(name string) address {
	a.path = a.parent().path
	return a.below(name)
}

// name is the decoded path, made safe to use under a directory.
func (a address) name() string { return safePath(unescape(a.path)) }

func safePath(name string) string {
	if !strings.HasPrefix(name, "/") {
		name = "/" + name
	}
	name = path.Clean(name)[1:]
	if name == "" {
		return "index"
	}
	return strings.ReplaceAll(name, "\x00", "_")
}

// escape percent-encodes a path, apart from its slashes and the characters in keep.
func escape(name, keep string) string { return encode(name, keep+"$&+=:@", false) }

// encode does the work of escape. With keepEscapes, what is encoded already is left so.
func encode(text, keep string, keepEscapes bool) string {
	var out []byte // nil until something needs encoding
	for i := range len(text) {
		c := text[i]
		isPlain := isAlphanumeric(c) || strings.IndexByte("/-._~", c) >= 0 || strings.IndexByte(keep, c) >= 0
		switch {
		case isPlain || keepEscapes && isEscape(text[i:]):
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

func isEscape(text string) bool {
	return len(text) >= 3 && text[0] == '%' && isHexDigit(text[1]) && isHexDigit(text[2])
}

func isDigit(c byte) bool        { return '0' <= c && c <= '9' }
func isHexDigit(c byte) bool     { return isDigit(c) || 'a' <= c && c <= 'f' || 'A' <= c && c <= 'F' }
func isAlphanumeric(c byte) bool { return isDigit(c) || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' }

// unescape decodes percent-encoded text. Text in which a % is only itself is left as it is.
func unescape(encoded string) string {
	if decoded, err := url.PathUnescape(encoded); err == nil {
		return decoded
	}
	return encoded
}

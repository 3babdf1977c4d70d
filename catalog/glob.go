package catalog

import (
	"strings"

	"github.com/bmatcuk/doublestar/v4"
)

// A glob selects paths below a directory. The empty glob selects them all.
type glob string

// keepLiteral makes a wildcard that is percent-encoded stand for itself.
var keepLiteral = strings.NewReplacer(
	"%2A", `\*`, "%3F", `\?`, "%5B", `\[`, "%5D", `\]`, "%7B", `\{`, "%7D", `\}`, "%5C", `\\`)

// splitGlob separates a source into the directory before its first wildcard and the rest.
func splitGlob(a address) (address, glob) {
	first := strings.IndexAny(a.path, wildcards)
	if first < 0 {
		return a, ""
	}
	cut := strings.LastIndexByte(a.path[:first], '/') + 1
	pattern := keepLiteral.Replace(a.path[cut:])
	a.path = a.path[:cut]
	return a, glob(unescape(pattern))
}

// matches says whether g selects a file, or a directory and all that is in it.
func (g glob) matches(path string, dir bool) bool {
	pattern, onlyDirs := strings.CutSuffix(string(g), "/")
	if g == "" {
		return true
	}
	return (dir || !onlyDirs) && doublestar.MatchUnvalidated(pattern, path)
}

// reaches says whether g could select something inside a directory.
func (g glob) reaches(dir string) bool {
	elements := strings.Split(strings.TrimSuffix(string(g), "/"), "/")
	for i, name := range strings.Split(dir, "/") {
		// An element is not valid alone if it opens braces that hold a slash.
		if elements[i] == "**" || !doublestar.ValidatePattern(elements[i]) {
			return true
		}
		if i == len(elements)-1 || !doublestar.MatchUnvalidated(elements[i], name) {
			return false
		}
	}
	return true
}

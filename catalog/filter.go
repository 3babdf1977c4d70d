package catalog

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice/sluice/model"
)

// A filter applies a listing's Include and Exclude. As in .gitignore, a pattern
// matches at any depth unless it starts with a slash, and one that matches a
// directory covers all that is in it. The zero filter admits everything.
type filter struct{ include, exclude []string }

func newFilter(l model.Listing) filter { return filter{anchorAll(l.Include), anchorAll(l.Exclude)} }

// anchorAll rewrites patterns so that they match a whole path.
func anchorAll(patterns []string) []string {
	var anchored []string
	for _, pattern := range patterns {
		pattern = strings.TrimSuffix(pattern, "/")
		if strings.HasPrefix(pattern, "/") || strings.HasPrefix(pattern, "./") {
			anchored = append(anchored, path.Clean("/" + pattern)[1:])
		} else {
			anchored = append(anchored, "**/"+pattern)
		}
	}
	return anchored
}

func (f filter) admits(path string) bool {
	return (f.include == nil || matchesAny(f.include, path)) && !f.excludes(path)
}

func (f filter) excludes(path string) bool { return f.exclude != nil && matchesAny(f.exclude, path) }

// matchesAny says whether a pattern matches a path, or a directory above it.
func matchesAny(patterns []string, name string) bool {
	for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '/') {
		if slices.ContainsFunc(patterns, func(p string) bool { return doublestar.MatchUnvalidated(p, name[:end]) }) {
			return true
		}
	}
	return false
}

// A backtick would end the advice, so any one character is matched in its place.
var escapeGlob = strings.NewReplacer(`\`, `\\`, "*", `\*`, "?", `\?`, "[", `\[`, "]", `\]`, "{", `\{`, "}", `\}`, "`", "?")

// excludeAdvice is the setting that leaves out one path and no other.
func excludeAdvice(path string) string { return "`exclude: /" + escapeGlob.Replace(path) + "`" }

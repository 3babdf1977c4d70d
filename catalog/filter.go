package catalog

import (
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice/sluice/model"
)

// A filter applies --include and --exclude. As in .gitignore, a pattern
// matches at any depth unless it starts with a slash, and one that matches a
// directory covers all that is in it.
type filter struct{ include, exclude []string }

func newFilter(l model.Listing) filter {
	anchor := func(patterns []string) (anchored []string) {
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
	return filter{anchor(l.Include), anchor(l.Exclude)}
}

func (f filter) admits(path string) bool {
	return (f.include == nil || matchesAny(f.include, path)) && !f.excludes(path)
}

func (f filter) excludes(path string) bool { return f.exclude != nil && matchesAny(f.exclude, path) }

func matchesAny(patterns []string, name string) bool {
	for end := len(name); end > 0; end = strings.LastIndexByte(name[:end], '/') {
		if slices.ContainsFunc(patterns, func(p string) bool { return doublestar.MatchUnvalidated(p, name[:end]) }) {
			return true
		}
	}
	return false
}

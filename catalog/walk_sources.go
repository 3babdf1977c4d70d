package catalog

import (
	"cmp"
	"context"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/braces"
	"github.com/sluice/sluice/model"
)

// roots yields the nodes at which a walk of some sources begins: one for each source,
// or for each name that its braces stand for. A node with an err ends the walk.
func (w *walker) roots(ctx context.Context, sources []model.URL) iter.Seq[*walkNode] {
	return func(yield func(*walkNode) bool) {
		for i, source := range sources {
			for node := range w.rootsOf(ctx, source) {
				node.source = i
				node.prefix = cmp.Or(w.pathPrefix, node.prefix)
				if !yield(node) {
					return
				}
			}
		}
	}
}

func (w *walker) rootsOf(ctx context.Context, source model.URL) iter.Seq[*walkNode] {
	at := split(source)
	fixed, matched := cutBeforeWildcard(at.path)
	matched, ok := braces.RangesAsAlternatives(matched)
	// A query stays with the part that is expanded only if nothing comes between them.
	expanded, rest := fixed, matched+at.query
	if matched == "" {
		expanded, rest = fixed+at.query, ""
	}

	var only *walkNode
	switch {
	case !ok:
		only = &walkNode{err: model.Invalidf("%s has a range of more than the limit of %d beside a wildcard: "+
			"use [0-9] for its digits, or spell out the rest of the name", display(source), braces.MaxGlobRange)}
	case !braces.Has(expanded) || at.isLocal() && w.exists(ctx, source):
		only = newRootNode(split(model.URL(at.server + expanded + rest)))
	case braces.Count(expanded) > braces.MaxCount:
		only = &walkNode{err: model.Invalidf("%s stands for more than the limit of %d names: split it",
			display(source), braces.MaxCount)}
	}
	if only != nil {
		return slices.Values([]*walkNode{only})
	}

	root, _ := splitGlob(at)
	// A range may be of millions, so those that are plainly files are not asked about, like the rows of a list.
	trustNames := braces.HasRange(expanded) && !at.isLocal() && !w.wholeDirs && !w.growing
	return func(yield func(*walkNode) bool) {
		for name := range braces.Expand(expanded) {
			node := newExpandedNode(split(model.URL(at.server+name+rest)), root)
			if trustNames && node.candidate != "" && node.pattern == "" {
				node.isFile = looksLikeFile(path.Base(node.at.path))
			}
			if !yield(node) {
				return
			}
		}
	}
}

// cutBeforeWildcard cuts a path before the first element that can only be matched against a listing.
func cutBeforeWildcard(pattern string) (fixed, matched string) {
	depth, cut := 0, 0
	for i := range len(pattern) {
		switch pattern[i] {
		case '{':
			depth++
		case '}':
			depth = max(0, depth-1)
		case '/':
			if depth == 0 {
				cut = i + 1
			}
		case '*', '?', '[':
			return pattern[:cut], pattern[cut:]
		}
	}
	return pattern, ""
}

// exists says whether a local source is the name of something, braces and all.
func (w *walker) exists(ctx context.Context, source model.URL) bool {
	_, err := w.remote.Stat(ctx, literally(source))
	return err == nil
}

// literally returns a source with its wildcards escaped.
func literally(source model.URL) model.URL {
	u, _ := parseURL(string(source), "") // it has been parsed before
	return u
}

func newRootNode(source address) *walkNode {
	n := &walkNode{}
	n.at, n.pattern = splitGlob(source)
	// A name such as "a[1].txt" is more likely a file than a pattern.
	if !strings.HasSuffix(n.at.path, "/") || n.pattern != "" && !strings.Contains(string(n.pattern), "*") {
		n.candidate = literally(source.url())
	} else if n.pattern == "" && nameInQuery(source.query) != "" {
		// A URL such as "download/?file=a.nc" only looks like a directory.
		n.candidate, n.isFile = source.url(), true
	}
	return n
}

// newExpandedNode is for one name that a source's braces stand for. Paths start from root, which is above the braces.
func newExpandedNode(name, root address) *walkNode {
	n := newRootNode(name)
	n.expanded = true
	n.prefix = strings.Trim(unescape(strings.TrimPrefix(n.at.path, root.path)), "/")
	if slices.Contains(strings.Split(n.prefix, "/"), "..") {
		n.err = model.Invalidf("%s leads out of the directory that its braces are in: give it as a source of its own",
			display(name.url()))
	}
	return n
}

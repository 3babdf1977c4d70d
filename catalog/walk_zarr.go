package catalog

import (
	"context"
	"path"
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

// The index pages of most web servers leave out names that start with a dot. A store of Zarr
// version 2 keeps its metadata in such files, so they are asked for by name.

// mayHideZarrFiles says whether a directory could be part of a store, and its listing an index page.
func (n *walkNode) mayHideZarrFiles() bool {
	isWholeDir := n.wholeDir != nil && n.wholeDir.path == path.Join(n.prefix, n.path)
	isNamedLikeOne := strings.HasSuffix(strings.TrimSuffix(n.at.path, "/"), ".zarr") && n.pattern == ""
	return strings.HasPrefix(n.at.server, "http") && (n.inZarrGroup || isWholeDir || isNamedLikeOne)
}

// listWithZarrFiles is Remote.List for a directory that may hide them.
func (w *walker) listWithZarrFiles(ctx context.Context, n *walkNode, dir address) error {
	isComplete := false
	err := w.remote.List(ctx, dir.url(), func(e remote.Entry) error {
		// Version 3 hides nothing.
		isComplete = isComplete || strings.HasPrefix(e.Name, ".") || e.Name == "zarr.json"
		return n.entries.put(e)
	})
	if err != nil || isComplete {
		return err
	}
	found := map[string]bool{}
	for _, name := range []string{".zgroup", ".zarray", ".zattrs", ".zmetadata"} {
		switch {
		case name == ".zarray" && found[".zgroup"], name == ".zmetadata" && n.inZarrGroup:
			continue
		case name == ".zattrs" && len(found) == 0:
			return nil // it is neither a group nor an array
		}
		e, err := w.remote.Stat(ctx, dir.below(name).url())
		if isAbsent(e, err) {
			continue
		}
		if err != nil {
			return err
		}
		e.Name = name
		found[name] = true
		if err := n.entries.put(e); err != nil {
			return err
		}
	}
	n.isZarrGroup = found[".zgroup"]
	return nil
}

// isAbsent says whether the answer to a guess at a file's name means that there is no such file.
// A server that may not be listed refuses a missing name as it would a private one.
func isAbsent(e remote.Entry, err error) bool {
	return remote.Is(err, remote.Missing) || remote.Is(err, remote.Forbidden) || err == nil && e.Dir
}

package catalog

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"iter"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// maxRequests is how many directories or files are asked about at once.
	maxRequests = 16
	// maxDepth is far past any real tree.
	maxDepth = 64
)

// Walk calls each for every file that some located sources select, with its
// path below its source. A name in braces that does not exist is an error.
func Walk(ctx context.Context, r Remote, sources []model.URL, each func(model.URL, string, remote.Entry) error) error {
	w := walker{remote: r, onFile: func(f walkedFile) error {
		if f.err != nil {
			return f.err
		}
		listed := f.listed()
		return each(listed.URLs[0], listed.Path, f.entry)
	}}
	return w.run(ctx, sources)
}

// A walker finds the files of some sources. Their order does not depend on timing:
// a directory's files come as the server gives them, and then its subdirectories by name.
type walker struct {
	remote Remote
	// filter says which directories to leave out. Filtering files is left to onFile.
	filter filter
	// wholeDirs marks the files of each directory that a source matches as one input.
	wholeDirs bool
	// sidecars has the suffixes of the files that are reported even if a pattern does not select them.
	sidecars suffixes
	// growing lets a source be empty, and a directory below one vanish during the walk.
	growing bool
	// pathPrefix, if it is set, is put before the path of every file.
	pathPrefix string

	onFile func(walkedFile) error
	// onListed, which may be nil, is called after the last file of each directory.
	onListed func() error

	// selected says that the source that is being walked has selected something.
	selected bool
}

// A walkedFile is a file that a walker has found.
type walkedFile struct {
	source int
	at     address
	path   string
	entry  remote.Entry
	// inListedDir is false for a file that is a source by itself.
	inListedDir bool
	// wholeDir is the directory that is one input, if the file is in one.
	wholeDir *wholeDir
	// err is set for a name in braces that does not exist.
	err error
}

// A wholeDir is a directory that is one input. All its files point to the same one.
type wholeDir struct{ path string }

func (f walkedFile) listed() listedFile {
	listed := describedFile(f.at, f.path, f.entry)
	if f.wholeDir != nil {
		listed.Dir = f.wholeDir.path
	}
	if !f.inListedDir {
		listed.nameAfterURL()
		listed.nameAfterServer(f.entry.Filename)
		listed.Path = path.Join(path.Dir(f.path), path.Base(listed.Path))
	}
	return listed
}

// A walkNode is a source, or a directory found under one.
type walkNode struct {
	source int
	at     address
	// A file's path is prefix, then path, then its name. The pattern is matched without the prefix.
	prefix, path string
	pattern      glob
	wholeDir     *wholeDir
	// expanded says that the node is one of the names that some braces stand for.
	expanded bool
	// listAsGiven says that the server gave this URL, so that it needs no final slash.
	listAsGiven bool
	// isZarrGroup is settled before entries is closed, and inZarrGroup is that of the parent.
	isZarrGroup, inZarrGroup bool

	// candidate is the source as one name, if it has yet to be told from a directory or a pattern.
	candidate model.URL
	// isFile is settled before entries gets anything.
	isFile bool
	// entries is nil until the server is asked.
	entries *entryBuffer
	// ancestors has a fingerprint of each directory that the node is in.
	ancestors []uint64
	err       error
}

func (n *walkNode) isRoot() bool { return n.path == "" }

func (w *walker) run(ctx context.Context, sources []model.URL) error {
	var requests sync.WaitGroup
	defer requests.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	nextRoot, stop := iter.Pull(w.roots(ctx, sources))
	defer stop()

	var stack []*walkNode // the next node is last
	for {
		for len(stack) < maxRequests {
			root, more := nextRoot()
			if !more {
				break
			}
			stack = slices.Insert(stack, 0, root)
		}
		if len(stack) == 0 {
			return nil
		}
		for _, n := range slices.Backward(stack[max(0, len(stack)-maxRequests):]) {
			// The order matters: a request that has begun may be writing isFile.
			if n.entries == nil && n.err == nil && !n.isFile {
				n.entries = newEntryBuffer(ctx)
				requests.Go(func() { n.entries.close(w.request(ctx, n)) })
			}
		}
		next := stack[len(stack)-1]
		subdirs, err := w.visit(next)
		if err := w.handleError(next, err); err != nil {
			return err
		}
		stack = append(stack[:len(stack)-1], subdirs...)
		if len(stack) == 0 || stack[len(stack)-1].source != next.source {
			// Some FTP servers list a directory that does not exist as an empty one.
			if !w.selected && !w.growing {
				return model.Invalidf("%w at %s: check the spelling", ErrNoFiles, display(sources[next.source]))
			}
			w.selected = false
		}
	}
}

// handleError returns nil if the walk may go on after an error at a node.
func (w *walker) handleError(n *walkNode, err error) error {
	switch {
	case !remote.Is(err, remote.Missing) || n.isRoot() && !n.expanded:
		return err
	case w.growing:
		return nil
	case !n.isRoot():
		return err
	case w.filter.excludes(n.prefix):
		return nil
	}
	w.selected = true
	return w.onFile(walkedFile{source: n.source, err: err})
}

// request fills a node's buffer of entries.
func (w *walker) request(ctx context.Context, n *walkNode) error {
	if n.candidate != "" {
		e, err := w.remote.Stat(ctx, n.candidate)
		switch {
		case err == nil && !e.Dir:
			n.isFile = true
			return n.entries.put(e)
		case err == nil:
			n.at, n.pattern = split(n.candidate), ""
		case n.pattern == "" || !remote.Is(err, remote.Missing) && !remote.Is(err, remote.Forbidden):
			return err
		}
	}
	if !doublestar.ValidatePattern(string(n.pattern)) {
		return model.Invalidf("the pattern %q has an unclosed [ or {: write a bracket that is part of a name as %%5B or %%7B",
			n.pattern)
	}
	if n.isRoot() && n.pattern == "" && w.wholeDirs {
		n.prefix = cmp.Or(n.prefix, path.Base(n.at.name()))
		n.wholeDir = &wholeDir{n.prefix}
	}
	dir := n.at.below("")
	if n.listAsGiven {
		dir = n.at
	}
	if n.mayHideZarrFiles() {
		return w.listWithZarrFiles(ctx, n, dir)
	}
	return w.remote.List(ctx, dir.url(), n.entries.put)
}

var fingerprintSeed = maphash.MakeSeed()

// visit reports the files of a node and returns its subdirectories, last first.
func (w *walker) visit(n *walkNode) ([]*walkNode, error) {
	if n.err != nil {
		return nil, n.err
	}
	if n.entries == nil {
		return nil, w.reportSource(n, remote.Entry{Size: model.UnknownSize})
	}
	var dirs []remote.Entry
	var fingerprint uint64
	hasFiles := false
	err := n.entries.drain(func(e remote.Entry) error {
		if n.isFile {
			return w.reportSource(n, e)
		}
		if !remote.IsName(e.Name) {
			return fmt.Errorf("%s lists %q, which is not the name of a file", n.at.url(), e.Name)
		}
		fingerprint += maphash.String(fingerprintSeed, e.Name) * uint64(2*(int64(e.Size)+e.ModTime.UnixNano())+1)
		hasFiles = hasFiles || !e.Dir
		switch {
		case isSluiceEntry(n.at, e.Name):
		case e.Dir:
			dirs = append(dirs, e)
		default:
			return w.reportEntry(n, e)
		}
		return nil
	})
	if err != nil || n.isFile {
		return nil, err
	}
	// Servers show a link as what it points to, so a loop looks like a directory that holds its own copy.
	isEndless := n.pattern == "" || strings.Contains(string(n.pattern), "**")
	if hasFiles && dirs != nil && isEndless && slices.Contains(n.ancestors, fingerprint) {
		return nil, model.Invalidf("%s seems to be a link to a directory that it is in: leave it out with %s",
			display(n.at.url()), excludeAdvice(path.Join(n.prefix, n.path)))
	}
	if w.onListed != nil {
		if err := w.onListed(); err != nil {
			return nil, err
		}
	}
	return w.subdirectories(n, dirs, append(slices.Clip(n.ancestors), fingerprint))
}

// reportSource reports a node that is a file.
func (w *walker) reportSource(n *walkNode, e remote.Entry) error {
	w.selected = true
	at := split(n.candidate)
	filePath := path.Base(at.name())
	if n.pattern != "" {
		filePath = path.Join(n.prefix, filePath)
	} else if n.prefix != "" {
		filePath = safePath(n.prefix)
	}
	return w.onFile(walkedFile{source: n.source, at: at, path: filePath, entry: e})
}

func (w *walker) reportEntry(n *walkNode, e remote.Entry) error {
	below := path.Join(n.path, e.Name)
	if n.pattern.matches(below, false) {
		w.selected = true
	} else if !w.sidecars.match(e.Name) {
		return nil
	}
	if n.prefix != "" {
		below = path.Join(n.prefix, below)
	}
	return w.onFile(walkedFile{source: n.source, at: n.child(e), path: below, entry: e, inListedDir: true, wholeDir: n.wholeDir})
}

// child is the address of one of a directory's entries.
func (n *walkNode) child(e remote.Entry) address {
	switch {
	case e.URL != "":
		return split(e.URL)
	case n.listAsGiven:
		return n.at.parent().below(e.Name)
	}
	return n.at.below(e.Name)
}

// subdirectories returns the nodes for those of n's directories that the walk must enter, last first.
func (w *walker) subdirectories(n *walkNode, dirs []remote.Entry, ancestors []uint64) ([]*walkNode, error) {
	slices.SortFunc(dirs, func(a, b remote.Entry) int { return cmp.Compare(b.Name, a.Name) })
	var nodes []*walkNode
	for _, e := range slices.CompactFunc(dirs, func(a, b remote.Entry) bool { return a.Name == b.Name }) {
		sub := &walkNode{
			source: n.source, at: n.child(e), listAsGiven: e.URL != "",
			prefix: n.prefix, path: path.Join(n.path, e.Name),
			pattern: n.pattern, wholeDir: n.wholeDir, inZarrGroup: n.isZarrGroup, ancestors: ancestors,
		}
		fullPath := path.Join(sub.prefix, sub.path)
		if n.pattern.matches(sub.path, true) {
			sub.pattern = ""
			if w.wholeDirs && sub.wholeDir == nil {
				sub.wholeDir = &wholeDir{fullPath}
			}
		} else if !n.pattern.reaches(sub.path) {
			continue
		}
		if w.filter.excludes(fullPath) {
			w.selected = true
			continue
		}
		if strings.Count(sub.path, "/") >= maxDepth {
			return nil, model.Invalidf("%s is more than %d directories deep: "+
				"if a link there leads in a circle, leave it out with `exclude`", display(sub.at.url()), maxDepth)
		}
		nodes = append(nodes, sub)
	}
	return nodes, nil
}

// isSluiceEntry says whether a name in a directory is a site's, or that of an output
// that is still being written. A source may well hold both, if it is the working directory.
func isSluiceEntry(dir address, name string) bool {
	if atomicfile.IsTemporary(name) {
		return true
	}
	if !dir.isLocal() || !model.IsSiteEntry(name) {
		return false
	}
	_, err := os.Stat(path.Join(unescape(dir.path), model.JournalFile))
	return err == nil
}

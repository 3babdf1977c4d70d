package catalog

import (
	"context"
	"fmt"
	"hash/maphash"
	"os"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// lookahead is how many directories or sources are asked about at once.
	lookahead = 16
	// maxDepth is far past any real tree.
	maxDepth = 64
)

var fingerprintSeed = maphash.MakeSeed()

// A place is a source, or a directory found under one.
type place struct {
	source  int
	root    address // where paths start from
	path    string  // "" for the source itself
	pattern glob
	// unsure is the source as one name, until it is known to be a directory or a pattern.
	unsure model.URL
	inbox  *inbox // nil until it is asked about
	isFile bool   // set before the inbox gets anything
	// above has a fingerprint of each directory that it is in.
	above []uint64
}

// A walk finds the files of some sources. Their order does not depend on
// timing: a directory's files come as the server gives them, and then its
// subdirectories by name.
type walk struct {
	remote Remote
	// prune says whether to leave out a directory.
	prune func(path string) bool
	// found gets each file that the sources select.
	found func(source int, at address, path string, e remote.Entry) error
	// growing lets a source be empty, and a directory below one vanish during the walk.
	growing bool

	selected bool // the source that is being walked has selected something
}

func (w *walk) run(ctx context.Context, sources []model.URL) error {
	var stack []*place // the next is last
	for i, source := range slices.Backward(sources) {
		p := &place{source: i}
		p.root, p.pattern = splitGlob(split(source))
		// A name such as "a[1].txt" is more likely a file than a pattern.
		if !strings.HasSuffix(p.root.path, "/") || p.pattern != "" && !strings.Contains(string(p.pattern), "*") {
			p.unsure, _ = parseURL(string(source), "") // it has been parsed before
		}
		stack = append(stack, p)
	}
	var askers sync.WaitGroup
	defer askers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for len(stack) > 0 {
		for _, p := range slices.Backward(stack[max(0, len(stack)-lookahead):]) {
			if p.inbox == nil {
				p.inbox = newInbox(ctx)
				askers.Go(func() { p.inbox.close(w.ask(ctx, p)) })
			}
		}
		next := stack[len(stack)-1]
		below, err := w.visit(next)
		if err != nil && (!w.growing || next.path == "" || !remote.Is(err, remote.Missing)) {
			return err
		}
		stack = append(stack[:len(stack)-1], below...)
		if len(stack) == 0 || stack[len(stack)-1].source != next.source {
			// Some FTP servers list a directory that does not exist as an empty one.
			if !w.selected && !w.growing {
				return model.Invalidf("%w at %s: check the spelling", ErrNoFiles, display(sources[next.source]))
			}
			w.selected = false
		}
	}
	return nil
}

// ask fills the place's inbox.
func (w *walk) ask(ctx context.Context, p *place) error {
	if p.unsure != "" {
		e, err := w.remote.Stat(ctx, p.unsure)
		switch {
		case err == nil && !e.Dir:
			p.root, p.isFile = split(p.unsure), true
			return p.inbox.put(e)
		case err == nil:
			p.root, p.pattern = split(p.unsure), ""
		case p.pattern == "" || !remote.Is(err, remote.Missing) && !remote.Is(err, remote.Forbidden):
			return err
		}
	}
	if !doublestar.ValidatePattern(string(p.pattern)) {
		return model.Invalidf("the pattern %q has an unclosed [ or {: write a bracket that is part of a name as %%5B or %%7B", p.pattern)
	}
	return w.remote.List(ctx, p.root.below(strings.TrimPrefix(p.path+"/", "/")).url(), p.inbox.put)
}

// visit reports the files of a place and returns its subdirectories, last first.
func (w *walk) visit(p *place) ([]*place, error) {
	var dirs []string
	var fingerprint uint64
	var files int
	err := p.inbox.drain(func(e remote.Entry) error {
		if p.isFile {
			w.selected = true
			return w.found(p.source, p.root, path.Base(p.root.name()), e)
		}
		if e.Name == "" || e.Name == "." || e.Name == ".." || strings.ContainsAny(e.Name, "/\x00") {
			return fmt.Errorf("%s lists %q, which is not the name of a file", p.root.below(p.path).url(), e.Name)
		}
		name := path.Join(p.path, e.Name)
		if fingerprint += maphash.String(fingerprintSeed, e.Name) * uint64(2*(int64(e.Size)+e.ModTime.UnixNano())+1); !e.Dir {
			files++
		}
		switch {
		case isBookkeeping(p.root, name):
		case e.Dir:
			dirs = append(dirs, name)
		case p.pattern.matches(name, false):
			w.selected = true
			return w.found(p.source, p.root.below(name), name, e)
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	// Servers show a link as what it points to, so a loop looks like a directory that holds its own copy.
	if files > 0 && dirs != nil && (p.pattern == "" || strings.Contains(string(p.pattern), "**")) && slices.Contains(p.above, fingerprint) {
		return nil, model.Invalidf("%s seems to be a link to a directory that it is in: leave it out with --exclude /%s", display(p.root.below(p.path).url()), p.path)
	}
	above := append(slices.Clip(p.above), fingerprint)
	slices.Sort(dirs)
	var below []*place
	for _, dir := range slices.Backward(slices.Compact(dirs)) {
		sub := &place{source: p.source, root: p.root, path: dir, pattern: p.pattern, above: above}
		if p.pattern.matches(dir, true) {
			sub.pattern = ""
		} else if !p.pattern.reaches(dir) {
			continue
		}
		if w.prune(dir) {
			w.selected = true
			continue
		}
		if strings.Count(dir, "/") >= maxDepth {
			return nil, model.Invalidf("%s is more than %d directories deep: if a link there leads in a circle, leave it out with --exclude",
				display(p.root.below(dir).url()), maxDepth)
		}
		below = append(below, sub)
	}
	return below, nil
}

// isBookkeeping says whether a path under root belongs to a site, as when the
// source is the working directory.
func isBookkeeping(root address, relative string) bool {
	dir, name := path.Split(relative)
	if !root.local() || !model.IsSiteEntry(name) {
		return false
	}
	_, err := os.Stat(path.Join(unescape(root.path), dir, model.JournalFile))
	return err == nil
}

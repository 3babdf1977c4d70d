package catalog

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"strings"

	"github.com/sluice/sluice/internal/lists"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

const (
	// maxLocation is twice what common web servers accept.
	maxLocation = 16_384
	// maxLocations bounds a file's mirrors.
	maxLocations = 100
)

// errNoBase marks a list that is of no use without a base, as opposed to one bad row.
var errNoBase = errors.New("no base")

// A resolver turns the locations in one list into URLs.
type resolver struct {
	remote Remote
	format lists.Format
	folder address // of the list
	// base is where paths start from. It may be a bare scheme, for paths that start with their host.
	base    address
	given   bool // by the user
	started bool // some location has been resolved
}

// newResolver is for the list at a URL, or on standard input if that is empty.
func newResolver(r Remote, list model.URL, format lists.Format, base string) (*resolver, error) {
	if list == "" {
		workDir, err := os.Getwd()
		if err != nil {
			return nil, err
		}
		list = address{server: "file://"}.below(workDir[1:] + "/-").url()
	}
	s := &resolver{remote: r, format: format, folder: split(list).parent(), given: base != ""}
	switch {
	case isBareScheme(base):
		s.base.server = base
	case base != "":
		u, err := locateExactly(base)
		if err != nil {
			return nil, err
		}
		s.base = split(u)
	case format == lists.ENA:
		s.base.server = "ftp://"
	case format == lists.Checksums && !s.folder.local():
		s.base = s.folder
	}
	return s, nil
}

func isBareScheme(text string) bool {
	return lists.IsURL(text) && strings.Index(text, "://") == len(text)-len("://")
}

func (s *resolver) files(ctx context.Context, listed []lists.File) ([]store.FileRecord, error) {
	if len(listed) > maxTaskFiles {
		return nil, fmt.Errorf("it has %d files, and the limit for a task is %d: split it", len(listed), maxTaskFiles)
	}
	files := make([]store.FileRecord, len(listed))
	for i, f := range listed {
		if len(f.Locations) > maxLocations {
			return nil, fmt.Errorf("it gives %d places for one file, and the limit is %d: remove some", len(f.Locations), maxLocations)
		}
		urls := make([]model.URL, len(f.Locations))
		for j, text := range f.Locations {
			u, name, err := s.locate(ctx, text)
			if err != nil {
				return nil, err
			}
			if urls[j] = u; f.Path == "" {
				f.Path = name
			}
		}
		files[i] = newFile(safePath(f.Path), f.Size, urls...)
		files[i].Declared, files[i].Digest = f.Exact, f.Digest
	}
	s.started = true
	return files, nil
}

// locate returns the URL of a location, and the file's path.
func (s *resolver) locate(ctx context.Context, text string) (u model.URL, name string, err error) {
	switch {
	case len(text) > maxLocation:
		return "", "", fmt.Errorf("%s is longer than the limit of %d bytes for a URL: correct it", lists.Quote(text), maxLocation)
	case lists.IsURL(text):
		u, err = parseURL(text, "")
	case text[0] == '/' && !s.given && s.folder.local():
		u = address{server: "file://"}.below(text[1:]).url()
	case s.base.path == "" && s.base.server != "":
		u, err = parseURL(s.base.server+text, "")
	default:
		u, err = s.underBase(ctx, text)
		name = text
	}
	if err != nil {
		return "", "", err
	}
	at := split(u)
	switch {
	case at.local() && !s.folder.local() && (name == "" || !s.base.local()):
		// Whoever wrote the list must not choose what is read from this machine.
		return "", "", fmt.Errorf("%s is a local file, which a list on a server may not name", lists.Quote(text))
	case at.query == "" && strings.HasSuffix(at.path, "/"):
		return "", "", fmt.Errorf("%s is a directory, and a list names files: give it as a source", lists.Quote(text))
	case name == "":
		name = unescape(at.path)
	}
	return u, name, nil
}

func (s *resolver) underBase(ctx context.Context, relative string) (model.URL, error) {
	// A local list may be of the files beside it, or may have been downloaded. Only the disk can tell.
	if s.base.server == "" && s.folder.local() {
		if _, err := s.remote.Stat(ctx, join(s.folder, relative).url()); err == nil {
			s.base = s.folder
		}
	}
	if s.base.server == "" {
		return "", s.explainNoBase(relative)
	}
	if clean := path.Clean(strings.TrimLeft(relative, "/")); s.base.local() && !s.folder.local() && strings.HasPrefix(clean+"/", "../") {
		return "", fmt.Errorf("%s leads out of --base, which a list on a server may not do", lists.Quote(relative))
	}
	return join(s.base, relative).url(), nil
}

// join is address.below for a path that may hold "." and "..".
func join(dir address, relative string) address {
	at := dir.below(relative)
	if at.path = path.Clean(at.path); strings.HasSuffix(relative, "/") && at.path != "/" {
		at.path += "/"
	}
	return at
}

func (s *resolver) explainNoBase(relative string) error {
	what := lists.Quote(relative) + " is not a URL"
	if s.folder.local() {
		what += ", nor a file in " + display(s.folder.url())
	}
	if s.started || s.format == lists.URLs || s.format == lists.Table && !strings.Contains(relative, ".") {
		return fmt.Errorf("%s: correct it, put # before it, or say where paths start with --base", what)
	}
	example := "https://example.org/data/"
	if first, _, found := strings.Cut(relative, "/"); found && strings.Count(first, ".") >= 2 && first != ".." {
		example = "ftp:// for paths that begin with their host"
	} else if !s.folder.local() {
		example = s.folder.server + "/"
	}
	if example = model.Redact(example); strings.Contains(relative, " ") {
		example += fmt.Sprintf("; if it is a title, the limit is %d lines above a header with a url column", lists.MaxTitle)
	}
	return model.Mark(errNoBase, fmt.Errorf("%s: say where paths start, as in --base %s", what, example))
}

// appended checks a file that is given by itself, and not in a list.
func appended(f model.File) (store.FileRecord, error) {
	if len(f.URLs) == 0 || len(f.URLs) > maxLocations {
		return store.FileRecord{}, fmt.Errorf("it has %d URLs: give from 1 to %d", len(f.URLs), maxLocations)
	}
	urls := make([]model.URL, len(f.URLs))
	for i, text := range f.URLs {
		var err error
		if urls[i], err = locateExactly(string(text)); err != nil {
			return store.FileRecord{}, err
		}
	}
	if f.Path == "" {
		f.Path = split(urls[0]).name()
	}
	record := newFile(safePath(f.Path), max(f.Size, model.UnknownSize), urls...)
	record.Declared = f.Declared && f.Size >= 0
	if f.Digest == "" {
		return record, nil
	}
	algorithm, sum, _ := strings.Cut(strings.ToLower(string(f.Digest)), ":")
	var err error
	record.Digest, err = model.ParseDigest(model.Algorithm(algorithm), sum)
	return record, err
}

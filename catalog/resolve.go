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
	base address
	// baseGiven says that the user chose the base.
	baseGiven   bool
	anyResolved bool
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
	s := &resolver{remote: r, format: format, folder: split(list).parent(), baseGiven: base != ""}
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
	case (format == lists.Checksums || format == lists.SampleSheet) && !s.folder.isLocal():
		s.base = s.folder
	}
	return s, nil
}

func isBareScheme(text string) bool {
	return lists.IsURL(text) && strings.Index(text, "://") == len(text)-len("://")
}

func (s *resolver) files(ctx context.Context, written []lists.File) ([]listedFile, error) {
	if len(written) > maxOperands {
		return nil, fmt.Errorf("it has %d files, and the limit for a task is %d: split it", len(written), maxOperands)
	}
	files := make([]listedFile, len(written))
	for i, f := range written {
		var err error
		if files[i], err = s.file(ctx, f); err != nil {
			return nil, err
		}
	}
	s.anyResolved = true
	return files, nil
}

func (s *resolver) file(ctx context.Context, written lists.File) (listedFile, error) {
	if len(written.Locations) > maxLocations {
		return listedFile{}, fmt.Errorf("it gives %d places for one file, and the limit is %d: remove some",
			len(written.Locations), maxLocations)
	}
	name := written.Path
	urls := make([]model.URL, len(written.Locations))
	for i, text := range written.Locations {
		u, isRelative, err := s.locate(ctx, text)
		if err != nil {
			return listedFile{}, err
		}
		urls[i] = u
		if name == "" && i == 0 && isRelative {
			name = text
		}
	}
	var f listedFile
	if name != "" {
		f = newListedFile(safePath(name), written.Size, urls...)
	} else {
		f = newListedFile(split(urls[0]).name(), written.Size, urls...)
		f.nameAfterURL()
	}
	// A list of failed tasks hides secrets. Where one selects the file, every such row would be the same.
	if strings.Contains(f.forms.lasting, "=REDACTED") {
		return listedFile{}, fmt.Errorf("%s lacks the value that selects its file: take the URL from the first list",
			lists.Quote(written.Locations[0]))
	}
	f.Declared, f.Digest = written.Exact, written.Digest
	f.Role = written.Role
	// A table may give a directory a size, but only a file has a digest or needs a query.
	isDescribed := f.Digest != "" || f.Size >= 0 && !strings.HasSuffix(f.forms.lasting, "/")
	f.mayBeDir = !isDescribed && queryOf(f.forms.lasting) == "" && f.naming != unnamed && f.naming != namedInURL
	return f, nil
}

// locate returns the URL of a location, and whether that was a path under the base.
func (s *resolver) locate(ctx context.Context, text string) (u model.URL, isRelative bool, err error) {
	switch {
	case len(text) > maxLocation:
		err = fmt.Errorf("%s is longer than the limit of %d bytes for a URL: correct it", lists.Quote(text), maxLocation)
	case lists.IsURL(text):
		u, err = parseURL(text, "")
	case text[0] == '/' && !s.baseGiven && s.folder.isLocal():
		u = address{server: "file://"}.below(text[1:]).url()
	case s.base.path == "" && s.base.server != "":
		u, err = parseURL(s.base.server+text, "")
	default:
		u, err = s.underBase(ctx, text)
		isRelative = true
	}
	if err != nil {
		return "", false, err
	}
	// Whoever wrote the list must not choose what is read from this machine.
	if split(u).isLocal() && !s.folder.isLocal() && (!isRelative || !s.base.isLocal()) {
		return "", false, fmt.Errorf("%s is a local file, which a list on a server may not name", lists.Quote(text))
	}
	return u, isRelative, nil
}

func (s *resolver) underBase(ctx context.Context, relative string) (model.URL, error) {
	// A local list may be of the files beside it, or may have been downloaded. Only the disk can tell.
	if s.base.server == "" && s.folder.isLocal() {
		if _, err := s.remote.Stat(ctx, s.folder.join(relative).url()); err == nil {
			s.base = s.folder
		}
	}
	if s.base.server == "" {
		return "", s.explainNoBase(relative)
	}
	climbs := strings.HasPrefix(path.Clean(strings.TrimLeft(relative, "/"))+"/", "../")
	if climbs && s.base.isLocal() && !s.folder.isLocal() {
		return "", fmt.Errorf("%s leads out of `base`, which a list on a server may not do", lists.Quote(relative))
	}
	return s.base.join(relative).url(), nil
}

func (s *resolver) explainNoBase(relative string) error {
	what := lists.Quote(relative) + " is not a URL"
	if s.folder.isLocal() {
		what += ", nor a file in " + display(s.folder.url())
	}
	isStrayLine := s.format == lists.URLs || s.format == lists.Aria2 || s.format == lists.Table && !strings.Contains(relative, ".")
	if s.anyResolved || isStrayLine {
		return fmt.Errorf("%s: correct it, put # before it, or say where paths start with `base`", what)
	}
	advice := "`base: https://example.org/data/`"
	if first, _, found := strings.Cut(relative, "/"); found && strings.Count(first, ".") >= 2 && first != ".." {
		advice = "`base: ftp://` for paths that begin with their host"
	} else if !s.folder.isLocal() {
		advice = "`base: " + model.Redact(s.folder.server+"/") + "`"
	}
	if strings.Contains(relative, " ") {
		advice += fmt.Sprintf("; if it is a title, the limit is %d lines above a header with a url column", lists.MaxTitle)
	}
	return model.Mark(errNoBase, fmt.Errorf("%s: say where paths start, as in %s", what, advice))
}

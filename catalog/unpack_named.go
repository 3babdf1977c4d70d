package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/archive"
	"github.com/sluice/sluice/model"
)

// A row of a list may name one member, as https://host/a.zip/d/x.txt. A list of failed tasks does so.

// maxLookups is how many archives' members are kept in memory for such rows.
const maxLookups = 8

// A memberLookup has the members of one archive by their names.
type memberLookup struct {
	url     model.URL
	entries map[string]archive.Entry
	index   *tarIndex // nil for a zip
	// err is why the archive could not be read to its end.
	err error
}

// cutMember returns the name of the member that a URL leads to, or nothing if it leads through no archive.
func cutMember(u model.URL) string {
	elements := strings.Split(split(u).path, "/")
	i := slices.IndexFunc(elements, func(name string) bool { return archive.FormatOf(name) != "" })
	if i < 0 {
		return ""
	}
	return unescape(strings.Join(elements[i+1:], "/"))
}

// findNamedMembers says where each member that a row names lies, or rejects the row.
func (u *unpacker) findNamedMembers(ctx context.Context, r row) (row, error) {
	if r.list == "" || r.inListedDir {
		return r, nil
	}
	for i := range r.files {
		f := &r.files[i]
		name := cutMember(f.URLs[0])
		if name == "" {
			continue
		}
		f.Member = &model.Member{Depth: strings.Count(name, "/") + 1, ArchiveSize: model.UnknownSize}
		lookup := u.lookUpMembers(ctx, f.Archive())
		if errors.Is(lookup.err, errJournal) || ctx.Err() != nil {
			return r, cmp.Or(ctx.Err(), lookup.err)
		}
		if problem := lookup.describe(f, name); problem != "" {
			return r.rejected("%s: %s", display(f.URLs[0]), problem), nil
		}
	}
	return r, nil
}

// describe completes a listed file from the member with that name, or says why it cannot.
func (l *memberLookup) describe(f *listedFile, name string) (problem string) {
	entry, found := l.entries[name]
	switch {
	case !found && l.err != nil:
		return l.err.Error()
	case !found:
		return "the archive has no such member: correct the row"
	case entry.Problem != "":
		return entry.Problem
	case f.Declared && f.Size != entry.Size:
		return fmt.Sprintf("the list says %d bytes, and the archive has %d: the list may be out of date", f.Size, entry.Size)
	}
	f.describeMember(entry, l.index)
	return ""
}

func (u *unpacker) lookUpMembers(ctx context.Context, file model.File) *memberLookup {
	if i := slices.IndexFunc(u.lookups, func(l *memberLookup) bool { return l.url == file.URLs[0] }); i >= 0 {
		return u.lookups[i]
	}
	lookup := &memberLookup{url: file.URLs[0], entries: map[string]archive.Entry{}}
	u.lookups = append(u.lookups[max(0, len(u.lookups)-maxLookups+1):], lookup)

	o := &openedRow{}
	o.files = []listedFile{newListedFile(split(file.URLs[0]).name(), model.UnknownSize, file.URLs...)}
	if lookup.err = u.loadIndex(ctx, o); lookup.err != nil {
		return lookup
	}
	defer o.closeArchive()
	_, lookup.err = u.eachMember(ctx, o, func(entry archive.Entry, _ bool) error {
		lookup.entries[entry.Name] = entry
		return nil
	})
	lookup.index = o.index
	return lookup
}

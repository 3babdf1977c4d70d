package catalog

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// A row is one unit that a source or list gives: usually a single file.
type row struct {
	files []store.FileRecord
	entry // apart from what follows from files
	// list names the list that has it, if one does.
	list string
	// header has the names of the list's columns.
	header []string
	// ordered says that the user chose the order of the files.
	ordered bool
}

func (r row) reject(problem string) row {
	return row{entry: entry{Problem: atLine(r.list, r.Line, problem)}, header: r.header}
}

func atLine(list string, line int, problem string) string {
	if line == 0 {
		return problem
	}
	return fmt.Sprintf("%s, line %d: %s", list, line, problem)
}

func newFile(path string, size model.Bytes, urls ...model.URL) store.FileRecord {
	return store.FileRecord{File: model.File{URLs: urls, Path: path, Size: size}, Identity: identifyFile(urls[0])}
}

// record adds rows to the listing in one commit.
func (l *listing) record(ctx context.Context, rows []row) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	r := recording{Listing: l.now().Listing, entries: make([]entry, 0, len(rows))}
	ids := make([]store.Identity, 0, len(rows))
	for i := range rows {
		for _, f := range rows[i].files {
			ids = append(ids, f.Identity)
		}
	}
	var err error
	if r.known, err = l.known(ctx, ids); err != nil {
		return err
	}
	if unknown := len(ids) - len(r.known); unknown > 0 {
		if r.nextID, err = l.store.ReserveFileIDs(ctx, unknown); err != nil {
			return err
		}
	}
	for _, row := range rows {
		r.add(row)
	}
	if len(r.changed)+len(r.entries) == 0 {
		return nil
	}
	if err := l.save(ctx, r.Listing, r.changed, r.entries); err != nil {
		return err
	}
	for _, f := range r.changed {
		if r.Recent > 0 && f.ID >= r.Recent {
			l.recent[f.Identity] = f.ID
		}
	}
	if len(l.recent) < maxRecent {
		return nil
	}
	return l.index(ctx)
}

// A recording is one commit in the making.
type recording struct {
	store.Listing
	known   map[store.Identity]*store.FileRecord
	nextID  model.FileID
	changed []*store.FileRecord
	entries []entry
	header  []string // of the last row
}

// union returns a with the rest of b after it, and leaves both as they are.
func union(a, b []string) []string {
	if len(a) == 0 || len(b) == 0 {
		return slices.Concat(a, b)
	}
	has := make(map[string]bool, len(a))
	for _, name := range a {
		has[name] = true
	}
	return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(name string) bool { return has[name] }))
}

func (r *recording) add(row row) {
	if !slices.Equal(row.header, r.header) {
		r.header, r.Columns = row.header, union(r.Columns, row.header)
	}
	for _, f := range row.files {
		if old := r.known[f.Identity]; row.Line > 0 && old != nil && old.Position > r.Start && differ(old, &f) {
			row = row.reject(fmt.Sprintf("%s is listed earlier with another size or digest: remove the wrong one", f.URLs[0]))
			break
		}
	}
	// Only a bare file is known here to be a duplicate. Planners judge other rows.
	news := len(row.files) != 1 || len(row.Columns) > 0
	for i := range row.files {
		f, isNews := r.addFile(&row.files[i])
		news = news || isNews
		row.Inputs = append(row.Inputs, store.Input{File: f.ID, Revision: f.Revision})
		row.Paths = append(row.Paths, f.Path)
		row.Query += lastingQuery(f.URLs[0])
	}
	if news {
		r.entries = append(r.entries, row.entry)
	}
}

// addFile returns the file's record, and whether it is new to this pass or has changed.
func (r *recording) addFile(f *store.FileRecord) (*store.FileRecord, bool) {
	old := r.known[f.Identity]
	switch {
	case old == nil:
		f.ID, r.Recent = r.nextID, cmp.Or(r.Recent, r.nextID)
		r.nextID++
	case differ(old, f):
		f.ID, f.Revision = old.ID, old.Revision+1
	case old.Position > r.Start:
		if learn(old, f) {
			r.changed = append(r.changed, old)
		}
		return old, false
	default:
		f.ID, f.Revision = old.ID, old.Revision
	}
	if old != nil && old.Position > r.Start {
		f.Position = old.Position
	} else {
		r.Files++
		r.End++
		f.Position = r.End
	}
	f.Dataset = r.Dataset
	r.known[f.Identity] = f
	r.changed = append(r.changed, f)
	return f, true
}

// learn adds to f what a repeat of it says besides, and reports whether that is anything.
func learn(f, repeat *store.FileRecord) (learnt bool) {
	if f.Digest == "" && repeat.Digest != "" {
		f.Digest, learnt = repeat.Digest, true
	}
	if !f.Declared && repeat.Declared {
		f.Size, f.Declared, learnt = repeat.Size, true, true
	}
	for _, mirror := range repeat.URLs[1:] {
		if !slices.Contains(f.URLs, mirror) && len(f.URLs) < maxLocations {
			f.URLs, learnt = append(f.URLs, mirror), true
		}
	}
	return learnt
}

// differ says whether two sightings of a file disagree on something that both state.
func differ(a, b *store.FileRecord) bool {
	return a.Size >= 0 && b.Size >= 0 && a.Size != b.Size ||
		a.Digest != b.Digest && a.Digest.Algorithm() == b.Digest.Algorithm() ||
		a.Tag != "" && b.Tag != "" && a.Tag != b.Tag ||
		!a.Modified.IsZero() && !b.Modified.IsZero() && !sameTime(a.Modified.UnixNano(), b.Modified.UnixNano())
}

// sameTime allows for one time being a rounded form of the other: an FTP
// listing shows the minute of a recent file, and only the day of an old one.
func sameTime(a, b int64) bool {
	for _, unit := range []time.Duration{time.Nanosecond, time.Second, time.Minute, 24 * time.Hour} {
		if u := int64(unit); a == b-b%u || b == a-a%u {
			return true
		}
	}
	return false
}

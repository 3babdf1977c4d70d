package catalog

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/sluice/sluice/model"
)

// ErrNoFiles is matched by the error for a source that selects nothing.
var ErrNoFiles = errors.New("found no files")

// A SourceSummary says what one source or list gave.
type SourceSummary struct {
	Name string
	// Format is empty for a source.
	Format string
	// Files counts repeats too, but not the files that are Filtered out.
	Files, Filtered, Rejected int64
	// Skipped counts the symbolic links and special files in its archives, which are not unpacked.
	Skipped int64
}

func (s *SourceSummary) count(r row) {
	s.Files += int64(len(r.files))
	if r.Problem != "" {
		s.Rejected++
	}
}

func (s *SourceSummary) add(more *SourceSummary) {
	s.Files += more.Files
	s.Filtered += more.Filtered
	s.Rejected += more.Rejected
	s.Skipped += more.Skipped
}

// A finder makes rows of one dataset's sources and lists. Each row passes through
// offer, which filters it, then through sidecars if there are any, and then through accept.
type finder struct {
	model.Dataset
	listing *listing
	stdin   io.Reader
	remote  Remote
	// out takes the finished rows.
	out func(row) error

	filter    filter
	checksums *checksums      // nil without any
	sidecars  *sidecarJoiner  // nil without any
	summaries []SourceSummary // the sources, and then the lists
}

func (f *finder) find(ctx context.Context) error {
	if err := Check(f.Listing, model.Grouping{}); err != nil {
		return err
	}
	f.filter = newFilter(f.Listing)
	if len(f.Sidecar) > 0 {
		f.sidecars = &sidecarJoiner{suffixes: newSuffixes(f.Sidecar), remote: f.remote, out: f.accept}
	}
	sources := make([]model.URL, len(f.Sources))
	var err error
	for i, text := range f.Sources {
		if sources[i], err = Locate(text, ""); err != nil {
			return err
		}
		f.summaries = append(f.summaries, SourceSummary{Name: display(sources[i])})
	}
	if f.Checksums != "" {
		if f.checksums, err = f.readChecksums(ctx); err != nil {
			return err
		}
	}
	if f.Follow {
		return newFollower(ctx, f).run(ctx, sources)
	}
	if err := f.findInSources(ctx, sources); err != nil {
		return err
	}
	for _, name := range f.Lists {
		if err := f.findInList(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// checkFoundAny refuses a listing that has ended with nothing to show.
func (f *finder) checkFoundAny() error {
	if f.summaries == nil || slices.ContainsFunc(f.summaries, func(s SourceSummary) bool { return s.Files+s.Rejected > 0 }) {
		return nil
	}
	if f.sidecars != nil && len(f.Include)+len(f.Exclude) == 0 {
		return model.Invalidf("%w but sidecars: `sidecar` takes the suffix of the index, such as .bai", ErrNoFiles)
	}
	if f.Unpack && len(f.Include)+len(f.Exclude) == 0 {
		return model.Invalidf("%w in the archives: they have only directories and links", ErrNoFiles)
	}
	return model.Invalidf("%w that `include` and `exclude` let through: their patterns are globs, such as '*.fits'", ErrNoFiles)
}

func (f *finder) findInSources(ctx context.Context, sources []model.URL) error {
	// dir gathers the files of a directory that is one input, which the walk gives together.
	var dir row
	var current *wholeDir
	endDir := func() error {
		if current == nil {
			return nil
		}
		current = nil
		return f.offer(dir.withFilesSorted())
	}
	w := walker{remote: f.remote, filter: f.filter, wholeDirs: f.Dirs, sidecars: newSuffixes(f.Sidecar), growing: f.Follow}
	w.onListed = func() error { return f.sidecars.flush(ctx) }
	w.onFile = func(found walkedFile) error {
		if found.wholeDir != current {
			if err := endDir(); err != nil {
				return err
			}
		}
		r := row{savedRow: savedRow{Source: found.source}, inListedDir: found.inListedDir}
		switch {
		case found.err != nil:
			return f.offer(r.rejected("%v: correct the braces, or leave it out with `exclude`", found.err))
		case found.wholeDir == nil:
			r.files = []listedFile{found.listed()}
			return f.offer(r)
		case current == nil:
			dir, current = r, found.wholeDir
		}
		// One file past the limit is enough for the row to be rejected.
		if len(dir.files) <= maxTaskFiles && (f.filter.admits(found.path) || len(dir.files) == 0) {
			dir.files = append(dir.files, found.listed())
		}
		return nil
	}
	if err := w.run(ctx, sources); err != nil {
		return err
	}
	if err := endDir(); err != nil {
		return err
	}
	return f.sidecars.flush(ctx)
}

func (f *finder) findInList(ctx context.Context, name string) error {
	// A failure in the inspector must end a wait for the list's next line.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	list, err := f.openList(ctx, name, f.Base)
	if err != nil {
		return err
	}
	defer list.close()
	source := len(f.summaries)
	f.summaries = append(f.summaries, SourceSummary{Name: list.name, Format: string(list.rows.Format)})
	inspector := newInspector(f, cancel)
	err = list.each(ctx, func(r row) error {
		r.Source = source
		return inspector.add(ctx, r)
	})
	if err = inspector.finish(err); err != nil {
		return err
	}
	return f.sidecars.flush(ctx)
}

// offer passes on what the filter leaves of a row.
func (f *finder) offer(r row) error {
	if r.Problem == "" {
		listed := len(r.files)
		r.files = slices.DeleteFunc(r.files, func(file listedFile) bool { return f.leavesOut(&r, file) })
		f.summaries[r.Source].Filtered += int64(listed - len(r.files))
		if !slices.ContainsFunc(r.files, func(file listedFile) bool { return !file.Sidecar }) {
			return nil
		}
		if !r.ordered {
			sortMates(r.files, func(file listedFile) string { return file.Path })
		}
	}
	isArchive := f.Unpack && len(r.files) == 1 && isNamedAsArchive(r.files[0].Path)
	if f.sidecars != nil && !isArchive {
		f.sidecars.add(r)
		return nil
	}
	return f.accept(r)
}

func (f *finder) leavesOut(r *row, file listedFile) bool {
	switch {
	case file.Sidecar || f.sidecars != nil && f.sidecars.isSidecar(&file):
		return false // it goes wherever its file does
	case f.checksums != nil && file.Identity == f.checksums.self:
		return true
	case f.Follow && f.Include == nil && file.Dir == "" && isTemporary(file.Path):
		return true
	case f.Unpack && mayBeArchive(r, &file):
		return f.filter.excludes(file.Path) // Include may well select some of its members.
	}
	return !f.filter.admits(file.Path)
}

// accept completes a row that has all its files.
func (f *finder) accept(r row) error {
	if len(r.files) > maxTaskFiles {
		r = r.rejected("%q has more than the limit of %d files for a task: take the directories inside it",
			r.files[len(r.files)-1].Dir, maxTaskFiles)
	}
	if f.checksums != nil {
		r = f.checksums.complete(r)
	}
	if !f.Unpack { // The unpacker counts what it makes of the row.
		f.summaries[r.Source].count(r)
	}
	return f.out(r)
}

// withFilesSorted puts a directory's files in an order that does not depend on its server.
func (r row) withFilesSorted() row {
	slices.SortFunc(r.files, func(a, b listedFile) int { return compareNames(a.Path, b.Path) })
	// A listing that was tried again may have repeated some.
	r.files = slices.CompactFunc(r.files, func(a, b listedFile) bool { return a.Path == b.Path })
	r.ordered = true
	return r
}

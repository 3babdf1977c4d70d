package catalog

import (
	"context"
	"errors"
	"io"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer/remote"
)

// ErrNoFiles is matched by the error for a source that selects nothing.
var ErrNoFiles = errors.New("found no files")

// An Origin is a source or a list, and what it gave.
type Origin struct {
	Name string
	// Format is empty for a source.
	Format string
	// Files counts repeats too, but not the files that are Filtered out.
	Files, Filtered, Rejected int64
}

// A finder makes rows of one dataset's sources and lists.
type finder struct {
	model.Dataset
	listing *listing
	stdin   io.Reader
	remote  Remote
	rows    *queue

	filter    filter
	checksums *checksums // nil without any
	origins   []Origin   // the sources, and then the lists
}

func (f *finder) find(ctx context.Context) (err error) {
	if err := Check(f.Listing, model.Grouping{}); err != nil {
		return err
	}
	f.filter = newFilter(f.Listing)
	sources := make([]model.URL, len(f.Sources))
	for i, text := range f.Sources {
		if sources[i], err = Locate(text, ""); err != nil {
			return err
		}
		f.origins = append(f.origins, Origin{Name: display(sources[i])})
	}
	if f.Checksums != "" {
		if f.checksums, err = f.readChecksums(ctx); err != nil {
			return err
		}
	}
	if f.Follow {
		return f.follow(ctx, sources)
	}
	w := walk{remote: f.remote, prune: f.filter.excludes, found: func(source int, at address, path string, e remote.Entry) error {
		return f.offer(sighting(source, at, path, e))
	}}
	if err := w.run(ctx, sources); err != nil {
		return err
	}
	for _, name := range f.Lists {
		if err := f.takeList(ctx, name); err != nil {
			return err
		}
	}
	if f.origins != nil && !slices.ContainsFunc(f.origins, func(o Origin) bool { return o.Files+o.Rejected > 0 }) {
		return model.Invalidf("%w that --include and --exclude let through: their patterns are globs, such as '*.fits'", ErrNoFiles)
	}
	return nil
}

// sighting is the row for a file in a directory.
func sighting(source int, at address, path string, e remote.Entry) row {
	file := newFile(path, e.Size, at.url())
	file.Tag, file.Modified, file.Listed = e.Tag, e.ModTime, e.Size >= 0
	return row{files: []store.FileRecord{file}, entry: entry{Source: source}}
}

func (f *finder) takeList(ctx context.Context, name string) error {
	list, err := f.openList(ctx, name, f.Base)
	if err != nil {
		return err
	}
	defer list.close()
	source := len(f.origins)
	f.origins = append(f.origins, Origin{Name: list.name, Format: string(list.rows.Format)})
	return list.each(ctx, func(r row) error {
		r.Source = source
		return f.offer(r)
	})
}

// offer queues what the filter leaves of a row.
func (f *finder) offer(r row) error {
	origin := &f.origins[r.Source]
	if r.Problem == "" {
		listed := len(r.files)
		r.files = slices.DeleteFunc(r.files, func(file store.FileRecord) bool {
			return !f.filter.admits(file.Path) || f.checksums != nil && file.Identity == f.checksums.self
		})
		if origin.Filtered += int64(listed - len(r.files)); len(r.files) == 0 {
			return nil
		}
		if !r.ordered {
			sortMates(r.files, func(f store.FileRecord) string { return f.Path })
		}
		if f.checksums != nil {
			r = f.checksums.complete(r)
		}
	}
	if origin.Files += int64(len(r.files)); r.Problem != "" {
		origin.Rejected++
	}
	return f.rows.put(r)
}

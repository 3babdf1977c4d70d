package catalog

import (
	"bufio"
	"context"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer/remote"
)

// A commit takes the rows that are waiting, up to a limit that doubles from
// the first to the last of these. So work starts at once, and the store's one
// writer is never kept for long.
const firstCommit, largestCommit = 64, 4096

// Begin readies a dataset for List and Plan. With again, a new pass starts;
// otherwise a finished listing stands, and an unfinished one carries on.
func (c *Catalog) Begin(ctx context.Context, d model.Dataset, again bool) error {
	l, err := c.listing(ctx, d.ID)
	if err != nil {
		return err
	}
	l.update(func(s *status) { s.err = nil })
	if !again {
		return nil
	}
	return l.edit(ctx, func(s *store.Listing) { *s = store.Listing{Dataset: d.ID, Start: s.End, End: s.End} })
}

// List finds the dataset's files, and calls progress with their number so far.
// It returns once they are all recorded or, with Follow, when ctx ends.
func (c *Catalog) List(ctx context.Context, d model.Dataset, r Remote, progress func(files int64)) error {
	l, err := c.listing(ctx, d.ID)
	if err != nil {
		return err
	}
	if now := l.now(); now.Ended {
		progress(now.Files)
		return nil
	}
	rows := make(chan row, largestCommit)
	group, listing := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(rows)
		return c.find(listing, d, r, func(r row) error { return send(listing, rows, r) })
	})
	group.Go(func() error { return l.recordAll(listing, rows, progress) })
	if err = group.Wait(); err == nil && l.now().Files == 0 && len(d.Sources)+len(d.Lists) > 0 {
		err = model.Invalidf("found no files")
	}
	if err == nil {
		err = l.edit(ctx, func(s *store.Listing) { s.Ended = true })
	}
	if err != nil {
		l.update(func(s *status) { s.err = err })
	}
	return err
}

func (l *listing) recordAll(ctx context.Context, rows <-chan row, progress func(files int64)) error {
	var batch []row
	limit := firstCommit
	for first := range rows {
		batch = append(batch[:0], first)
		for len(batch) < limit && len(rows) > 0 {
			batch = append(batch, <-rows)
		}
		if err := l.record(ctx, batch); err != nil {
			return err
		}
		progress(l.now().Files)
		limit = min(2*limit, largestCommit)
	}
	return nil
}

// Append adds files to a dataset, and returns how many it then has.
func (c *Catalog) Append(ctx context.Context, d model.Dataset, files []model.File) (total int64, err error) {
	l, err := c.listing(ctx, d.ID)
	if err != nil {
		return 0, err
	}
	rows := make([]row, len(files))
	for i, f := range files {
		u, err := locateExactly(string(f.URLs[0]))
		if err != nil {
			return 0, err
		}
		rows[i].files = []store.FileRecord{newFile(split(u).name(), f.Size, u)}
	}
	err = l.record(ctx, rows)
	return l.now().Files, err
}

func (c *Catalog) find(ctx context.Context, d model.Dataset, r Remote, emit func(row) error) error {
	var sources []model.URL
	for _, text := range d.Sources {
		u, err := Locate(text, "")
		if err != nil {
			return err
		}
		sources = append(sources, u)
	}
	w := walk{remote: r, prune: func(address, string) bool { return false },
		found: func(source int, at address, path string, e remote.Entry) error {
			f := newFile(path, e.Size, at.url())
			if f.Tag = e.Tag; !e.ModTime.IsZero() {
				f.Modified = e.ModTime.UnixNano()
			}
			return emit(row{files: []store.FileRecord{f}, entry: entry{Source: source}})
		}}
	if err := w.run(ctx, sources); err != nil {
		return err
	}
	for _, name := range d.Lists {
		in := c.stdin
		if name != "-" {
			u, err := locateExactly(name)
			if err != nil {
				return err
			}
			body, err := r.Read(ctx, u)
			if err != nil {
				return err
			}
			defer body.Close()
			in = body
		}
		lines := bufio.NewScanner(in)
		for n := 1; lines.Scan(); n++ {
			text := strings.TrimSpace(lines.Text())
			if text == "" || text[0] == '#' {
				continue
			}
			next := row{list: model.Redact(name), line: n}
			if u, err := locateExactly(text); err != nil {
				next = next.reject(err.Error())
			} else {
				next.files = []store.FileRecord{newFile(split(u).name(), model.UnknownSize, u)}
			}
			if err := emit(next); err != nil {
				return err
			}
		}
		if err := lines.Err(); err != nil {
			return err
		}
	}
	return nil
}

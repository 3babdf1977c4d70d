package catalog

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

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
	return l.edit(ctx, func(s *store.Listing) { *s = store.Listing{Dataset: d.ID, Start: s.End, End: s.End, Recent: s.Recent} })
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
	group, listing := errgroup.WithContext(ctx)
	rows := newQueue(listing)
	f := &finder{Dataset: d, listing: l, stdin: c.stdin, remote: r, rows: rows}
	group.Go(func() error {
		defer rows.close()
		return f.find(listing)
	})
	group.Go(func() error {
		for batch := range rows.batches {
			if err := l.record(listing, batch); err != nil {
				return err
			}
			progress(l.now().Files)
		}
		return listing.Err()
	})
	if err = group.Wait(); err == nil {
		err = l.edit(ctx, func(s *store.Listing) { s.Ended = true })
	}
	if err == nil {
		err = l.rest(ctx)
	}
	l.update(func(s *status) { s.err, s.origins = err, f.origins })
	return err
}

// Origins describes the sources and lists that the last List of a dataset read.
func (c *Catalog) Origins(ctx context.Context, id model.DatasetID) ([]Origin, error) {
	l, err := c.listing(ctx, id)
	if err != nil {
		return nil, err
	}
	return slices.Clone(l.now().origins), nil
}

// Append adds files to a dataset, and returns how many it then has. Each needs
// a URL and a Size, which may be unknown. If one is wrong, none is added.
func (c *Catalog) Append(ctx context.Context, d model.Dataset, files []model.File) (total int64, err error) {
	l, err := c.listing(ctx, d.ID)
	if err != nil {
		return 0, err
	}
	rows := make([]row, len(files))
	for i, f := range files {
		record, err := appended(f)
		if err != nil {
			return 0, model.Invalidf("file %d: %w", i+1, err)
		}
		rows[i].files = []store.FileRecord{record}
	}
	for batch := range slices.Chunk(rows, largestCommit) {
		if err := l.record(ctx, batch); err != nil {
			return 0, err
		}
	}
	return l.now().Files, nil
}

package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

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
	l.update(func(s *listingStatus) { s.err = nil })
	if !again {
		return nil
	}
	return l.saveChange(ctx, func(s *store.Listing) {
		*s = store.Listing{Dataset: d.ID, Start: s.End, End: s.End, Recent: s.Recent}
	})
}

// List finds the dataset's files, and calls progress with their number so far.
// It returns once they are all recorded or, with Follow, when ctx ends.
func (c *Catalog) List(ctx context.Context, d model.Dataset, r Remote, progress func(files int64)) error {
	l, err := c.listing(ctx, d.ID)
	if err != nil {
		return err
	}
	if now := l.snapshot(); now.Ended {
		progress(now.Files)
		return nil
	}
	summaries, err := c.findAndRecord(ctx, l, d, r, progress)
	if err == nil {
		err = l.saveChange(ctx, func(s *store.Listing) { s.Ended = true })
	}
	if err == nil {
		err = l.freeMemory(ctx)
	}
	l.update(func(s *listingStatus) { s.err, s.summaries = err, summaries })
	return err
}

// findAndRecord finds rows in one goroutine while another commits them.
func (c *Catalog) findAndRecord(
	ctx context.Context, l *listing, d model.Dataset, r Remote, progress func(files int64),
) ([]SourceSummary, error) {
	group, ctx := errgroup.WithContext(ctx)
	rows := newQueue(ctx)
	f := &finder{Dataset: d, listing: l, stdin: c.stdin, remote: r, out: rows.put}
	group.Go(func() error {
		defer rows.close()
		find := f.find
		if d.Unpack {
			find = f.findAndUnpack
		}
		if err := find(ctx); err != nil {
			return err
		}
		return f.checkFoundAny()
	})
	group.Go(func() error {
		for batch := range rows.batches {
			if err := l.record(ctx, batch); err != nil {
				return err
			}
			progress(l.snapshot().Files)
		}
		return ctx.Err()
	})
	err := group.Wait()
	return f.summaries, err
}

// Summaries describes the sources and lists that the last List of a dataset read.
func (c *Catalog) Summaries(ctx context.Context, id model.DatasetID) ([]SourceSummary, error) {
	l, err := c.listing(ctx, id)
	if err != nil {
		return nil, err
	}
	return slices.Clone(l.snapshot().summaries), nil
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
		listed, err := checkAppended(f)
		if err == nil && d.Unpack && isNamedAsArchive(listed.Path) {
			err = errors.New("an archive that is appended cannot be unpacked: give it as a source or in a list")
		}
		if err != nil {
			return 0, model.Invalidf("file %d: %w", i+1, err)
		}
		rows[i].files = []listedFile{listed}
	}
	for batch := range slices.Chunk(rows, maxCommit) {
		if err := l.record(ctx, batch); err != nil {
			return 0, err
		}
	}
	return l.snapshot().Files, nil
}

// checkAppended checks a file that is given by itself, and not in a list.
func checkAppended(f model.File) (listedFile, error) {
	if len(f.URLs) == 0 || len(f.URLs) > maxLocations {
		return listedFile{}, fmt.Errorf("it has %d URLs: give from 1 to %d", len(f.URLs), maxLocations)
	}
	urls := make([]model.URL, len(f.URLs))
	var err error
	for i, text := range f.URLs {
		if urls[i], err = locateExactly(string(text)); err != nil {
			return listedFile{}, err
		}
	}
	listed := newListedFile(safePath(cmp.Or(f.Path, split(urls[0]).name())), max(f.Size, model.UnknownSize), urls...)
	if f.Path == "" {
		listed.nameAfterURL()
	}
	listed.Declared = f.Declared && f.Size >= 0
	if f.Digest != "" {
		algorithm, sum, _ := strings.Cut(strings.ToLower(string(f.Digest)), ":")
		listed.Digest, err = model.ParseDigest(model.Algorithm(algorithm), sum)
	}
	return listed, err
}

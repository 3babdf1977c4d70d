// Package catalog turns sources and lists into files, and files into tasks, as
// a stream. [Catalog.List] writes what it finds to the store page by page, and
// any number of [Catalog.Plan] calls read those pages as they appear.
//
// On the listing side, a finder makes rows of sources (walk.go) and of lists
// (openlist.go, inspect.go), and record.go matches their files with stored ones.
// Between the two, an unpacker may put the members of archives in their place (unpack.go).
// On the planning side, rows become groups of files (filegroup.go, group.go,
// window.go), those become drafts of tasks (batch.go, epoch.go), and commit.go
// gives each draft its number. One listing or planning of everything is a pass.
package catalog

import (
	"context"
	"io"
	"sync"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// A Remote reaches servers and the local disk, with its own retries and
// timeouts. Errors are as in package remote. Calls may run concurrently.
type Remote interface {
	Stat(ctx context.Context, u model.URL) (remote.Entry, error)
	// List may repeat entries after a retry.
	List(ctx context.Context, dir model.URL, each func(remote.Entry) error) error
	Read(ctx context.Context, u model.URL) (io.ReadCloser, error)
	OpenArchive(ctx context.Context, o transfer.ArchiveOrder) (*transfer.Archive, error)
}

// A Catalog keeps the files and tasks of a site. It is safe for concurrent
// use, with one List at a time for a dataset and one Plan for a job.
type Catalog struct {
	store *store.Store
	stdin io.Reader

	mu       sync.Mutex
	listings map[model.DatasetID]*listing
}

// New returns a catalog that reads the list named "-" from stdin, which may be nil.
func New(s *store.Store, stdin io.Reader) *Catalog {
	return &Catalog{store: s, stdin: stdin, listings: map[model.DatasetID]*listing{}}
}

func (c *Catalog) listing(ctx context.Context, id model.DatasetID) (*listing, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.listings[id]; l != nil {
		return l, nil
	}
	saved, err := c.store.Listing(ctx, id)
	if err != nil {
		return nil, err
	}
	l := &listing{store: c.store, status: listingStatus{Listing: saved}, watchers: map[chan<- struct{}]bool{}}
	if saved.End == 0 {
		l.seen = newBloomFilter()
	}
	c.listings[id] = l
	return l, nil
}

// AppendWith adds a listed dataset's files to those that every task of a job needs. It refuses more than model.MaxWithFiles.
func (c *Catalog) AppendWith(ctx context.Context, files []model.File, id model.DatasetID) ([]model.File, error) {
	more, err := c.store.Files(ctx, id, 0, model.MaxWithFiles+1)
	files = append(files, more...)
	if len(files) > model.MaxWithFiles {
		return nil, model.FieldErrorf("with",
			"more than the limit of %d files would be staged for every task: pack them into one archive", model.MaxWithFiles)
	}
	return files, err
}

// Forget frees what is held in memory for a dataset that has been deleted.
func (c *Catalog) Forget(id model.DatasetID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.listings, id)
}

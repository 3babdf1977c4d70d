package upload

import (
	"context"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

const (
	// statsBeforeListing is how many files of one directory are asked about singly, before it is listed instead.
	statsBeforeListing = 32
	statTimeout        = time.Minute
	listTimeout        = 10 * time.Minute
)

// A Lister looks at the destination, as the job's owner.
type Lister interface {
	Stat(ctx context.Context, location model.URL) (remote.Entry, error)
	List(ctx context.Context, dir model.URL, each func(remote.Entry) error) error
}

// A Checker tells whether the files that a job has uploaded are still there. It is safe for concurrent use.
type Checker struct {
	upload model.Upload
	lister Lister

	mu   sync.Mutex
	dirs map[string]*directory
}

type directory struct {
	asked   int
	listing sync.Once
	sizes   map[string]model.Bytes
}

// NewChecker returns a Checker for the destination of a job.
func NewChecker(upload model.Upload, lister Lister) *Checker {
	return &Checker{upload: upload, lister: lister, dirs: map[string]*directory{}}
}

// Check says how the file with a name under {out} stands beside the size that was sent.
func (c *Checker) Check(ctx context.Context, name string, sent model.Bytes) (outputs.Condition, error) {
	if size, listed := c.listed(ctx, path.Dir(name))[path.Base(name)]; listed && size == sent {
		return outputs.Intact, nil
	}
	location, err := Locate(c.upload.UploadTo, name)
	if err != nil {
		return outputs.Intact, err
	}
	ctx, cancel := context.WithTimeout(ctx, statTimeout)
	defer cancel()
	entry, err := c.lister.Stat(ctx, location)
	switch {
	case remote.Is(err, remote.Missing):
		return outputs.Lost, nil
	case err != nil, entry.Size == sent, entry.Size == model.UnknownSize:
		return outputs.Intact, err
	case c.upload.Overwrite:
		return outputs.Lost, nil
	default:
		// A file of another size may be a stranger's, which a new upload would not be allowed to replace.
		return outputs.Rewritten, nil
	}
}

// listed returns the sizes of the files in a directory, once enough of them have been asked about to pay for a listing.
func (c *Checker) listed(ctx context.Context, name string) map[string]model.Bytes {
	c.mu.Lock()
	dir := c.dirs[name]
	if dir == nil {
		dir = &directory{}
		c.dirs[name] = dir
	}
	dir.asked++
	worthListing := dir.asked > statsBeforeListing
	c.mu.Unlock()
	if !worthListing {
		return nil
	}
	dir.listing.Do(func() {
		dir.sizes = map[string]model.Bytes{}
		location, err := Locate(c.upload.UploadTo, strings.TrimPrefix(name+"/", "./"))
		if err != nil {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, listTimeout)
		defer cancel()
		// Whatever a failed listing leaves out is asked about singly.
		_ = c.lister.List(ctx, location, func(entry remote.Entry) error {
			dir.sizes[entry.Name] = entry.Size
			return nil
		})
	})
	return dir.sizes
}

package pipeline

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"os"
	"sync"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/gates/adapt"
	"github.com/sluice/sluice/model"
)

// eachTask visits all of a job's tasks, done or not.
func eachTask(ctx context.Context, site executor.Site, visit func(model.Task)) error {
	const page = 2000
	for after := int64(0); ; {
		tasks, err := site.Tasks(ctx, after, page)
		for _, t := range tasks {
			after = t.Number
			visit(t.Task)
		}
		if err != nil || len(tasks) < page {
			return err
		}
	}
}

// version changes when a listing shows that any of a task's files has.
func version(t model.Task) uint64 {
	text := fmt.Append(nil, t.Number)
	for _, f := range t.Files {
		text = fmt.Appendf(text, " %d.%d", f.ID, f.Revision)
	}
	sum := sha256.Sum256(text)
	return binary.BigEndian.Uint64(sum[:])
}

func sumVersions(ctx context.Context, site executor.Site) (sum uint64, err error) {
	err = eachTask(ctx, site, func(t model.Task) { sum += version(t) })
	return sum, err
}

// A sizeEstimator estimates the size of a job's files, for a deadline. Files that were
// listed with no size are taken to be like those of them that have been staged.
type sizeEstimator struct {
	mu                    sync.Mutex
	listed, sampled       model.Bytes
	unsized, sampledFiles int64
}

// follow counts again and again, since a listing may grow, in a small share of the time.
func (c *sizeEstimator) follow(ctx context.Context, site executor.Site) {
	for ctx.Err() == nil {
		var listed model.Bytes
		var unsized int64
		start := time.Now()
		if err := eachTask(ctx, site, func(t model.Task) {
			for _, f := range t.Files {
				if listed += max(f.Size, 0); f.Size == model.UnknownSize {
					unsized++
				}
			}
		}); err == nil {
			c.mu.Lock()
			c.listed, c.unsized = listed, unsized
			c.mu.Unlock()
		}
		select {
		case <-ctx.Done():
		case <-time.After(max(adapt.Period/2, 50*time.Since(start))):
		}
	}
}

func (c *sizeEstimator) staged(f model.File, path string) {
	if f.Size != model.UnknownSize {
		return
	}
	if info, err := os.Stat(path); err == nil {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.sampled, c.sampledFiles = c.sampled+model.Bytes(info.Size()), c.sampledFiles+1
	}
}

func (c *sizeEstimator) size() model.Bytes {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.listed + c.sampled/model.Bytes(max(c.sampledFiles, 1))*model.Bytes(c.unsized)
}

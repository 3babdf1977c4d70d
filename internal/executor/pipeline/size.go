package pipeline

import (
	"context"
	"os"
	"sync"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/delay"
	"github.com/sluice/sluice/model"
)

// A sizeEstimator estimates the size of a job's files, for a deadline. Files that were
// listed with no size are assumed to have the mean size of those that have been staged.
type sizeEstimator struct {
	mu           sync.Mutex
	listed       model.Bytes // the total of the listed sizes
	unsized      int64       // files that were listed with no size
	sampled      model.Bytes // the total size of the unsized files that have been staged
	sampledFiles int64
}

// follow counts the files again and again, since a listing may grow. It spends a fiftieth of the time on that.
func (e *sizeEstimator) follow(ctx context.Context, site executor.Site) {
	const minInterval = 125 * time.Millisecond
	for {
		start := time.Now()
		e.count(ctx, site)
		if !delay.For(ctx, max(minInterval, 50*time.Since(start))) {
			return
		}
	}
}

// count keeps the last figures if the tasks cannot be read.
func (e *sizeEstimator) count(ctx context.Context, site executor.Site) {
	var listed model.Bytes
	var unsized int64
	err := eachTask(ctx, site, func(t model.Task) {
		for _, f := range t.Files {
			if f.Size == model.UnknownSize {
				unsized++
			} else {
				listed += f.Size
			}
		}
	})
	if err != nil {
		return
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	e.listed = listed
	e.unsized = unsized
}

func (e *sizeEstimator) staged(f model.File, path string) {
	if f.Size != model.UnknownSize {
		return
	}
	if info, err := os.Stat(path); err == nil {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.sampled += model.Bytes(info.Size())
		e.sampledFiles++
	}
}

func (e *sizeEstimator) total() model.Bytes {
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.listed + e.sampled/model.Bytes(max(e.sampledFiles, 1))*model.Bytes(e.unsized)
}

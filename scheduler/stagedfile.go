package scheduler

import (
	"context"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
)

// A stagedFile lasts from the policy's Fetch to its Removed. It is the sink of its own fetch.
type stagedFile struct {
	*cleanup.Copy
	stager  *stager
	file    model.File
	dataset *dataset
	granted chan model.Bytes
	window  *window // nil unless the file is streamed

	// The rest belongs to the loop.
	fetch     *transfer.Fetch // set while a fetch is under way
	progress  transfer.Progress
	stamp     cleanup.Stamp // set once the copy is whole
	size      model.Bytes
	modTime   time.Time // as the server gave it with the bytes
	discarded bool
	// lentOut says that an author's task, or a process that Sluice did not start, may have had its folder.
	lentOut bool

	inJournal  bool      // the journal has a row for the copy
	changed    bool      // that row is missing or out of date
	wasWhole   bool      // the copy was whole at the last tick already
	nextSaveAt time.Time // of the progress of its fetch
}

// Reserve asks the policy for more space. The answer is a Grant, or a Discard that ends ctx.
func (f *stagedFile) Reserve(ctx context.Context, size model.Bytes, exact bool) (model.Bytes, error) {
	f.stager.post(func() {
		if f.fetch != nil && !f.discarded {
			f.stager.policy.Grow(f.file.ID, size, exact)
		}
	})
	for {
		select {
		case allowed := <-f.granted:
			if allowed < size {
				continue // this answers an earlier request, which was abandoned
			}
			if exact {
				f.Expect(size)
			}
			return allowed, nil
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		}
	}
}

// grant answers Reserve, and replaces any earlier answer that nobody has waited for.
func (f *stagedFile) grant(allowed model.Bytes) {
	select {
	case <-f.granted:
	default:
	}
	f.granted <- allowed
}

func (f *stagedFile) isWhole() bool { return f.stamp != "" }

func (f *stagedFile) noteProgress(fetch *transfer.Fetch) {
	if f.window != nil {
		return // no later fetch could carry on from it
	}
	if progress, changed := fetch.Progress(); changed {
		f.progress = progress
		f.changed = true
	}
}

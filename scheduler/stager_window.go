package scheduler

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"sync"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/transfer"
)

// A window is the part of a streamed file that has been fetched ahead of its task. Its stagedFile holds the bytes.
type window struct {
	ctx    context.Context
	client *transfer.Client

	// mu guards the rest, which the loop and the task's attempt share.
	mu     sync.Mutex
	order  transfer.ReadOrder
	reader *transfer.Reader
	taken  bool // the task has been given that reader
}

// windowPlace returns a place that no window has had, in this process or in an earlier one.
func (s *stager) windowPlace() cleanup.Place {
	s.windowsMade++
	return cleanup.Window(fmt.Sprintf("%d-%d", s.opening, s.windowsMade))
}

// openWindow begins to fetch a streamed file. To the policy, that fetch ends once there is something to read.
func (s *stager) openWindow(d policy.Decision) {
	id := d.File.ID
	f := &stagedFile{Copy: s.area.Copy(s.windowPlace()), stager: s, file: *d.File, dataset: s.datasets.byID[d.File.Dataset]}
	s.files[id] = f
	order := transfer.ReadOrder{
		File:       *d.File,
		Rank:       d.Rank,
		Window:     d.Bytes,
		Buffer:     f.Copy,
		Cover:      cmp.Or(f.dataset.Cover, new(model.DefaultCover)).Std(),
		FailIfDown: true,
		Tape:       s.recaller.tapeCheck(id),
		Widen: func(wanted model.Bytes) {
			s.post(func() {
				if s.files[id] == f {
					s.policy.Widen(id, wanted)
				}
			})
		},
	}
	reader := f.dataset.client.Open(s.ctx, order)
	f.window = &window{ctx: s.ctx, client: f.dataset.client, order: order, reader: reader}
	f.fetch = reader.Fetch()
	s.fetches++
	end := fetchEnd{size: d.Bytes, urls: d.File.URLs, hostReturns: s.hostReturns}
	go func() {
		end.err = reader.Ready()
		if size, whole := reader.Whole(); whole {
			// A small file gives back the space that it does not need, and waits with no descriptor.
			end.size = min(end.size, size)
			end.err = f.Close()
		}
		s.post(func() { s.fetchEnded(f, end) })
	}()
}

// resize follows the policy's word on how much the window may hold.
func (w *window) resize(size model.Bytes) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.order.Window = max(1, size)
	w.reader.SetWindow(size)
}

// open returns the file from its start. The caller has closed any reader that it was given before.
func (w *window) open() io.ReadCloser {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.taken {
		if w.order.Version == (transfer.Version{}) {
			w.order.Version, _ = w.reader.Version() // It has been ready, so this neither waits nor fails.
		}
		// The task is running, so it waits for whatever is in the way.
		w.order.FailIfDown = false
		w.order.Tape = transfer.IgnoreTape
		w.reader = w.client.Open(w.ctx, w.order)
	}
	w.taken = true
	return w.reader
}

// close returns once nothing more will be written to the window. It does nothing to a nil one.
func (w *window) close() {
	if w == nil {
		return
	}
	w.mu.Lock()
	reader := w.reader
	w.mu.Unlock()
	_ = reader.Close() // It never fails.
}

// removeWindows follows the end of the loop. Unlike staged copies, windows are of no use to the next process.
func (s *stager) removeWindows() {
	for _, f := range s.files {
		if f.window != nil {
			f.window.close()
			_, _ = removeCopy(f.Copy, 0, s.log) // It has been logged, and the next start sweeps it away.
		}
	}
}

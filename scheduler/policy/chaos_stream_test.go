package policy

import (
	"slices"

	"github.com/sluice/sluice/model"
)

func (w *world) allFiles() []*mockFile { return slices.Concat(w.files, w.windows) }

// fileFor returns the file or the window that a decision names.
func (w *world) fileFor(id model.FileID) *mockFile {
	source := w.files[FileOf(id)-1]
	if !IsWindow(id) {
		return source
	}
	if i := slices.IndexFunc(w.windows, func(f *mockFile) bool { return f.ID == id }); i >= 0 {
		return w.windows[i]
	}
	window := &mockFile{File: source.File, source: source, size: source.size, missing: source.missing}
	window.ID = id
	window.tape.offline = source.tape.offline
	w.windows = append(w.windows, window)
	return window
}

// holds returns what must stay on the disk while the task runs.
func (t *mockTask) holds() []*mockFile {
	if t.windows != nil {
		return slices.Concat(t.windows, t.job.shared)
	}
	return t.files
}

// takeWindows sees that a task starts with a window on each of its files, and that no attempt has read from any.
func (w *world) takeWindows(t *mockTask, windows []model.File) {
	w.require(t.job.Streamed == (windows != nil) || t.job.StreamsLarge, "task %v starts with %d windows", t.TaskID, len(windows))
	t.windows = nil
	for i, spec := range windows {
		f := w.fileFor(spec.ID)
		w.require(f.source == t.files[i], "task %v is given a window on the wrong file", t.TaskID)
		w.require(f.copy != nil && !f.copy.read, "task %v starts without a fresh window %d", t.TaskID, f.ID)
		t.windows = append(t.windows, f)
	}
	for _, f := range t.windows {
		f.copy.read = true
	}
}

func (w *world) widen(f *mockFile, size model.Bytes) {
	c := f.copy
	w.require(c != nil && c.read && !c.deleting && size > c.allowed, "window %d was granted %d bytes, to no purpose", f.ID, size)
	c.allowed, c.written = size, size
}

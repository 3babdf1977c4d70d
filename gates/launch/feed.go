package launch

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/sluice/sluice/gates/internal/flow"
)

// A Task is some of the dataset's files, to be read in order by one copy of its reader.
type Task struct {
	Number int64 // not negative, and small enough to index a bit set
	// Version stands for the files' content, so that a checkpoint can be compared with the dataset.
	Version uint64
	Files   []File
}

// A File is a local copy of one of the dataset's files. Name is for messages, and tells its format.
type File struct {
	Name, Path string
	// Open is set for a file that is read while it arrives. Its Path then only names it, and Size is zero if it
	// is unknown. Open is called once. The reader must give io.EOF only at the end of a file that is whole.
	Open func() (io.ReadCloser, error)
	Size int64
}

// A pendingTask is a task on its way to a reader.
type pendingTask struct {
	task    flow.Task
	files   []File
	version uint64
	reader  *reader // once it has one
	handled chan struct{}
}

var (
	// ErrStopped matches the error of a run that was cut short on request, and of a task that outlasts its run.
	ErrStopped = errors.New("the pipeline was stopped")
	// ErrRepeated fails a run that is fed a task for the second time, since stages cannot take records back.
	ErrRepeated = errors.New("the pipeline has read it already")
)

// Feed gives the dataset a task, and returns nil once every stage has handled all
// its records. If ctx is done first, the stages may still be working on it.
func (r *Run) Feed(ctx context.Context, t Task) error {
	if len(t.Files) == 0 || t.Number < 0 || r.application.Dataset == nil {
		return errors.New("a task needs a number, files, and an application with a <dataset>")
	}
	p := &pendingTask{task: flow.Task{Number: t.Number}, files: t.Files, version: t.Version, handled: make(chan struct{})}
	for _, f := range t.Files {
		file, err := f.describe()
		if err != nil {
			return err
		}
		p.task.Files = append(p.task.Files, file)
	}
	queue := r.pending
	for {
		select {
		case queue <- p:
			queue = nil
		case <-p.handled:
			return nil
		case <-r.done:
			return ErrStopped
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// describe returns what a node is told of a file.
func (f File) describe() (flow.File, error) {
	if f.Open != nil {
		return flow.File{Name: f.Name, Path: f.Path, Size: f.Size, Streamed: true}, nil
	}
	info, err := os.Stat(f.Path)
	if err != nil {
		return flow.File{}, err
	}
	return flow.File{Name: f.Name, Path: f.Path, Size: info.Size(), Modified: info.ModTime()}, nil
}

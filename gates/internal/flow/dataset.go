package flow

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/internal/records"
)

// A Task is some files that one copy of the dataset's reader reads in order.
type Task struct {
	Number int64
	Files  []File
	// Starved is how long the pipeline had been empty of this reader's tasks when this one came.
	Starved time.Duration
}

// A File is a staged file. Its size and time tell a node whether it sees the same one at Path.
type File struct {
	Name, Path string
	Size       int64
	Modified   time.Time
	// Streamed says that the file is not on disk, and can be read only once, through the launcher.
	Streamed bool
}

// Files is where the readers of a dataset get their work.
type Files interface {
	// Next waits for an instance's next task, and returns [io.EOF] when there are no more.
	Next(ctx context.Context, instance int) (Task, error)
	Open(ctx context.Context, f File) (io.ReadCloser, error)
	// Sees says whether programs on this node can open a file by its path.
	Sees(f File) bool
}

// A datasetReader is the source stage for a <dataset>.
type datasetReader struct {
	runner *runner
	files  Files

	task    Task // its Files are those still to be read, the open one first
	file    io.Closer
	records records.Reader
	before  int64 // the bytes that had been sent when the present block began
	done    int64 // the size of the files that have been read
}

func (d *datasetReader) Process(ctx context.Context, _ gates.Batch) error {
	if len(d.task.Files) == 0 {
		if err := d.nextTask(ctx); err != nil {
			return err
		}
	}
	file := d.task.Files[0]
	err := d.emit(ctx, file)
	if err == nil {
		return nil
	}
	if err != io.EOF { //nolint:errorlint // Only the reader's own EOF is the file's end.
		return fmt.Errorf("read %s: %w", file.Name, err)
	}
	d.runner.env.Out().Flush()
	_ = d.Close()
	d.done += file.Size
	d.task.Files = d.task.Files[1:]
	if len(d.task.Files) == 0 && ctx.Err() == nil {
		d.runner.forward(ctx, &taskEnd{Task: d.task.Number, Source: d.runner.index})
	}
	return nil
}

// nextTask waits for a task, and accounts for the wait.
//
// While the pipeline was empty, the wait was for the file to be fetched. Less accuracy
// would not have shortened that, so it counts as the reader's own work and not as lag.
// The rest of the wait was back-pressure from earlier tasks, and does not count as work.
func (d *datasetReader) nextTask(ctx context.Context) (err error) {
	r := d.runner
	start := time.Now()
	if d.task, err = d.files.Next(ctx, r.index); err != nil {
		return err
	}
	waited := time.Since(start)
	starved := min(d.task.Starved, waited)
	r.workBegan = r.workBegan.Add(waited - starved)
	if !r.due.IsZero() {
		r.due = r.due.Add(starved)
	}
	return nil
}

func (d *datasetReader) emit(ctx context.Context, f File) error {
	if d.runner.Stage.Dataset.WholeFiles {
		return d.emitPath(f)
	}
	if d.file == nil {
		file, err := d.files.Open(ctx, f)
		if err != nil {
			return err
		}
		d.file = file
		if err := d.records.Open(file, f.Name); err != nil {
			return err
		}
	}
	d.before = d.runner.totals.Bytes
	return d.records.Emit(d.runner.env.Out())
}

// emitPath returns [io.EOF], since a file's path is its only record.
func (d *datasetReader) emitPath(f File) error {
	if !d.files.Sees(f) {
		return fmt.Errorf(`records="files" gives stages its path, and their node does not see %s: `+
			"put `dir` on a filesystem that the nodes share", f.Path)
	}
	d.runner.env.Out().Emit([]byte(f.Path))
	return io.EOF
}

func (d *datasetReader) progress() int64 {
	if d.file == nil {
		return d.done
	}
	return d.done + d.records.Progress(d.runner.totals.Bytes-d.before)
}

func (d *datasetReader) Close() (err error) {
	d.records.Close()
	if d.file != nil {
		err = d.file.Close()
	}
	d.file = nil
	return err
}

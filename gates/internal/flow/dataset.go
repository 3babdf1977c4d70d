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
	// Starved is how long the pipeline had held none of this reader's tasks when this one came.
	Starved time.Duration
}

// A File is a staged file. Its size and time tell a node whether it sees the same one at Path.
type File struct {
	Name, Path string
	Size       int64
	Modified   time.Time
}

// Files is where the readers of a dataset get their work.
type Files interface {
	// Next waits for an instance's next task, and returns [io.EOF] when there are no more.
	Next(ctx context.Context, instance int) (Task, error)
	Open(ctx context.Context, f File) (io.ReadCloser, error)
}

// A datasetReader is the source stage for a <dataset>.
type datasetReader struct {
	runner *runner
	files  Files

	task    Task // with the files that are still to be read, the open one first
	file    io.Closer
	records records.Reader
	before  int64 // the bytes that had been sent when the present block began
	done    int64 // the size of the files that have been read
}

func (d *datasetReader) Process(ctx context.Context, _ gates.Batch) (err error) {
	w := d.runner
	if len(d.task.Files) == 0 {
		start := time.Now()
		if d.task, err = d.files.Next(ctx, w.index); err != nil {
			return err
		}
		// Less accuracy would not have fetched the file sooner, so starving is the reader's own
		// cost and no lag. The rest of the wait was for earlier tasks, and is back-pressure.
		waited := time.Since(start)
		starved := min(d.task.Starved, waited)
		if w.since = w.since.Add(waited - starved); !w.due.IsZero() {
			w.due = w.due.Add(starved)
		}
	}
	file := d.task.Files[0]
	if err := d.emit(ctx, file); err == nil {
		return nil
	} else if err != io.EOF { //nolint:errorlint // only the reader's own EOF is the file's end
		return fmt.Errorf("read %s: %w", file.Name, err)
	}
	w.env.Out().Flush()
	_ = d.Close()
	d.done, d.task.Files = d.done+file.Size, d.task.Files[1:]
	if len(d.task.Files) == 0 && ctx.Err() == nil {
		w.forward(ctx, &taskEnd{Task: d.task.Number, Source: w.index})
	}
	return nil
}

func (d *datasetReader) emit(ctx context.Context, f File) error {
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

func (d *datasetReader) progress() int64 {
	if d.file == nil {
		return d.done
	}
	return d.done + d.records.Progress(d.runner.totals.Bytes-d.before)
}

func (d *datasetReader) Close() (err error) {
	if d.file != nil {
		err = d.file.Close()
	}
	d.file = nil
	return err
}

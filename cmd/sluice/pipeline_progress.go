package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/atomicfile"
	"github.com/sluice/sluice/model"
)

// A pipelineWatcher shows the work of the command line's own pipeline.
type pipelineWatcher struct {
	stderr   io.Writer
	watching sync.WaitGroup

	// The rest is for `sluice launch` alone.
	application *launch.Application
	trace       io.Writer
	current     string // the file for the result so far
	length      model.Duration
	// stopped is told how the pipeline ended, once length has run out.
	stopped func(error)
}

func (w *pipelineWatcher) options() sluice.PipelineOptions {
	return sluice.PipelineOptions{
		Application: w.application,
		Trace:       w.trace,
		Started:     w.watch,
		Delivered:   func(status model.PipelineStatus) { w.tell(status.Notes...) },
	}
}

func (w *pipelineWatcher) tell(lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(w.stderr, "sluice:", printable(line))
	}
}

// watch shows a pipeline's work in the background until it ends, and calls stop if --for runs out first.
func (w *pipelineWatcher) watch(run *launch.Run, stop func() error) {
	w.watching.Go(func() {
		w.watchPipeline(run, stop)
		w.keepCurrent(run.Status())
	})
}

func (w *pipelineWatcher) watchPipeline(run *launch.Run, stop func() error) {
	// Progress is printed less and less often.
	const minGap, maxGap = 2 * time.Second, time.Minute
	gap := minGap
	lastReport := time.Now()
	started := run.Started()
	seconds := time.Tick(time.Second)
	var timeUp <-chan time.Time
	for {
		select {
		case <-run.Done():
			return
		case <-started:
			started = nil
			if w.length > 0 {
				timeUp = time.After(w.length.Std())
			}
		case <-timeUp:
			w.stopped(stop())
		case <-seconds:
			status := run.Status()
			w.keepCurrent(status)
			if line := describePipeline(status); line != "" && time.Since(lastReport) >= gap {
				w.tell(line)
				gap = min(gap*5/4, maxGap)
				lastReport = time.Now()
			}
		}
	}
}

// describePipeline gives in one line the values that are adapting, and the start of the result so far.
func describePipeline(status model.PipelineStatus) string {
	const maxLines = 5
	if status.Waiting != "" {
		return "waiting for " + status.Waiting
	}
	var parts []string
	for _, stage := range status.Stages {
		if _, n, several := strings.Cut(stage.Name, "."); several && n != "1" {
			continue
		}
		for _, p := range stage.Parameters {
			if p.Adaptive {
				parts = append(parts, fmt.Sprintf("%s %.3g", p.Name, p.Value))
			}
		}
		if lines := stage.Current; len(lines) > 0 {
			start := strings.Join(lines[:min(len(lines), maxLines)], ", ")
			parts = append(parts, fmt.Sprintf("%s so far: %.200s", stage.Name, start))
		}
	}
	return strings.Join(parts, "; ")
}

// keepCurrent writes the file of --current. It holds the lines of the last stage that shows any.
func (w *pipelineWatcher) keepCurrent(status model.PipelineStatus) {
	var lines []string
	for _, stage := range status.Stages {
		if len(stage.Current) > 0 {
			lines = stage.Current
		}
	}
	if err := w.writeCurrent(lines); err != nil {
		w.tell(err.Error())
	}
}

func (w *pipelineWatcher) writeCurrent(lines []string) error {
	if w.current == "" {
		return nil
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line + "\n")
	}
	if err := atomicfile.Write(w.current, 0o666, atomicfile.Text(text.String())); err != nil {
		return model.Invalidf("--current: cannot write %s: %w", w.current, err)
	}
	return nil
}

package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/executor/pipeline"
	"github.com/sluice/sluice/model"
)

// attend shows a pipeline's work in the background until it ends, and calls stop if --for runs out first.
func (s *site) attend(run *launch.Run, stop func() error) {
	s.launched.attending.Go(func() {
		s.watchPipeline(run, stop)
		s.keepCurrent(run.Status())
	})
}

func (s *site) watchPipeline(run *launch.Run, stop func() error) {
	const firstGap, lastGap = 2 * time.Second, time.Minute
	gap, said := firstGap, time.Now()
	started, seconds := run.Started(), time.Tick(time.Second)
	var timeUp <-chan time.Time
	for {
		select {
		case <-run.Done():
			return
		case <-started:
			if started = nil; s.launched.length > 0 {
				timeUp = time.After(s.launched.length.Std())
			}
		case <-timeUp:
			s.launched.stopped(stop())
		case <-seconds:
			status := run.Status()
			s.keepCurrent(status)
			if line := describePipeline(status); line != "" && time.Since(said) >= gap {
				s.tell(line)
				gap, said = min(gap*5/4, lastGap), time.Now()
			}
		}
	}
}

// describePipeline gives in one line the values that are adapting, and the start of the result so far.
func describePipeline(status model.PipelineStatus) string {
	const mostLines = 5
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
			parts = append(parts, fmt.Sprintf("%s so far: %.200s", stage.Name, strings.Join(lines[:min(len(lines), mostLines)], ", ")))
		}
	}
	return strings.Join(parts, "; ")
}

// keepCurrent keeps in the file of --current what the last stage to show anything shows.
func (s *site) keepCurrent(status model.PipelineStatus) {
	var lines []string
	for _, stage := range status.Stages {
		if len(stage.Current) > 0 {
			lines = stage.Current
		}
	}
	if err := s.launched.writeCurrent(lines); err != nil {
		s.tell(err.Error())
	}
}

func (l *launched) writeCurrent(lines []string) error {
	if l.current == "" {
		return nil
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(line + "\n")
	}
	if err := pipeline.Replace(l.current, func(w io.Writer) error { _, err := io.WriteString(w, text.String()); return err }); err != nil {
		return model.Invalidf("--current: cannot write %s: %w", l.current, err)
	}
	return nil
}

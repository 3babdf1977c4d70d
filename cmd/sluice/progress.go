package main

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
)

const (
	progressTick = 250 * time.Millisecond
	// Without a terminal, lines come this often at first and at last.
	firstLineGap, lastLineGap = 10 * time.Second, 5 * time.Minute
	// Rates are taken over this many ticks.
	rateWindow = 12
)

// A glance is what progress shows of a site with one job.
type glance struct {
	tasks                 model.TaskCounts
	counts, flow, trouble string
}

// A watcher turns snapshots into glances.
type watcher struct {
	site     *sluice.Site
	run      *sluice.Run
	times    []time.Time
	received []model.Bytes
}

func (w *watcher) glance() glance {
	status := w.site.Status()
	job := status.Jobs[0]
	g := glance{tasks: job.Tasks, counts: humanize.Comma(job.Tasks.Done) + "/" + humanize.Comma(job.Tasks.Total)}
	if job.Planning {
		g.counts += "+"
	}
	if g.counts += " done"; job.Tasks.Failed > 0 {
		g.counts += fmt.Sprintf(", %s failed", humanize.Comma(job.Tasks.Failed))
	}
	if left, known := w.run.TimeLeft(); known && !job.Planning {
		g.counts += fmt.Sprintf(", %v left", left.Expected)
	}
	var received model.Bytes
	streams, troubled := 0, status.DiskFull
	for _, host := range status.Hosts {
		received, streams, troubled = received+host.Received, streams+host.Busy, troubled || host.Trouble != ""
	}
	if w.times, w.received = append(w.times, status.Time), append(w.received, received); len(w.times) > rateWindow {
		w.times, w.received = slices.Delete(w.times, 0, 1), slices.Delete(w.received, 0, 1)
	}
	rate := model.Rate(float64(received-w.received[0]) / max(progressTick, status.Time.Sub(w.times[0])).Seconds())
	g.flow = fmt.Sprintf("%v on %s, stock %v of %v, %d running", rate, plural(int64(streams), "stream"), status.Used, status.Budget, job.Running)
	switch {
	case troubled:
		g.trouble = status.Bottleneck()
	case job.State == model.JobPaused:
		g.trouble = strings.TrimSuffix("paused: "+job.Reason, ": ")
	case job.QueuedSeconds > 0:
		g.trouble = job.Reason
	}
	return g
}

// follow shows progress until stop is called.
func (s *screen) follow(site *sluice.Site, run *sluice.Run) (stop func()) {
	show, finish := s.lines()
	if s.live {
		show, finish = s.bar()
	}
	quit := make(chan struct{})
	var following sync.WaitGroup
	following.Go(func() {
		w, tick := watcher{site: site, run: run}, time.NewTicker(progressTick)
		defer tick.Stop()
		for {
			select {
			case <-quit:
				return
			case <-tick.C:
				show(w.glance())
			}
		}
	})
	return func() {
		close(quit)
		following.Wait()
		finish()
	}
}

// lines suits a log: a line now and then, and one whenever there is new trouble.
func (s *screen) lines() (show func(glance), finish func()) {
	gap, lastLine, trouble := firstLineGap, time.Now(), ""
	var lastTrouble time.Time
	return func(g glance) {
		if g.trouble != "" && g.trouble != trouble && time.Since(lastTrouble) > firstLineGap {
			trouble, lastTrouble = g.trouble, time.Now()
			s.say("%s", trouble)
		}
		if time.Since(lastLine) >= gap {
			s.say("%s; %s", g.counts, g.flow)
			gap, lastLine, trouble = min(lastLineGap, gap*3/2), time.Now(), ""
		}
	}, func() {}
}

// bar draws below the jobs' output. A run that ends before the first tick draws nothing.
func (s *screen) bar() (show func(glance), finish func()) {
	var latest atomic.Pointer[glance]
	var bar *mpb.Bar
	details := mpb.BarFillerFunc(func(w io.Writer, stat decor.Statistics) error {
		g := latest.Load()
		for _, line := range []string{g.flow, printable(g.trouble)} {
			if line != "" {
				fmt.Fprintf(w, " %.*s\n", max(1, stat.AvailableWidth-2), line)
			}
		}
		return nil
	})
	show = func(g glance) {
		if latest.Store(&g); bar == nil {
			s.mu.Lock()
			s.bars = mpb.New(mpb.WithOutput(os.Stderr), mpb.WithRefreshRate(progressTick/2))
			bar = s.bars.AddBar(0, mpb.BarExtender(details, false), mpb.BarRemoveOnComplete(),
				mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return latest.Load().counts })))
			s.mu.Unlock()
		}
		bar.SetTotal(g.tasks.Total, false)
		bar.SetCurrent(g.tasks.Done + g.tasks.Failed)
	}
	return show, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if bar != nil {
			bar.Abort(true)
			s.bars.Wait()
			s.bars = nil
		}
	}
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/term"

	"github.com/sluice/sluice"
)

const (
	progressTick = 250 * time.Millisecond
	// Without a terminal, the gap between lines of progress grows from the first of these to the second.
	minLineGap = 10 * time.Second
	maxLineGap = 5 * time.Minute

	usualWidth  = 80
	minBarWidth = 10
	maxBarWidth = 30
)

// followProgress shows a run's progress until stop is called. A run that ends before the first tick shows none.
func (s *screen) followProgress(ctx context.Context, run *sluice.Run, counter fetchCounter, withBar bool) (stop func()) {
	if s.quiet {
		return func() {}
	}
	show := (&progressLog{screen: s, gap: minLineGap, lastLine: time.Now()}).show
	if withBar {
		show = s.showBar
	}
	ctx, cancel := context.WithCancel(ctx)
	var following sync.WaitGroup
	following.Go(func() {
		meter := progressMeter{counter: counter}
		ticks := time.Tick(progressTick)
		for {
			select {
			case <-ctx.Done():
				return
			case <-ticks:
				show(meter.line(run.Progress(ctx)))
			}
		}
	})
	return func() {
		cancel()
		following.Wait()
		if withBar {
			s.unlessBlocked(func() { s.footer.show() })
		}
	}
}

func (s *screen) showBar(line progressLine) {
	// A terminal that cannot tell its width gives zero.
	width, _, _ := term.GetSize(int(os.Stderr.Fd()))
	s.unlessBlocked(func() { s.footer.show(barLines(line, cmp.Or(width, usualWidth))...) })
}

// barLines lays progress out for a terminal of the given width, and cuts off whatever does not fit.
func barLines(line progressLine, width int) []string {
	lines := []string{line.counts, " " + line.flow}
	if barWidth := min(maxBarWidth, width-len(line.counts)-len("[] ")); barWidth >= minBarWidth {
		filled := int(min(1, line.fraction) * float64(barWidth))
		lines[0] = "[" + strings.Repeat("=", filled) + strings.Repeat("-", barWidth-filled) + "] " + line.counts
	}
	if line.trouble != "" {
		lines = append(lines, " "+oneLine(keysAsFlags(line.trouble)))
	}
	for i, text := range lines {
		lines[i] = fmt.Sprintf("%.*s", width, text)
	}
	return lines
}

// A progressLog suits a file. It gives a line now and then, and one whenever there is new trouble.
type progressLog struct {
	screen      *screen
	gap         time.Duration
	lastLine    time.Time
	trouble     string
	lastTrouble time.Time
}

func (l *progressLog) show(line progressLine) {
	if line.trouble != "" && line.trouble != l.trouble && time.Since(l.lastTrouble) > minLineGap {
		l.trouble = line.trouble
		l.lastTrouble = time.Now()
		l.screen.say("%s", line.trouble)
	}
	if time.Since(l.lastLine) < l.gap {
		return
	}
	l.screen.say("%s; %s", line.counts, line.flow)
	l.gap = min(maxLineGap, l.gap*3/2)
	l.lastLine = time.Now()
	// Trouble that lasts is then named again.
	l.trouble = ""
}

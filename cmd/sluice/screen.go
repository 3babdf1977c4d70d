package main

import (
	"bytes"
	"fmt"
	"io"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"unicode"

	"github.com/vbauerster/mpb/v8"
	"golang.org/x/term"
)

// A screen shares the terminal between Sluice's own words, the jobs' output and live progress.
type screen struct {
	stdout, stderr io.Writer // for jobs
	live           bool      // standard error is a terminal

	mu   sync.RWMutex
	bars *mpb.Progress // while progress is being drawn
}

func newScreen() *screen {
	s := &screen{stdout: os.Stdout, stderr: os.Stderr}
	if s.live = term.IsTerminal(int(os.Stderr.Fd())) && os.Getenv("TERM") != "dumb"; s.live {
		s.stderr = aboveBars{s, os.Stderr}
		if term.IsTerminal(int(os.Stdout.Fd())) {
			s.stdout = aboveBars{s, os.Stdout}
		}
	}
	return s
}

type aboveBars struct {
	*screen
	plain io.Writer
}

func (w aboveBars) Write(lines []byte) (int, error) {
	w.mu.RLock()
	defer w.mu.RUnlock()
	if w.bars == nil {
		return w.plain.Write(lines)
	}
	ended := lines
	if !bytes.HasSuffix(lines, []byte("\n")) { // or the bar would be drawn on the same line
		ended = append(slices.Clip(lines), '\n')
	}
	n, err := w.bars.Write(ended)
	return min(n, len(lines)), err
}

// eraseEcho removes the ^C that a terminal prints, from which the bar would be drawn askew.
func (s *screen) eraseEcho() {
	if s.live {
		fmt.Fprint(os.Stderr, "\r\x1b[K")
	}
}

func (s *screen) say(format string, args ...any) {
	fmt.Fprintln(s.stderr, "sluice:", printable(keysAsFlags(fmt.Sprintf(format, args...))))
}

// logHandler shows the engine's warnings.
func (s *screen) logHandler() slog.Handler {
	return slog.NewTextHandler(s.stderr, &slog.HandlerOptions{
		Level: slog.LevelWarn,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	})
}

// printable keeps a name or a server's reply from steering the terminal.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) && r != '\n' && r != '\t' {
			return unicode.ReplacementChar
		}
		return r
	}, text)
}

package main

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
	"unicode"

	"golang.org/x/term"
)

// blockedWriteGrace is how long a message may wait to be written once the user has asked Sluice to stop.
const blockedWriteGrace = time.Second

// A screen shares standard output and standard error between Sluice's own messages, the jobs' output and progress.
type screen struct {
	// stdout and stderr take the jobs' output.
	stdout, stderr io.Writer
	// footer is nil unless standard error is a terminal.
	footer *footer
	// quiet leaves out all but warnings and errors.
	quiet bool

	// blocked is set once a message has been given up on. Later ones are dropped at once.
	blocked     atomic.Bool
	interrupted chan struct{}
	// interrupt stops messages from waiting without end for a reader that has stalled.
	interrupt func()
}

func newScreen(quiet bool) *screen {
	s := &screen{
		stdout:      os.Stdout,
		stderr:      os.Stderr,
		quiet:       quiet,
		interrupted: make(chan struct{}),
	}
	s.interrupt = sync.OnceFunc(func() { close(s.interrupted) })
	if quiet || !isTerminal(os.Stderr) || os.Getenv("TERM") == "dumb" {
		return s
	}
	s.footer = &footer{terminal: os.Stderr}
	s.stderr = aboveFooter{s.footer, os.Stderr}
	if isTerminal(os.Stdout) {
		s.stdout = wrappedStdout{aboveFooter{s.footer, os.Stdout}}
	}
	return s
}

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// say reports something that is only of interest, and so is left out by --quiet.
func (s *screen) say(format string, args ...any) {
	if !s.quiet {
		s.warn(format, args...)
	}
}

// warn reports something that the user must know.
func (s *screen) warn(format string, args ...any) {
	fmt.Fprintln(s, "sluice:", printable(keysAsFlags(fmt.Sprintf(format, args...))))
}

// Write puts one of Sluice's own messages on standard error, where there is nobody to tell of a failure.
func (s *screen) Write(message []byte) (int, error) {
	kept := slices.Clone(message)
	s.unlessBlocked(func() { _, _ = s.stderr.Write(kept) })
	return len(message), nil
}

// unlessBlocked calls write and waits for it. After an interrupt it waits only for a moment, since
// a pipe that nobody reads, or a terminal that is stopped, must not keep Sluice from exiting.
func (s *screen) unlessBlocked(write func()) {
	if s.blocked.Load() {
		return
	}
	written := make(chan struct{})
	go func() {
		defer close(written)
		write()
	}()
	select {
	case <-written:
		return
	case <-s.interrupted:
	}
	select {
	case <-written:
	case <-time.After(blockedWriteGrace):
		s.blocked.Store(true)
	}
}

// logHandler shows the engine's warnings.
func (s *screen) logHandler() slog.Handler {
	return slog.NewTextHandler(s, &slog.HandlerOptions{
		Level: slog.LevelWarn,
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	})
}

// wrappedStdout lets the library see what kind of file is behind a writer that leads to standard output.
type wrappedStdout struct{ io.Writer }

func (wrappedStdout) Stat() (fs.FileInfo, error) { return os.Stdout.Stat() }

// aboveFooter writes lines to a terminal that may be showing a footer.
type aboveFooter struct {
	footer *footer
	to     io.Writer
}

func (w aboveFooter) Write(lines []byte) (n int, err error) {
	w.footer.above(func(shown bool) {
		n, err = w.to.Write(lines)
		if shown && !bytes.HasSuffix(lines, []byte("\n")) {
			// Otherwise the footer would be drawn over the last line.
			fmt.Fprintln(w.to)
		}
	})
	return n, err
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

package main

import (
	"fmt"
	"io"
	"strings"
	"sync"
)

// The terminal's control sequences.
const (
	// eraseBelow erases from the start of the cursor's line. It steps past the first
	// column to do so, because tmux keeps a screen that is erased from its corner.
	eraseBelow  = "\r \x1b[J\r"
	wrappingOff = "\x1b[?7l"
	wrappingOn  = "\x1b[?7h"
	cursorUp    = "\x1b[%dA"
)

// A footer is a few lines that stay at the end of a terminal's output.
//
// The cursor rests at the footer's first line, and not after its last. Erasing then needs
// no count of lines, which would be wrong once a narrowed window had wrapped them.
type footer struct {
	terminal io.Writer

	mu    sync.Mutex
	lines []string
}

// show replaces the footer's lines. No lines removes it.
func (f *footer) show(lines ...string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.lines)+len(lines) == 0 {
		return
	}
	f.lines = lines
	fmt.Fprint(f.terminal, eraseBelow+f.drawing())
}

// above calls write with the footer out of the way. It tells write whether there is a footer.
func (f *footer) above(write func(shown bool)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if len(f.lines) == 0 {
		write(false)
		return
	}
	fmt.Fprint(f.terminal, eraseBelow)
	write(true)
	fmt.Fprint(f.terminal, f.drawing())
}

func (f *footer) drawing() string {
	if len(f.lines) == 0 {
		return ""
	}
	drawing := wrappingOff + strings.Join(f.lines, "\n") + wrappingOn + "\r"
	if len(f.lines) > 1 {
		drawing += fmt.Sprintf(cursorUp, len(f.lines)-1)
	}
	return drawing
}

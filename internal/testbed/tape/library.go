// Package tape has stand-ins for servers that keep files on tape. No real server of
// the WLCG Tape REST API, and no store that refuses archived objects, can be installed for tests.
package tape

import (
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"
)

// A Library is a directory of files, some of which count as being on tape. It is safe for concurrent use.
type Library struct {
	Dir string
	// Delay says how long the recall of a file takes. If it is nil, a recall ends only with BringOnline.
	Delay func(name string) time.Duration

	mu       sync.Mutex
	files    map[string]*file // those that have been on tape, by name
	requests map[string][]string
	// unreleased has the paths of each request that have been neither released nor cancelled under it.
	unreleased map[string][]string
	counts     Counts
}

type file struct {
	online   bool
	held     bool // it has been asked for, and not released
	failure  string
	onlineAt time.Time // if Delay has set one
}

// Counts say what a Library has been asked to do.
type Counts struct {
	Requests, Recalls, Polls int
	// EarlyReads are downloads of files that were on tape.
	EarlyReads int
	// Held files have been asked for, and not released.
	Held, PeakHeld int
	// FirstOnline is when the first recall ended, or will.
	FirstOnline time.Time
}

// Add writes a file.
func (l *Library) Add(name string, content []byte, onTape bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.files == nil {
		l.files = map[string]*file{}
		l.requests = map[string][]string{}
		l.unreleased = map[string][]string{}
	}
	if onTape {
		l.files[name] = &file{}
	}
	return os.WriteFile(filepath.Join(l.Dir, name), content, 0o644)
}

// Counts returns the counts so far.
func (l *Library) Counts() Counts {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.counts
}

// Unreleased returns the paths of a request to the Tape REST API that its client has not let go of.
func (l *Library) Unreleased(request string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.unreleased[request])
}

// BringOnline ends the recalls of some files or, given no name, of all that have been asked for.
func (l *Library) BringOnline(names ...string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(names) == 0 {
		names = slices.Collect(maps.Keys(l.files))
	}
	for _, name := range names {
		l.files[name].online = l.files[name].online || l.files[name].held
	}
}

// Break has the recall of a file fail.
func (l *Library) Break(name, failure string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.files[name].failure = failure
}

// ForgetRequests does what a restart may do to a server.
func (l *Library) ForgetRequests() {
	l.mu.Lock()
	defer l.mu.Unlock()
	clear(l.requests)
	clear(l.unreleased)
	for name := range l.files {
		l.release(name)
	}
}

// The caller of each method below holds the lock.

func (l *Library) isOnline(name string) bool {
	f := l.files[name]
	return f == nil || f.online || f.held && !f.onlineAt.IsZero() && time.Now().After(f.onlineAt)
}

func (l *Library) recall(name string) {
	f := l.files[name]
	l.counts.Recalls++
	if f == nil || f.held {
		return
	}
	f.held = true
	l.counts.Held++
	l.counts.PeakHeld = max(l.counts.PeakHeld, l.counts.Held)
	if l.Delay == nil {
		return
	}
	f.onlineAt = time.Now().Add(l.Delay(name))
	if l.counts.FirstOnline.IsZero() || f.onlineAt.Before(l.counts.FirstOnline) {
		l.counts.FirstOnline = f.onlineAt
	}
}

// release drops the copy on disk at once, as a server that is short of space would.
func (l *Library) release(name string) {
	if f := l.files[name]; f != nil && f.held {
		*f = file{failure: f.failure}
		l.counts.Held--
	}
}

// mayRead counts a download that must be refused.
func (l *Library) mayRead(name string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	online := l.isOnline(name)
	if !online {
		l.counts.EarlyReads++
	}
	return online
}

package ftp

import (
	"context"
	"errors"
	"net/url"
	"path"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// A description is the replies to SIZE, MDTM and CWD, which together tell what a path is.
type description struct{ size, modified, enter reply }

func (d description) entry(name string) remote.Entry {
	entry := remote.Entry{Name: name, Dir: d.enter.ok(), Size: model.UnknownSize}
	if d.size.ok() && !entry.Dir {
		entry.Size = parseSize(d.size.text)
	}
	if d.modified.ok() {
		entry.ModTime = parseTime(d.modified.text)
	}
	return entry
}

func (d description) mayExist() bool {
	return d.enter.ok() || d.size.ok() || d.modified.ok() || d.size.unknownCommand() && d.modified.unknownCommand()
}

// A browser is what Stat and List need of either kind of session.
type browser interface {
	// describe asks about a few paths. It may change the current directory.
	describe(paths []string) []description
	// askAhead may be called during a listing, for a path that will be described next. It can save a round trip.
	askAhead(path string)
	changeDir(dir string) reply
	hasMLSD() bool
	// readListing runs MLSD, LIST or NLST, perhaps with an option, and returns the
	// closing reply. Each line is passed on with its line ending.
	readListing(verb, option string, each func(line string) error) (reply, error)
}

func (l *link) stat(ctx context.Context, b browser, u *url.URL) (remote.Entry, error) {
	name, err := l.pathOf(u)
	if err != nil {
		return remote.Entry{}, err
	}
	defer l.watch(ctx)()
	found := b.describe([]string{name})[0]
	if !found.mayExist() || l.err != nil {
		return remote.Entry{}, l.errorOf(found.size)
	}
	return found.entry(path.Base(name)), nil
}

// Stat implements remote.Conn.
func (s *session) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	return s.stat(ctx, s, u)
}

// List implements remote.Conn.
func (s *session) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	return s.list(ctx, s, dir, each)
}

// An inquiry is the commands that describe a path.
type inquiry struct {
	path                  string
	size, modified, enter *exchange
	sentAt                time.Time
}

func (s *session) inquire(name string) inquiry {
	return inquiry{name, s.send("SIZE " + name), s.send("MDTM " + name), s.send("CWD " + name), time.Now()}
}

// expectStat asks about a file in the same round trip as the commands
// that are under way, since the caller will want it described next.
func (s *session) expectStat(name string) { s.expected = s.inquire(name) }

func (s *session) askAhead(name string) {
	if s.queuesCommands {
		s.expectStat(name)
		s.flush()
	}
}

func (s *session) describe(paths []string) []description {
	batch := make([]inquiry, len(paths))
	for i, name := range paths {
		batch[i] = s.expected
		// The answer holds only if nothing has been done since.
		if s.expected.path != name || s.expected.enter != s.lastSent || time.Since(s.expected.sentAt) > s.grace {
			batch[i] = s.inquire(name)
		}
	}
	s.expected = inquiry{}
	found := make([]description, len(paths))
	for i, asked := range batch {
		found[i] = description{size: s.await(asked.size), modified: s.await(asked.modified), enter: s.await(asked.enter)}
	}
	return found
}

func (s *session) changeDir(dir string) reply { return s.ask("CWD " + dir) }

func (s *session) hasMLSD() bool { return s.supports("MLST") }

func (s *session) readListing(verb, option string, each func(line string) error) (reply, error) {
	if option != "" {
		verb += " " + option
	}
	t, err := s.startTransfer(verb, 0, "")
	if err != nil {
		return reply{}, err
	}
	t.endWriting()
	// The control connection is left alone until the lines have been read, so that each may call askAhead.
	err = eachLine(t.data.stream, each)
	if err != nil && !errors.Is(err, errYearNeeded) {
		s.abort() // This spares the wait for the server's last word.
	}
	go t.settle()
	return t.finish(), err
}

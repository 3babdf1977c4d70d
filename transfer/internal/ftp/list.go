package ftp

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/transfer/remote"
)

// describeAtOnce keeps a batch of commands within the socket's buffer, since nothing is read until it has gone.
const describeAtOnce = 32

// A lister passes on the children of one directory.
type lister struct {
	link    *link
	browser browser
	dir     string
	each    func(remote.Entry) error

	seed maphash.Seed
	seen map[uint64]struct{} // the hashes of the names so far
	// nameOnly holds the children of which the listing gave only the name.
	nameOnly []remote.Entry
	// yearless holds the files whose year the server must be asked for.
	yearless []remote.Entry
	// yearSample is the first of those that is recent, if any is. Its year gives that of all such.
	yearSample []remote.Entry
	// restarted says that the listing has been stopped once already, to ask for a year.
	restarted bool
	// Of the latest command: how many lines it gave, and one that could not be read.
	lines      int
	unreadable string
}

func (l *link) list(ctx context.Context, b browser, dir *url.URL, each func(remote.Entry) error) error {
	name, err := l.pathOf(dir)
	if err != nil {
		return err
	}
	defer l.watch(ctx)()
	// Given a path, LIST would expand wildcards in it, and call a missing directory empty.
	if r := b.changeDir(name); !r.ok() {
		return l.errorOf(r)
	}
	listing := &lister{link: l, browser: b, dir: name, each: each, seed: maphash.MakeSeed(), seen: map[uint64]struct{}{}}
	if err := listing.readDetails(); err != nil {
		return err
	}
	if err := listing.readNamesIfNeeded(); err != nil {
		return err
	}
	if err := listing.resolveYears(); err != nil {
		return err
	}
	// A child that the server now denies, such as a broken link, passes as a file, so that it fails in plain view.
	return listing.describeEach(listing.nameOnly, func(entry remote.Entry, found description) error {
		return each(found.entry(entry.Name))
	})
}

func (l *lister) readDetails() error {
	var err error
	if l.browser.hasMLSD() {
		err = l.read("MLSD", "", parseFacts)
	} else {
		err = l.read("LIST", "-a", parseListing)
	}
	// Some servers take -a for a name, and some lack the MLSD that they announce.
	refusal, refused := errors.AsType[replyError](err)
	refused = refused && refusal.code >= 500
	if l.lines > 0 || !refused && (err != nil || l.browser.hasMLSD()) {
		return err
	}
	err = l.read("LIST", "", parseListing)
	if err == nil && l.lines == 0 && l.browser.hasMLSD() && refusal.code == 550 {
		// To LIST, some servers give a directory that they cannot read as an empty one.
		return remote.Errorf(remote.Unusable, "the directory may not be read: %w", refusal)
	}
	return err
}

// readNamesIfNeeded makes up for any line that could not be read.
func (l *lister) readNamesIfNeeded() error {
	line := l.unreadable
	if line == "" {
		return nil
	}
	if err := l.read("NLST", "", parseName); err != nil {
		return fmt.Errorf("the listing's line %q cannot be read, and nor can its bare names: %w", line, err)
	}
	if l.unreadable != "" || l.lines == 0 {
		return remote.Errorf(remote.Unusable, "the listing's line %q cannot be read: name the files in `lists`", line)
	}
	return nil
}

func (l *lister) read(verb, option string, parse func(string, time.Time) (remote.Entry, lineKind)) error {
	l.lines = 0
	l.unreadable = ""
	now := time.Now()
	closing, err := l.browser.readListing(verb, option, func(line string) error {
		l.lines++
		line, ended := strings.CutSuffix(line, "\n")
		line = strings.TrimSuffix(line, "\r")
		entry, kind := parse(line, now)
		if !ended && verb != "NLST" {
			kind = unreadable // The listing may have been cut off here.
		}
		return l.add(line, entry, kind)
	})
	switch {
	case errors.Is(err, errYearNeeded):
		if err := l.resolveYears(); err != nil {
			return err
		}
		return l.read(verb, option, parse) // It passes over the names that it has seen.
	case err != nil:
		return err
	case !closing.ok():
		return l.link.errorOf(closing)
	}
	return l.checkWhole(closing)
}

func (l *lister) add(line string, entry remote.Entry, kind lineKind) error {
	if kind == unreadable {
		l.unreadable = line
		return nil
	}
	hash := maphash.String(l.seed, entry.Name)
	if _, repeated := l.seen[hash]; repeated || kind == filler {
		return nil
	}
	l.seen[hash] = struct{}{}
	if kind == nameOnly {
		l.nameOnly = append(l.nameOnly, entry)
		return nil
	}
	if kind == yearless && !entry.Dir && !l.link.server.calendar.correct(&entry.ModTime) {
		return l.holdForYear(entry)
	}
	return l.each(entry)
}

// describeEach asks the server about some children.
func (l *lister) describeEach(children []remote.Entry, each func(remote.Entry, description) error) error {
	for batch := range slices.Chunk(children, describeAtOnce) {
		paths := make([]string, len(batch))
		for i, child := range batch {
			paths[i] = path.Join(l.dir, child.Name)
		}
		found := l.browser.describe(paths)
		if l.link.err != nil {
			return l.link.err
		}
		for i, child := range batch {
			if err := each(child, found[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// eachLine passes on each line with its ending, which only the last can lack.
func eachLine(listing io.Reader, each func(line string) error) error {
	lines := bufio.NewScanner(listing)
	lines.Split(func(data []byte, atEOF bool) (int, []byte, error) {
		end := bytes.IndexByte(data, '\n') + 1
		if end == 0 && atEOF {
			end = len(data)
		}
		if end == 0 {
			return 0, nil, nil
		}
		return end, data[:end], nil
	})
	for lines.Scan() {
		if err := each(lines.Text()); err != nil {
			return err
		}
	}
	if err := lines.Err(); err != nil {
		return fmt.Errorf("read the listing: %w", err)
	}
	return nil
}

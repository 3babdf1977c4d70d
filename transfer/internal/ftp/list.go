package ftp

import (
	"bufio"
	"context"
	"fmt"
	"hash/maphash"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// statsAtOnce keeps a batch of commands within the socket's buffer, since nothing is read until it has gone.
const statsAtOnce = 32

// An inquiry is the commands that tell what a path is.
type inquiry struct{ size, time, enter *exchange }

func (c *conn) inquire(name string) inquiry {
	return inquiry{c.send("SIZE " + name), c.send("MDTM " + name), c.send("CWD " + name)}
}

// describe says whether the path may exist.
func (c *conn) describe(q inquiry, name string) (entry remote.Entry, found bool) {
	entry = remote.Entry{Name: name, Dir: c.await(q.enter).ok(), Size: model.UnknownSize}
	size, modified := q.size.final, q.time.final
	if size.ok() && !entry.Dir {
		entry.Size = parseSize(size.text)
	}
	if modified.ok() {
		entry.ModTime = parseTime(modified.text)
	}
	return entry, entry.Dir || size.ok() || modified.ok() || size.unknownCommand() && modified.unknownCommand()
}

// Stat implements remote.Conn.
func (c *conn) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	name, err := c.locate(u)
	if err != nil {
		return remote.Entry{}, err
	}
	defer c.watch(ctx)()
	q := c.inquire(name)
	entry, found := c.describe(q, path.Base(name))
	if !found || c.err != nil {
		return remote.Entry{}, c.refusal(q.size.final)
	}
	return entry, nil
}

// A lister passes on the children of the current directory.
type lister struct {
	*conn
	each       func(remote.Entry) error
	seed       maphash.Seed
	seen       map[uint64]struct{}
	unresolved []string
	lines      int
	unreadable string // one such line
}

// List implements remote.Conn.
func (c *conn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	name, err := c.locate(dir)
	if err != nil {
		return err
	}
	defer c.watch(ctx)()
	// Given a path, LIST would expand wildcards in it, and call a missing directory empty.
	if r := c.ask("CWD " + name); !r.ok() {
		return c.refusal(r)
	}
	l := &lister{conn: c, each: each, seed: maphash.MakeSeed(), seen: map[uint64]struct{}{}}
	if err := l.readAll(ctx); err != nil {
		return err
	}
	return l.resolve(name)
}

func (l *lister) readAll(ctx context.Context) error {
	var err error
	if l.supports("MLST") {
		err = l.read(ctx, "MLSD", parseFacts)
	} else {
		err = l.read(ctx, "LIST -a", parseListing)
	}
	// Some servers take -a for a name, and some lack the MLSD that they announce.
	if l.lines == 0 && (err == nil && !l.supports("MLST") || remote.Is(err, remote.Missing) || remote.Is(err, remote.Unusable)) {
		err = l.read(ctx, "LIST", parseListing)
	}
	if err != nil || l.unreadable == "" {
		return err
	}
	line := l.unreadable
	l.unreadable, l.lines = "", 0
	if err := l.read(ctx, "NLST", parseName); err != nil {
		return fmt.Errorf("the listing's line %q cannot be read, and nor can its bare names: %w", line, err)
	}
	if l.unreadable != "" || l.lines == 0 {
		return remote.Errorf(remote.Unusable, "the listing's line %q cannot be read: name the files with --list", line)
	}
	return nil
}

func (l *lister) read(ctx context.Context, command string, parse func(string, time.Time) (remote.Entry, lineKind)) error {
	t, err := l.retrieve(ctx, command, 0, "")
	if err != nil {
		return err
	}
	lines, now := bufio.NewScanner(t.data), time.Now()
	for err == nil && lines.Scan() {
		l.lines++
		entry, kind := parse(lines.Text(), now)
		err = l.take(lines.Text(), entry, kind)
	}
	if err != nil || lines.Err() != nil {
		l.abort() // spares the wait for the server's last word
	}
	switch last := t.end(); {
	case err != nil:
		return err
	case lines.Err() != nil:
		return fmt.Errorf("read the listing: %w", lines.Err())
	case !last.ok():
		return l.refusal(last)
	case strings.Contains(last.text, "failed to open directory"): // vsftpd calls this a success
		return remote.Errorf(remote.Unusable, "the directory may not be read: %s", last)
	}
	return nil
}

func (l *lister) take(line string, entry remote.Entry, kind lineKind) error {
	key := maphash.String(l.seed, entry.Name)
	switch _, seen := l.seen[key]; {
	case kind == unreadable:
		l.unreadable = line
	case kind == filler || seen:
	case kind == named:
		l.seen[key], l.unresolved = struct{}{}, append(l.unresolved, entry.Name)
	default:
		l.seen[key] = struct{}{}
		return l.each(entry)
	}
	return nil
}

// resolve asks about the children that the listing only named. One that the
// server then denies, such as a broken link, passes as a file, so that it fails in plain view.
func (l *lister) resolve(dir string) error {
	for names := range slices.Chunk(l.unresolved, statsAtOnce) {
		inquiries := make([]inquiry, len(names))
		for i, name := range names {
			inquiries[i] = l.inquire(path.Join(dir, name))
		}
		for i, q := range inquiries {
			entry, _ := l.describe(q, names[i])
			if l.err != nil {
				return l.err
			}
			if err := l.each(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

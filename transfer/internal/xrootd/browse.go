package xrootd

import (
	"bufio"
	"context"
	"fmt"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// The flags in the description of a file.
const (
	flagDirectory = 0x02
	flagSpecial   = 0x04
	flagOffline   = 0x08
)

const (
	dirlistWithStat = 0x02
	// locateRefresh has a redirector forget what it knows of a name.
	locateRefresh = 0x0080
	// locatePreferNames asks for host names, which certificates can be checked against.
	locatePreferNames = 0x0100
	// locateForListing has proxies and the like name themselves.
	locateForListing = 0x0400
)

// A description is what a server says of a file.
type description struct {
	id       string
	size     int64
	flags    int
	modified int64
}

func parseDescription(text string) (d description, err error) {
	if _, err := fmt.Sscan(text, &d.id, &d.size, &d.flags, &d.modified); err != nil || d.size < 0 {
		return d, remote.Errorf(remote.Unusable, "the server describes a file as %q, which cannot be read", text)
	}
	return d, nil
}

func (d description) entry(name string) remote.Entry {
	return remote.Entry{Name: name, Dir: d.flags&flagDirectory != 0, Size: model.Bytes(d.size), ModTime: d.modTime()}
}

func (d description) modTime() time.Time { return time.Unix(d.modified, 0) }

// version leaves out the ID, which differs between replicas.
func (d description) version() string { return fmt.Sprint(d.size, "@", d.modified) }

func (c *conn) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	d, err := c.describe(ctx, u)
	c.locality(d)
	return d.entry(path.Base(u.Path)), err
}

func (c *conn) describe(ctx context.Context, u *url.URL) (description, error) {
	answer, err := c.call(ctx, u, about(request{code: codeStat}))
	if err != nil {
		return description{}, err
	}
	return parseDescription(trimText(answer))
}

// List merges the listings of all the servers behind a redirector, each of which may hold only some of the files.
func (c *conn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	name, err := targetOf(dir)
	if err != nil {
		return err
	}
	entry, err := c.entrySession(ctx)
	if err != nil {
		return err
	}
	l := &listing{conn: c, dir: name, each: each, visited: map[string]bool{}, seen: map[string]bool{}}
	if err := l.visit(ctx, entry); err != nil {
		return err
	}
	if !l.found {
		return remote.Errorf(remote.Missing, "no server has the directory %s", name.path)
	}
	return nil
}

// A listing gathers one directory from a tree of servers.
type listing struct {
	conn *conn
	dir  target
	each func(remote.Entry) error

	visited map[string]bool // the addresses of servers
	seen    map[string]bool // the names that have been passed to each
	found   bool            // some server has the directory
}

func (l *listing) visit(ctx context.Context, s *session) error {
	l.visited[s.address] = true
	if !s.redirector {
		return l.readFrom(ctx, s)
	}
	addresses, err := l.locate(ctx, s)
	if remote.Is(err, remote.Missing) {
		return nil
	}
	if err != nil {
		return err
	}
	for _, address := range addresses {
		if l.visited[address] {
			continue
		}
		below, err := l.conn.sessionAt(ctx, address, s)
		if err != nil {
			return dataServerError(address, err)
		}
		if err := l.visit(ctx, below); err != nil {
			return err
		}
	}
	return nil
}

// locate asks a redirector for every server that could have the directory.
func (l *listing) locate(ctx context.Context, redirector *session) (addresses []string, err error) {
	r := request{code: codeLocate}
	wire.PutUint16(r.parameters[0:], locatePreferNames|locateForListing)
	everywhere := l.dir
	everywhere.path = "*" + everywhere.path
	rep, _, err := l.conn.follow(ctx, redirector, everywhere, about(r))
	if err != nil {
		return nil, err
	}
	answer, err := rep.readAll()
	for location := range strings.FieldsSeq(trimText(answer)) {
		// Two letters come first, for the server's role and what it allows.
		if len(location) > 2 {
			addresses = append(addresses, unmapAddress(location[2:]))
		}
	}
	return addresses, err
}

// unmapAddress reads XRootD's own way of writing an IPv4 address, "[::192.0.2.1]:1094".
func unmapAddress(address string) string {
	if rest, mapped := strings.CutPrefix(address, "[::"); mapped && strings.Contains(rest, ".") {
		return strings.Replace(strings.TrimPrefix(rest, "ffff:"), "]", "", 1)
	}
	return address
}

// readFrom reads lines that give a name and its description by turns.
func (l *listing) readFrom(ctx context.Context, s *session) error {
	r := request{code: codeDirlist}
	r.parameters[15] = dirlistWithStat
	rep, _, err := l.conn.follow(ctx, s, l.dir, about(r))
	if remote.Is(err, remote.Missing) {
		return nil
	}
	if err != nil {
		return err
	}
	defer rep.Close()
	l.found = true
	lines := bufio.NewScanner(rep)
	for lines.Scan() {
		name := trimText(lines.Bytes())
		if !lines.Scan() && name == "" {
			break
		}
		if err := lines.Err(); err != nil {
			return err
		}
		d, err := parseDescription(trimText(lines.Bytes()))
		if err != nil {
			return err
		}
		if name == "." || l.seen[name] || d.flags&flagSpecial != 0 {
			continue
		}
		l.seen[name] = true
		l.conn.locality(d)
		if err := l.each(d.entry(name)); err != nil {
			return err
		}
	}
	return lines.Err()
}

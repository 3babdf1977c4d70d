// Package xrootd reads and writes files over XRootD's own protocol, as root:// and roots://.
//
// It is a small client, because the one Go library has neither TLS nor tokens. It logs
// in with a bearer token or as a plain Unix user. Grid proxies go over davs:// instead.
package xrootd

import (
	"context"
	"net/url"
	"slices"
	"sync"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// maxDataSessions is how many sessions with data servers one conn keeps open.
const maxDataSessions = 8

// New returns a Dialer for root:// and roots://.
func New(access *remote.Access) remote.Dialer { return &dialer{access: access} }

type dialer struct {
	access *remote.Access
	// algorithms has the model.Algorithm by which each origin sums its files, once it has been asked.
	algorithms sync.Map
	// tapes has a *tapeSigns for each origin.
	tapes sync.Map
}

func (d *dialer) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	c := &conn{access: d.access, origin: u}
	if _, err := c.entrySession(ctx); err != nil {
		return nil, err
	}
	origin := remote.Origin(u)
	signs, _ := d.tapes.LoadOrStore(origin, new(tapeSigns))
	c.tape = signs.(*tapeSigns)
	if known, asked := d.algorithms.Load(origin); asked {
		c.algorithm = known.(model.Algorithm)
		return c, nil
	}
	var err error
	if c.algorithm, err = c.askAlgorithm(ctx); err != nil {
		_ = c.Close()
		return nil, err
	}
	d.algorithms.Store(origin, c.algorithm)
	return c, nil
}

// A conn is a session with the server that a URL names, and with the data servers to which that one redirects.
type conn struct {
	access    *remote.Access
	origin    *url.URL
	algorithm model.Algorithm
	tape      *tapeSigns
	entry     *session
	// dataSessions has the one that was used last at its end.
	dataSessions []*session
}

// entrySession logs in again if the last session was given up in the middle of a reply.
func (c *conn) entrySession(ctx context.Context) (*session, error) {
	if c.entry != nil && !c.entry.closed {
		return c.entry, nil
	}
	s, err := c.logIn(ctx, remote.Address(c.origin), nil)
	if err != nil {
		return nil, err
	}
	c.entry = s
	return s, nil
}

// sessionAt returns a session with a server that another has named.
func (c *conn) sessionAt(ctx context.Context, address string, namedBy *session) (*session, error) {
	c.dataSessions = slices.DeleteFunc(c.dataSessions, func(s *session) bool { return s.closed })
	var s *session
	if i := slices.IndexFunc(c.dataSessions, func(s *session) bool { return s.address == address }); i >= 0 {
		s = c.dataSessions[i]
		c.dataSessions = slices.Delete(c.dataSessions, i, i+1)
	} else {
		var err error
		if s, err = c.logIn(ctx, address, namedBy); err != nil {
			return nil, err
		}
	}
	if len(c.dataSessions) == maxDataSessions {
		c.dataSessions[0].close()
		c.dataSessions = c.dataSessions[1:]
	}
	c.dataSessions = append(c.dataSessions, s)
	return s, nil
}

func (c *conn) Close() error {
	if c.entry != nil {
		c.entry.close()
	}
	for _, s := range c.dataSessions {
		s.close()
	}
	return nil
}

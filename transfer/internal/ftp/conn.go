// Package ftp reads and writes files over FTP, FTPS and GridFTP.
//
// On a long link the cost is round trips, so commands are sent ahead of the
// library that conducts each exchange, and every transfer ends by readying the next.
package ftp

import (
	"context"
	"crypto/tls"
	"net/url"
	"path"
	"regexp"
	"strings"
	"time"

	goftp "github.com/jlaffaye/ftp"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// lineBreaks would end a command early, and let the rest of a name pass for another.
const lineBreaks = "\r\n\x00"

// A conn is one session.
type conn struct {
	*control
	library *goftp.ServerConn
	server  *server
	life    context.Context
	abort   context.CancelFunc // closes every socket

	greeting *exchange
	features map[string]string
	home     string
	globus   bool // the server is Globus's GridFTP
	// queuesCommands says that the server leaves commands unread until a
	// transfer is over. Others would act on them at once, and spoil it.
	queuesCommands bool
	// grace is how long to wait for a reply that should be on its way.
	grace     time.Duration
	algorithm model.Algorithm

	dialPeer      portDialer
	tls           *tls.Config
	passive       string // EPSV, or PASV where that is refused
	spare, active *channel
	preparedAt    time.Time
}

// watch ends the session if ctx is done before the returned function is called.
func (c *conn) watch(ctx context.Context) (unwatch func()) {
	if ctx.Err() != nil {
		c.abort()
		_ = c.Conn.Close()
	}
	stop := context.AfterFunc(ctx, c.abort)
	return func() {
		if !stop() && c.err == nil {
			c.err = context.Cause(ctx)
		}
	}
}

func (c *conn) supports(feature string) bool {
	_, listed := c.features[feature]
	return listed
}

// locate gives u's path on the server. As for curl, it starts at the login's directory, unless it begins with two slashes.
func (c *conn) locate(u *url.URL) (string, error) {
	if strings.ContainsAny(u.Path, lineBreaks) {
		return "", remote.Errorf(remote.Unusable, "FTP cannot name %q, which holds a line break", u.Path)
	}
	// Without GSI, Globus drops other bytes from a command, and so would act on another name.
	if c.globus && u.Scheme == "ftp" && strings.ContainsFunc(u.Path, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", remote.Errorf(remote.Unusable, "anonymous GridFTP cannot name %q, which is not ASCII: use gsiftp://", u.Path)
	}
	if strings.HasPrefix(u.Path, "//") {
		return path.Clean(u.Path), nil
	}
	return path.Join(c.home, u.Path), nil
}

var (
	absent = regexp.MustCompile(`(?i)no such file|not found|not exist`)
	denied = regexp.MustCompile(`(?i)denied|not permitted|not allowed`)
)

// refusal says what a reply that is not the one hoped for means.
func (c *conn) refusal(r reply) error {
	verdict := remote.Unusable
	switch {
	case c.err != nil:
		return c.err
	case absent.MatchString(r.text):
		verdict = remote.Missing
	case r.code == 550 && !denied.MatchString(r.text):
		return remote.Errorf(remote.Missing, "no such file or directory (%s)", r)
	case r.code == 530 || r.code == 532:
		verdict = remote.Unauthorized
	case r.code == 554:
		verdict = remote.OutOfRange
	case r.code < 500 || r.code == 552: // 552 is a full disk
		verdict = remote.Faulty
	}
	return remote.Errorf(verdict, "the server says %s", r)
}

// failure explains an error from the library.
func (c *conn) failure(ctx context.Context, err error) error {
	switch r := c.current.final; {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case c.err != nil || r.code >= 400:
		return c.refusal(r)
	}
	c.err = err
	return err
}

// Close implements remote.Conn.
func (c *conn) Close() error {
	if c.err == nil {
		c.serial = false // nothing is worth waiting for
		c.send("QUIT")
		c.flush()
	}
	c.abort()
	c.spare.close()
	c.active.close()
	_ = c.Conn.Close()
	return nil
}

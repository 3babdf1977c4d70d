// Package sftp reads and writes files over SSH.
package sftp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// OpenSSH starts to drop connections when this many have yet to log in.
const maxStartups = 10

type dialer struct {
	access   *remote.Access
	startups sync.Map // address → a semaphore of maxStartups
	// openBodies counts the files that are being read, which share allWindows.
	openBodies atomic.Int64
}

// New serves the scheme sftp.
func New(access *remote.Access) remote.Dialer { return &dialer{access: access} }

func (d *dialer) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	c := &conn{dialer: d}
	if err := remote.Login(ctx, u, func() error { return c.logIn(ctx, u) }); err != nil {
		return nil, err
	}
	defer c.watch(ctx)()
	var err error
	c.files, err = sftp.NewClient(c.ssh, sftp.MaxPacketUnchecked(c.chunk), sftp.UseConcurrentWrites(true))
	if err != nil {
		c.tcp.Close()
		if strings.Contains(err.Error(), "subsystem request failed") {
			return nil, remote.Errorf(remote.Unusable, "the server offers SSH, but not SFTP")
		}
		return nil, fmt.Errorf("start SFTP: %w", err)
	}
	return c, nil
}

// A conn is one SSH connection.
type conn struct {
	*dialer
	tcp    net.Conn
	ssh    *ssh.Client
	files  *sftp.Client
	lister *lister // made on first use
	// oneChannel says that the server refuses the second channel that a lister needs, as with MaxSessions 1.
	oneChannel bool
	last       handle // kept open for its next range
	chunk      int    // the most to read or write in one request
	// pending counts requests whose answers nobody waits for.
	pending sync.WaitGroup
}

// watch ends every wait once ctx is done, since the library's calls take no context.
func (c *conn) watch(ctx context.Context) (stop func() bool) {
	return context.AfterFunc(ctx, func() { remote.Abort(c.tcp) })
}

func (c *conn) Close() error {
	c.tcp.Close()
	c.files.Close()
	c.pending.Wait()
	return nil
}

// pathOf follows curl: a path is absolute, unless it begins with "/~/".
func pathOf(u *url.URL) (string, error) {
	if strings.ContainsRune(u.Path, 0) {
		return "", remote.Errorf(remote.Unusable, "a path may not hold a NUL character")
	}
	if u.Path == "/~" || strings.HasPrefix(u.Path, "/~/") {
		return "." + u.Path[2:], nil
	}
	return cmp.Or(u.Path, "/"), nil
}

func (c *conn) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	name, err := pathOf(u)
	if err != nil {
		return remote.Entry{}, err
	}
	defer c.watch(ctx)()
	info, err := c.files.Stat(name)
	if err != nil {
		return remote.Entry{}, classify(err)
	}
	return entryOf(path.Base(name), info), nil
}

func entryOf(name string, info fs.FileInfo) remote.Entry {
	return remote.Entry{Name: name, Dir: info.IsDir(), Size: model.Bytes(info.Size()), ModTime: info.ModTime().UTC()}
}

// classify makes a remote.Error of whatever the server itself has said.
func classify(err error) error {
	_, said := errors.AsType[*sftp.StatusError](err)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return remote.Errorf(remote.Missing, "no such file or directory")
	case errors.Is(err, fs.ErrPermission):
		return remote.Errorf(remote.Unusable, "permission denied")
	case said:
		return &remote.Error{Kind: remote.Faulty, Err: err}
	}
	return err
}

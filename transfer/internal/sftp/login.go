package sftp

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/crypto/ssh"

	"github.com/sluice/sluice/transfer/remote"
)

// logIn connects to u's server, through any jump hosts, and logs in to each.
func (c *conn) logIn(ctx context.Context, u *url.URL) error {
	h, err := c.resolve(u)
	if err != nil {
		return err
	}
	hops := []*host{h}
	for hops[0].jump != nil {
		hops = slices.Insert(hops, 0, hops[0].jump)
	}
	release, err := c.awaitTurn(ctx, hops[0].address)
	if err != nil {
		return err
	}
	defer release()
	via, err := c.access.Proxy(&url.URL{Scheme: u.Scheme, Host: hops[0].address})
	if err != nil {
		return err
	}
	if c.tcp, err = c.access.Tunnel(ctx, via, hops[0].address); err != nil {
		return withNotes(err, h.notes)
	}
	defer c.watch(ctx)()
	for _, hop := range hops {
		if c.ssh, err = c.logInTo(ctx, hop); err != nil {
			c.tcp.Close()
			if hop != h {
				err = fmt.Errorf("at the jump host %s: %w", hop.address, err)
			}
			return err
		}
	}
	c.chunk = minChunk
	if c.isOpenSSH() {
		c.chunk = maxChunk
	}
	return nil
}

// awaitTurn keeps the logins to one address within maxStartups.
func (d *dialer) awaitTurn(ctx context.Context, address string) (release func(), err error) {
	stored, _ := d.startups.LoadOrStore(address, make(chan struct{}, maxStartups))
	startups := stored.(chan struct{})
	select {
	case startups <- struct{}{}:
		return func() { <-startups }, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// logInTo logs in to the next host: through the last one, or else at the other end of the TCP connection.
func (c *conn) logInTo(ctx context.Context, h *host) (_ *ssh.Client, err error) {
	stream := c.tcp
	if c.ssh != nil {
		if stream, err = c.ssh.DialContext(ctx, "tcp", h.address); err != nil {
			return nil, fmt.Errorf("reach %s from the jump host: %w", h.address, err)
		}
	}
	keys := &keyring{host: h, notes: slices.Clone(h.notes)}
	defer keys.close()
	config := &ssh.ClientConfig{User: h.user, Auth: keys.methods(ctx)}
	if err := checkHostKey(config, h); err != nil {
		return nil, err
	}
	session, channels, requests, err := ssh.NewClientConn(stream, h.address, config)
	if err == nil {
		return ssh.NewClient(session, channels, requests), nil
	}
	if refusal, ok := errors.AsType[*remote.Error](err); ok {
		return nil, refusal
	}
	// The library has no type for these.
	if strings.Contains(err.Error(), "unable to authenticate") || strings.Contains(err.Error(), "authentication failures") {
		err = remote.Errorf(remote.Unauthorized,
			"the server refused the login of %q: add a key that it accepts with ssh-add, or give a password %s",
			h.user, remote.WhereLoginsGo)
	}
	return nil, withNotes(err, keys.notes)
}

func withNotes(err error, notes []string) error {
	if len(notes) == 0 {
		return err
	}
	return fmt.Errorf("%w; %s", err, strings.Join(notes, "; "))
}

func (c *conn) isOpenSSH() bool { return strings.Contains(string(c.ssh.ServerVersion()), "OpenSSH") }

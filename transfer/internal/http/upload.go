package http

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

func (c *conn) Put(ctx context.Context, u *url.URL, content *io.SectionReader, options remote.WriteOptions) error {
	header := http.Header{"Content-Type": {"application/octet-stream"}}
	if !options.Replace {
		header.Set("If-None-Match", "*")
	}
	if !options.ModTime.IsZero() {
		// WebDAV has no standard way to set a time. Nextcloud, ownCloud and rclone read this header.
		header.Set("X-Oc-Mtime", strconv.FormatInt(options.ModTime.Unix(), 10))
	}
	return c.command(ctx, request{method: http.MethodPut, url: u, header: header, content: content})
}

// command makes a request whose status is all that it returns.
func (c *conn) command(ctx context.Context, r request) error {
	response, err := c.do(ctx, r)
	if err != nil {
		return err
	}
	c.server(r.url).software.Store(new(response.Header.Get("Server")))
	return response.Body.Close()
}

func (c davConn) Put(ctx context.Context, u *url.URL, content *io.SectionReader, options remote.WriteOptions) error {
	err := c.conn.Put(ctx, u, content, options)
	if lacksParent(err) && c.makeDirectory(ctx, inDirectory(u, "")) == nil {
		return c.conn.Put(ctx, u, content, options)
	}
	return err
}

// lacksParent allows for the statuses that servers send in place of the standard 409.
func lacksParent(err error) bool {
	switch status, _ := errors.AsType[statusError](err); status {
	case http.StatusConflict, http.StatusNotFound, http.StatusForbidden, http.StatusInternalServerError:
		return true
	}
	return false
}

func (c davConn) makeDirectory(ctx context.Context, dir *url.URL) error {
	mkcol := request{method: "MKCOL", url: dir}
	err := c.command(ctx, mkcol)
	if lacksParent(err) && dir.Path != "/" && c.makeDirectory(ctx, dir.ResolveReference(&url.URL{Path: ".."})) == nil {
		err = c.command(ctx, mkcol)
	}
	if remote.IsError(err) {
		// Another stream may have made it.
		if entry, statErr := c.Stat(ctx, dir); statErr == nil && entry.Dir {
			return nil
		}
	}
	return err
}

func (c davConn) Rename(ctx context.Context, from, to *url.URL, options remote.WriteOptions) error {
	destination := withoutSecrets(onWire(to))
	if software := c.server(to).software.Load(); software != nil && usesRawNames(*software) {
		if strings.ContainsAny(to.Path, "?\r\n") {
			return remote.Errorf(remote.Unusable, "XRootD cannot give a file the name %q", baseName(to))
		}
		// The empty query keeps it from trimming the end of a name that is not ASCII.
		destination = onWire(to).Scheme + "://" + to.Host + to.Path + "?"
	}
	header := http.Header{"Destination": {destination}, "Overwrite": {"F"}}
	if options.Replace {
		header.Set("Overwrite", "T")
	}
	return c.command(ctx, request{method: "MOVE", url: from, header: header})
}

func (c davConn) Remove(ctx context.Context, u *url.URL) error {
	return c.command(ctx, request{method: http.MethodDelete, url: u})
}

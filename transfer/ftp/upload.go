package ftp

import (
	"context"
	"io"
	"net/url"
	"path"

	"github.com/sluice/sluice/transfer/remote"
)

// Put implements remote.Uploader.
func (c *conn) Put(ctx context.Context, u *url.URL, content *io.SectionReader, _ bool) error {
	name, err := c.locate(u)
	if err != nil {
		return err
	}
	defer c.watch(ctx)()
	err = c.store(ctx, name, content)
	// Servers give no sure sign that it was the directory that was missing.
	if err != nil && c.err == nil && !remote.Is(err, remote.Busy) && c.current.opening.code == 0 {
		c.makeDirectories(path.Dir(name))
		err = c.store(ctx, name, content)
	}
	if remote.Is(err, remote.Missing) {
		return remote.Refusef(remote.Unusable, "the file may not be written: %s", c.current.final)
	}
	return err
}

func (c *conn) store(ctx context.Context, name string, content *io.SectionReader) error {
	if err := c.ensurePort(); err != nil {
		return err
	}
	var port *exchange
	c.onTransfer = func() *exchange {
		x := c.send("STOR " + name)
		if c.queuesCommands {
			port = c.askForPort()
		}
		return x
	}
	err := c.failure(ctx, c.library.Stor(name, io.NewSectionReader(content, 0, content.Size())))
	c.onTransfer = nil
	c.active.close()
	if port != nil {
		c.prepare(port)
	}
	return err
}

// makeDirectories leaves its replies unread, since most say that a directory exists already.
func (c *conn) makeDirectories(dir string) {
	if dir != c.home && dir != "/" {
		c.makeDirectories(path.Dir(dir))
		c.send("MKD " + dir)
	}
}

// Rename implements remote.Renamer. FTP cannot refuse to replace a file.
func (c *conn) Rename(ctx context.Context, from, to *url.URL, _ bool) error {
	oldName, err := c.locate(from)
	if err != nil {
		return err
	}
	newName, err := c.locate(to)
	if err != nil {
		return err
	}
	defer c.watch(ctx)()
	c.foresee("RNFR " + oldName)
	c.foresee("RNTO " + newName)
	defer delete(c.foreseen, "RNTO "+newName)
	return c.failure(ctx, c.library.Rename(oldName, newName))
}

// Remove implements remote.Renamer.
func (c *conn) Remove(ctx context.Context, u *url.URL) error {
	name, err := c.locate(u)
	if err != nil {
		return err
	}
	defer c.watch(ctx)()
	return c.failure(ctx, c.library.Delete(name))
}

package ftp

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"path"

	"github.com/sluice/sluice/transfer/remote"
)

// Put implements remote.Uploader.
func (c *conn) Put(ctx context.Context, u *url.URL, content *io.SectionReader, _ remote.WriteOptions) error {
	name, err := c.locate(u)
	if err != nil {
		return err
	}
	defer c.watch(ctx)()
	err = c.store(ctx, "STOR "+name, content)
	// Servers give no sure sign that it was the directory that was missing.
	if err != nil && c.err == nil && !remote.Is(err, remote.Busy) && c.current.opening.code == 0 {
		c.makeDirectories(path.Dir(name))
		err = c.store(ctx, "STOR "+name, content)
	}
	if remote.Is(err, remote.Missing) {
		return remote.Errorf(remote.Unusable, "the file may not be written: %s", c.current.final)
	}
	return err
}

// Splits implements remote.Splitter. Plain FTP has no safe way for two sessions to write one file.
func (c *conn) Splits() bool { return c.globus && c.supports("ESTO") && c.algorithm != "" }

// Begin implements remote.Splitter.
func (c *conn) Begin(ctx context.Context, u *url.URL, options remote.WriteOptions) (string, error) {
	return "", c.Put(ctx, u, io.NewSectionReader(nil, 0, 0), options)
}

// PutPart implements remote.Splitter.
func (c *conn) PutPart(ctx context.Context, u *url.URL, part remote.Part) (string, error) {
	name, err := c.locate(u)
	if err != nil {
		return "", err
	}
	defer c.watch(ctx)()
	return "", c.store(ctx, fmt.Sprintf("ESTO A %d %s", part.Offset, name), part.Content)
}

func (c *conn) store(ctx context.Context, command string, content *io.SectionReader) error {
	if err := c.ensurePort(); err != nil {
		return err
	}
	var port *exchange
	c.onTransfer = func() *exchange {
		x := c.send(command)
		if c.queuesCommands {
			port = c.askForPort()
		}
		return x
	}
	err := c.failure(ctx, c.library.Stor("", io.NewSectionReader(content, 0, content.Size())))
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

// Rename implements remote.Renamer. FTP cannot refuse to replace a file, so it looks first.
func (c *conn) Rename(ctx context.Context, from, to *url.URL, options remote.WriteOptions) error {
	oldName, err := c.locate(from)
	if err != nil {
		return err
	}
	newName, err := c.locate(to)
	if err != nil {
		return err
	}
	defer c.watch(ctx)()
	if !options.Replace && c.ask("SIZE "+newName).ok() {
		return remote.Errorf(remote.Exists, "the file is there already")
	}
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

package sftp

import (
	"context"
	"errors"
	"io/fs"
	"net/url"
	"path"
	"sync"

	"golang.org/x/crypto/ssh"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// linksAtOnce is how many links are followed together.
const linksAtOnce = 64

// List implements remote.Conn.
func (c *conn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	name, err := pathOf(dir)
	if err != nil {
		return err
	}
	defer c.watch(ctx)()
	var links []string
	err = c.readDir(name, func(entry remote.Entry, kind fs.FileMode) error {
		switch {
		case !remote.IsName(entry.Name):
		case kind.IsRegular() || kind.IsDir():
			return each(entry)
		case kind == fs.ModeSymlink:
			links = append(links, entry.Name)
		}
		if len(links) < linksAtOnce {
			return nil
		}
		err := c.followLinks(name, links, each)
		links = nil
		return err
	})
	if err != nil {
		return err
	}
	return c.followLinks(name, links, each)
}

func (c *conn) readDir(dir string, each func(remote.Entry, fs.FileMode) error) (err error) {
	if c.lister == nil && !c.oneChannel {
		c.lister, err = newLister(c.ssh)
		_, c.oneChannel = errors.AsType[*ssh.OpenChannelError](err)
	}
	if c.oneChannel {
		return c.readDirSlowly(dir, each)
	}
	if err != nil {
		return err
	}
	if err = c.lister.list(dir, each); err != nil {
		c.lister.channel.Close() // Answers may still be on their way.
		c.lister = nil
	}
	return err
}

// readDirSlowly lists on the channel that files use.
func (c *conn) readDirSlowly(dir string, each func(remote.Entry, fs.FileMode) error) error {
	children, err := c.files.ReadDir(dir)
	if err != nil {
		return classify(err)
	}
	for _, child := range children {
		if err := each(entryOf(child.Name(), child), child.Mode().Type()); err != nil {
			return err
		}
	}
	return nil
}

// followLinks lists links as what they point to.
func (c *conn) followLinks(dir string, links []string, each func(remote.Entry) error) error {
	targets := make([]fs.FileInfo, len(links))
	errs := make([]error, len(links))
	var asking sync.WaitGroup
	for i, link := range links {
		asking.Go(func() { targets[i], errs[i] = c.files.Stat(path.Join(dir, link)) })
	}
	asking.Wait()
	for i, target := range targets {
		err := classify(errs[i])
		switch {
		case remote.IsError(err):
			// Fetching it will fail, and say why.
			err = each(remote.Entry{Name: links[i], Size: model.UnknownSize})
		case err == nil && (target.IsDir() || target.Mode().IsRegular()):
			err = each(entryOf(links[i], target))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

package sftp

import (
	"context"
	"io/fs"
	"net/url"
	"path"
	"sync"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// linksAtOnce is how many links are followed together.
const linksAtOnce = 64

func (c *conn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	name, err := pathOf(dir)
	if err != nil {
		return err
	}
	defer c.watch(ctx)()
	if c.lister == nil {
		if c.lister, err = newLister(c.ssh); err != nil {
			return err
		}
	}
	var links []string
	err = c.lister.list(name, func(entry remote.Entry, kind fs.FileMode) error {
		switch {
		case !remote.IsName(entry.Name):
		case kind.IsRegular() || kind.IsDir():
			return each(entry)
		case kind == fs.ModeSymlink:
			if links = append(links, entry.Name); len(links) == linksAtOnce {
				defer func() { links = nil }()
				return c.follow(name, links, each)
			}
		}
		return nil
	})
	if err != nil {
		c.lister.channel.Close() // answers may still be on their way
		c.lister = nil
		return err
	}
	return c.follow(name, links, each)
}

// follow lists links as what they point to.
func (c *conn) follow(dir string, links []string, each func(remote.Entry) error) error {
	targets, errs := make([]fs.FileInfo, len(links)), make([]error, len(links))
	var asking sync.WaitGroup
	for i, link := range links {
		asking.Go(func() { targets[i], errs[i] = c.files.Stat(path.Join(dir, link)) })
	}
	asking.Wait()
	for i, target := range targets {
		var err error
		switch err = classify(errs[i]); {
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

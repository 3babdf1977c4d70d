package main

import (
	"fmt"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

// sendLists sends the daemon the lists that are on this machine, and puts their new names in their places.
func (c *clientCommand) sendLists(daemon *client.Client, l *model.Listing) (err error) {
	for i, list := range l.Lists {
		if l.Lists[i], err = c.sendList(daemon, list); err != nil {
			return err
		}
	}
	l.Checksums, err = c.sendList(daemon, l.Checksums)
	return err
}

// sendList returns what the daemon should call a list. It leaves the daemon to read a URL, a path that this
// machine does not have, and any file of the site's own admin, so that a refresh reads the file again.
func (c *clientCommand) sendList(daemon *client.Client, list string) (string, error) {
	path, name := "-", "standard input"
	if list != "-" {
		located, _ := catalog.Locate(list, "") // What is no URL or absolute path is left for the daemon to explain.
		local, info := localList(string(located))
		if info == nil || info.IsDir() || c.isSiteOwner && info.Mode().IsRegular() {
			return list, nil
		}
		path, name = local, local
	}
	in, err := openOrStdin(path, c.InOrStdin())
	if err != nil {
		return "", model.Mark(model.ErrInvalid, err)
	}
	defer in.Close()
	sent, err := daemon.SendList(c.Context(), name, in)
	if err != nil {
		return "", fmt.Errorf("send %s: %w", name, err)
	}
	return sent, nil
}

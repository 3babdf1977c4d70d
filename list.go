package sluice

import (
	"context"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/internal/executor/upload"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
	"github.com/sluice/sluice/transfer/remote"
)

// An Entry is a file or a directory at a source.
type Entry struct {
	URL model.URL `json:"url"`
	// Path is relative to the source.
	Path string `json:"path"`
	Dir  bool   `json:"dir"`
	// Size is model.UnknownSize if the server does not tell it.
	Size     model.Bytes `json:"size"`
	Modified time.Time   `json:"modified,omitzero"`
}

// List calls each for the children of a directory. If recursive is set, or if the source
// is a file or a glob, it calls each for the files that a run would take. It needs no site.
func List(ctx context.Context, options Options, source string, recursive bool, each func(Entry) error) error {
	here, err := filepath.Abs("")
	if err != nil {
		return err
	}
	location, err := catalog.Locate(source, here)
	if err != nil {
		return err
	}
	client, closeClient := standaloneClient(options, string(location))
	defer closeClient()
	report := func(u model.URL, path string, e remote.Entry) error {
		if e.Dir {
			e.Size = model.UnknownSize
		}
		return each(Entry{URL: u, Path: path, Dir: e.Dir, Size: e.Size, Modified: e.ModTime})
	}
	if !recursive && !strings.ContainsAny(string(location), "*[{") {
		// A failure here is met again below, where it is explained.
		if entry, err := client.Stat(ctx, location); err == nil && entry.Dir {
			return listChildren(ctx, client, strings.TrimSuffix(string(location), "/")+"/", report)
		}
	}
	return catalog.Walk(ctx, client, []model.URL{location}, report)
}

func listChildren(ctx context.Context, client *transfer.Client, dir string, report func(model.URL, string, remote.Entry) error) error {
	// A listing that is tried again repeats its entries.
	seen := map[string]bool{}
	return client.List(ctx, model.URL(dir), func(entry remote.Entry) error {
		if seen[entry.Name] {
			return nil
		}
		seen[entry.Name] = true
		location := entry.URL
		if location == "" {
			var err error
			if location, err = upload.Locate(dir, entry.Name); err != nil {
				return err
			}
		}
		return report(location, entry.Name, entry)
	})
}

// standaloneClient reaches servers with no site, and trusts the named ones with the user's tokens.
func standaloneClient(options Options, named ...string) (client *transfer.Client, closeClient func()) {
	s := newSite(options)
	s.dialer.trust(named)
	pool := transfer.NewPool(transfer.Config{Dialer: s.options.Server.Dialer, MaxStreams: options.MaxStreams, Stall: options.Stall})
	return pool.Client(""), pool.Close
}

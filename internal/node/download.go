package node

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
	"github.com/sluice/sluice/web/client"
)

// siteScheme and siteHost begin the URLs of the files that a node downloads from its site.
const siteScheme, siteHost = "sluice", "site"

// filesToFetch returns files as the node's engine is to know them.
//
// If it is the site that fetches, each gets a URL for siteDialer. That keeps the
// source's path, by which the engine lays a task's files out beside each other.
func (n *node) filesToFetch(files []model.File) []model.File {
	if n.fetchesItself() {
		return files
	}
	files = slices.Clone(files)
	for i, f := range files {
		source, _, _ := strings.Cut(string(f.URLs[0]), "?")
		staged := url.URL{Scheme: siteScheme, Host: siteHost, Path: "/" + source, RawQuery: fmt.Sprint(f.ID)}
		files[i].URLs = []model.URL{model.URL(staged.String())}
		// The site has checked it, and TLS protects it on the way.
		files[i].Digest = ""
	}
	return files
}

// A siteDialer is the protocol by which a node downloads the site's staged copies. It is its own remote.Conn.
type siteDialer struct{ site siteLink }

func (d siteDialer) Dial(context.Context, *url.URL) (remote.Conn, error) { return d, nil }

func (siteDialer) Close() error { return nil }

func (siteDialer) List(context.Context, *url.URL, func(remote.Entry) error) error {
	return remote.Errorf(remote.Unusable, "a site's staged files cannot be listed")
}

func (d siteDialer) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	body, err := d.Open(ctx, remote.Request{URL: u, Length: 1})
	if err != nil {
		return remote.Entry{}, err
	}
	return remote.Entry{Size: body.Size}, body.Close()
}

func (d siteDialer) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	id, _ := strconv.ParseInt(r.URL.RawQuery, 10, 64) // filesToFetch has written it.
	part, err := d.site.client.StagedFile(ctx, d.site.job, model.FileID(id), r.Offset, r.Length)
	switch {
	case err == nil:
		return &remote.Body{ReadCloser: part.Body, Offset: part.Offset, Size: part.Size, Version: part.Version, Ranges: true}, nil
	case errors.Is(err, client.ErrUnreachable) || ctx.Err() != nil:
		return nil, err
	case errors.Is(err, client.ErrPastEnd):
		return nil, &remote.Error{Kind: remote.OutOfRange, Err: err}
	default:
		return nil, &remote.Error{Kind: remote.Faulty, Err: err}
	}
}

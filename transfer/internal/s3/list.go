package s3

import (
	"context"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// The first page is short, so that fetching starts while the rest is listed.
const firstPage, fullPage = 200, 1000

func (c *conn) StatObject(ctx context.Context, u *url.URL) (entry remote.Entry, err error) {
	err = c.call(func() error {
		object, err := c.client.StatObject(ctx, c.bucket, key(u), minio.StatObjectOptions{})
		entry = fileEntry(baseName(u), object)
		return err
	})
	return entry, err
}

func baseName(u *url.URL) string {
	path := strings.TrimSuffix(key(u), "/")
	return path[strings.LastIndexByte(path, '/')+1:]
}

func (c *conn) Stat(ctx context.Context, u *url.URL) (entry remote.Entry, err error) {
	if key(u) != "" && !strings.HasSuffix(u.Path, "/") {
		entry, err = c.StatObject(ctx, u)
		if !remote.Is(err, remote.Missing) && !remote.Is(err, remote.Unauthorized) && !remote.Is(err, remote.Unusable) {
			return entry, err
		}
	}
	// An answer to HEAD has no body to say why access is denied, and one to a listing has.
	listErr := c.list(ctx, u, 1, func(minio.ObjectInfo, string) bool { return false })
	if remote.Is(err, remote.Missing) && remote.Is(listErr, remote.Unauthorized) || err != nil && remote.Is(listErr, remote.Missing) {
		return remote.Entry{}, err
	}
	return remote.Entry{Name: baseName(u), Dir: true, Size: model.UnknownSize}, listErr
}

func (c *conn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	var stopped error
	err := c.list(ctx, dir, firstPage, func(object minio.ObjectInfo, rest string) bool {
		switch name, isDir := strings.CutSuffix(rest, "/"); {
		case rest == "": // the marker by which some tools keep an empty directory
		case !remote.IsName(name):
			stopped = remote.Errorf(remote.Unusable, "the key %q is no path: name such objects with --list", object.Key)
		case isDir:
			stopped = each(remote.Entry{Name: name, Dir: true, Size: model.UnknownSize})
		default:
			stopped = each(fileEntry(name, object))
		}
		return stopped == nil
	})
	if stopped != nil {
		return stopped
	}
	return err
}

// list yields each object with the rest of its key after dir's. A prefix that nothing has is Missing.
func (c *conn) list(ctx context.Context, dir *url.URL, page int, yield func(object minio.ObjectInfo, rest string) bool) error {
	prefix := key(dir)
	if prefix != "" && !strings.HasSuffix(prefix, "/") {
		prefix += "/"
	}
	c.listing = ctx
	defer func() { c.listing = nil }()
	var result minio.ListBucketV2Result
	for found := prefix == ""; ; page = fullPage {
		next := result.NextContinuationToken
		if err := c.call(func() (err error) {
			result, err = c.client.ListObjectsV2(c.bucket, prefix, "", next, "/", page)
			return err
		}); err != nil {
			return err
		}
		for _, directory := range result.CommonPrefixes {
			result.Contents = append(result.Contents, minio.ObjectInfo{Key: directory.Prefix})
		}
		for _, object := range result.Contents {
			if found = true; !yield(object, strings.TrimPrefix(object.Key, prefix)) {
				return nil
			}
		}
		switch {
		case result.IsTruncated:
		case found:
			return nil
		default:
			return remote.Errorf(remote.Missing, "no such key or prefix")
		}
	}
}

func fileEntry(name string, object minio.ObjectInfo) remote.Entry {
	// A listing has milliseconds and HEAD has none.
	return remote.Entry{Name: name, Size: model.Bytes(object.Size), ModTime: object.LastModified.Truncate(time.Second), Tag: strings.Trim(object.ETag, `"`)}
}

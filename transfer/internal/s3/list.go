package s3

import (
	"context"
	"errors"
	"net/url"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// The first page is short, so that fetching starts while the rest is listed.
const firstPage, fullPage = 200, 1000

// errEnough stops a listing that has shown what it was for.
var errEnough = errors.New("the listing was stopped")

// StatObject implements remote.ObjectStore.
func (c *conn) StatObject(ctx context.Context, u *url.URL) (remote.Entry, error) {
	if c.isKnownFree(ctx, key(u)) {
		return remote.Entry{}, remote.Errorf(remote.Missing, "no such key")
	}
	return c.statKey(ctx, u)
}

func (c *conn) statKey(ctx context.Context, u *url.URL) (remote.Entry, error) {
	object, err := c.head(ctx, u, 0)
	if err == nil {
		c.bucket.noteClass(c.response.Header.Get("X-Amz-Storage-Class"))
	}
	return fileEntry(baseName(u), object), err
}

func baseName(u *url.URL) string {
	path := strings.TrimSuffix(key(u), "/")
	return path[strings.LastIndexByte(path, '/')+1:]
}

// Stat implements remote.Conn.
func (c *conn) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	var objectErr error
	if key(u) != "" && !strings.HasSuffix(u.Path, "/") {
		entry, err := c.statKey(ctx, u)
		if !remote.Is(err, remote.Missing) && !remote.Is(err, remote.Unauthorized) && !remote.Is(err, remote.Unusable) {
			return entry, err
		}
		objectErr = err
	}
	// It may be a prefix. Besides, only the answer to a listing has a body to say why access is denied.
	listErr := c.list(ctx, u, 1, func(minio.ObjectInfo, string) error { return errEnough })
	switch {
	case listErr == nil || errors.Is(listErr, errEnough):
		return remote.Entry{Name: baseName(u), Dir: true, Size: model.UnknownSize}, nil
	case remote.Is(objectErr, remote.Missing) && remote.Is(listErr, remote.Unauthorized),
		objectErr != nil && remote.Is(listErr, remote.Missing):
		return remote.Entry{}, objectErr
	}
	return remote.Entry{}, listErr
}

// List implements remote.Conn.
func (c *conn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	return c.list(ctx, dir, firstPage, func(object minio.ObjectInfo, rest string) error {
		switch name, isDir := strings.CutSuffix(rest, "/"); {
		case rest == "":
			return nil // Some tools keep an empty directory as such an object.
		case !remote.IsName(name):
			return remote.Errorf(remote.Unusable, "the key %q is no path: name such objects in `lists`", object.Key)
		case isDir:
			return each(remote.Entry{Name: name, Dir: true, Size: model.UnknownSize})
		default:
			return each(fileEntry(name, object))
		}
	})
}

// list calls each for the objects and prefixes in dir, with the rest of the key after dir's.
// A prefix that nothing has is Missing.
func (c *conn) list(ctx context.Context, dir *url.URL, pageSize int, each func(minio.ObjectInfo, string) error) error {
	prefix := key(dir)
	if prefix != "" && !strings.HasSuffix(prefix, "/") {
		prefix += "/"
	}
	found := prefix == ""
	for token := ""; ; pageSize = fullPage {
		page, err := c.listPage(ctx, prefix, token, pageSize)
		if err != nil {
			return err
		}
		for _, object := range page.Contents {
			found = true
			c.bucket.noteClass(object.StorageClass)
			if err := each(object, strings.TrimPrefix(object.Key, prefix)); err != nil {
				return err
			}
		}
		if !page.IsTruncated {
			break
		}
		token = page.NextContinuationToken
	}
	if !found {
		return remote.Errorf(remote.Missing, "no such key or prefix")
	}
	return nil
}

// listPage returns the prefixes among the Contents.
func (c *conn) listPage(ctx context.Context, prefix, token string, size int) (page minio.ListBucketV2Result, err error) {
	err = c.try(ctx, extraSignature, func(remote.Extra) (err error) {
		page, err = c.client.ListObjectsV2(c.bucket.name, prefix, "", token, "/", size)
		return err
	})
	for _, directory := range page.CommonPrefixes {
		page.Contents = append(page.Contents, minio.ObjectInfo{Key: directory.Prefix})
	}
	return page, err
}

func fileEntry(name string, object minio.ObjectInfo) remote.Entry {
	return remote.Entry{
		Name:    name,
		Size:    model.Bytes(object.Size),
		ModTime: object.LastModified.Truncate(time.Second), // A listing has milliseconds, and HEAD has none.
		Tag:     strings.Trim(object.ETag, `"`),
	}
}

package s3

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/model"
	web "github.com/sluice/sluice/transfer/internal/http"
	"github.com/sluice/sluice/transfer/remote"
)

// Open implements remote.Conn.
func (c *conn) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	c.Expect(r)
	// S3 sends an object's checksum with the whole of it, and never with a range.
	isFirstOfMany := r.Offset == 0 && r.Length > 0 && r.Length < r.SizeHint
	if isFirstOfMany {
		return c.getAfterHead(ctx, r)
	}
	body, err := c.get(ctx, r)
	if err != nil || body.Digest != "" || r.Offset > 0 {
		return body, err
	}
	if _, parts := partsTag(c.response.Header); parts > 0 {
		body.Close()
		return c.getAfterHead(ctx, r)
	}
	if r.Length == 0 {
		return body, nil
	}
	// The size was not known, so a range was asked for. For a small object, asking
	// again costs as much as the object did, so it must be likely to help.
	isSmall := body.Size <= r.Length
	if isSmall && c.bucket.lacksChecksums.Load() {
		return body, nil
	}
	body.Close()
	body, err = c.getAfterHead(ctx, r)
	if err == nil && isSmall {
		c.bucket.lacksChecksums.Store(body.Digest == "")
	}
	return body, err
}

// getAfterHead gets a range, with the checksum of the object that it is from.
func (c *conn) getAfterHead(ctx context.Context, r remote.Request) (*remote.Body, error) {
	var version string
	var digest model.Digest
	object, err := c.head(ctx, r.URL, extraChecksum)
	if err == nil {
		header := c.response.Header
		version = header.Get("Etag")
		if digest = web.DigestOf(header, true); digest == "" {
			digest, err = c.partsDigest(ctx, r.URL, header, object.Size)
		}
	}
	if err != nil && !remote.IsError(err) || remote.Is(err, remote.Busy) || remote.Is(err, remote.Faulty) {
		return nil, err
	}
	body, err := c.get(ctx, r)
	if err == nil && body.Version == version {
		body.Digest = cmp.Or(digest, body.Digest)
	}
	return body, err
}

func (c *conn) get(ctx context.Context, r remote.Request) (*remote.Body, error) {
	header := http.Header{}
	web.SetRange(header, r)
	wanted := extraSignature
	if r.Offset == 0 {
		wanted |= extraChecksum
	}
	err := c.try(ctx, wanted, func(extras remote.Extra) error {
		options := minio.GetObjectOptions{Checksum: extras&extraChecksum != 0}
		for name := range header {
			options.Set(name, header.Get(name))
		}
		_, _, _, err := c.client.GetObject(ctx, c.bucket.name, key(r.URL), options)
		return err
	})
	if remote.Is(err, remote.OutOfRange) && r.Offset == 0 && r.Length > 0 {
		return c.get(ctx, remote.Request{URL: r.URL}) // An empty object has no first byte.
	}
	if err != nil {
		return nil, err
	}
	body, err := web.NewBody(r, c.response)
	if err == nil && body.Digest == "" {
		body.Digest = web.ETagDigest(c.response.Header)
	}
	return body, err
}

func (c *conn) head(ctx context.Context, u *url.URL, wanted remote.Extra) (object minio.ObjectInfo, err error) {
	err = c.try(ctx, wanted|extraSignature, func(extras remote.Extra) (err error) {
		options := minio.StatObjectOptions{Checksum: extras&extraChecksum != 0}
		object, err = c.client.StatObject(ctx, c.bucket.name, key(u), options)
		return err
	})
	if cause, ok := errors.AsType[*storeError](err); !ok || cause.status != http.StatusBadRequest {
		return object, err
	}
	// Only the answer to a GET has a body to say why, such as that the keys have expired.
	body, reason := c.get(ctx, remote.Request{URL: u, Length: 1})
	if reason == nil {
		body.Close()
	}
	return object, cmp.Or(reason, err)
}

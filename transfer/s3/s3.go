// Package s3 reads and writes objects, as s3://bucket/key, on Amazon S3 and its like.
package s3

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	"github.com/sluice/sluice/model"
	web "github.com/sluice/sluice/transfer/http"
	"github.com/sluice/sluice/transfer/remote"
)

type dialer struct {
	access  *remote.Access
	ambient *keys
	regions sync.Map // bucket → the region that its server has named
}

// New serves the scheme s3.
func New(access *remote.Access) remote.Dialer { return &dialer{access: access, ambient: new(keys)} }

func (d *dialer) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	if err := s3utils.CheckValidBucketName(u.Host); err != nil {
		return nil, remote.Refusef(remote.Unusable, "%q is not a bucket's name: write s3://bucket/key, and name any other server in AWS_ENDPOINT_URL", u.Host)
	}
	s, err := d.settings(u)
	if err != nil {
		return nil, err
	}
	c := &conn{dialer: d, settings: s, bucket: u.Host}
	c.Transport = web.NewTransport(d.access, func(*url.URL) (remote.Credential, error) { return s.credential, nil })
	if !s3utils.IsVirtualHostSupported(*s.endpoint, c.bucket) {
		return c, c.Connect(ctx, s.endpoint)
	}
	// The host to connect to depends on the bucket's region, which any answer gives away.
	err = c.call(func() error { _, err := c.client.BucketExists(ctx, c.bucket); return err })
	if err != nil && c.answer == nil {
		return nil, err
	}
	return c, nil
}

type conn struct {
	*dialer
	*web.Transport
	settings
	bucket string
	client *minio.Core
	// The library hides these, of the last request, behind its own types.
	answer  *http.Response
	failure error
}

func (c *conn) RoundTrip(request *http.Request) (*http.Response, error) {
	c.answer, c.failure = c.Transport.RoundTrip(request)
	return c.answer, c.failure
}

// call makes a request in the bucket's region, and classes its error.
func (c *conn) call(request func() error) error {
	for moved := false; ; moved = true {
		c.answer, c.failure = nil, nil
		if err := c.enterRegion(); err != nil {
			return err
		}
		err := request()
		if err == nil {
			return nil
		}
		if region := minio.ToErrorResponse(err).Region; region != "" && region != c.region && !moved {
			c.regions.Store(c.bucket, region)
			continue
		}
		return c.classify(err)
	}
}

func (c *conn) enterRegion() (err error) {
	if region, known := c.regions.Load(c.bucket); known && region != c.region {
		c.region, c.client = region.(string), nil
	}
	if c.client == nil {
		c.client, err = minio.NewCore(c.endpoint.Host, &minio.Options{
			Creds: c.keys, Secure: c.endpoint.Scheme == "https", Region: c.region, Transport: c,
			MaxRetries: 1, // one try: the engine does the rest
		})
	}
	if err != nil {
		return remote.Refusef(remote.Unusable, "use the S3 endpoint %s: %w", c.endpoint.Host, err)
	}
	return nil
}

func (c *conn) classify(err error) error {
	said := minio.ToErrorResponse(err)
	switch {
	case c.failure != nil:
		return c.failure
	case remote.IsRefusal(err):
		return err
	case c.answer == nil && said.Code != "":
		return &remote.Refusal{Verdict: remote.Unusable, Err: err}
	case c.answer == nil || said.Code == "":
		return err
	}
	refusal := web.Refusal(c.answer)
	if refusal == nil {
		refusal = &remote.Refusal{Verdict: remote.Faulty}
	}
	advice := ""
	switch said.Code {
	case "ExpiredToken", "TokenRefreshRequired":
		refusal.Verdict, advice = remote.Expired, "; renew the credentials"
		c.keys.Expire()
	case minio.InvalidAccessKeyID, minio.SignatureDoesNotMatch, "InvalidToken":
		refusal.Verdict, advice = remote.Unauthorized, "; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile"
	case minio.AccessDenied:
		refusal.Verdict, advice = remote.Unauthorized, "; a private bucket needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
	case minio.NoSuchBucket:
		advice = "; the endpoint is " + c.endpoint.Host
	case "RequestTimeout", "BadDigest", "ConditionalRequestConflict":
		refusal.Verdict = remote.Faulty
	case "InvalidObjectState":
		refusal.Verdict, advice = remote.Unusable, "; restore it from the archive first"
	}
	refusal.Err = fmt.Errorf("%s: %s%s", said.Code, strings.TrimSuffix(said.Message, "."), advice)
	return refusal
}

func key(u *url.URL) string { return strings.TrimPrefix(u.Path, "/") }

func (c *conn) Open(ctx context.Context, r remote.Request) (*remote.Body, error) {
	header, options := http.Header{}, minio.GetObjectOptions{}
	web.SetRange(header, r)
	for name := range header {
		options.Set(name, header.Get(name))
	}
	err := c.call(func() error { _, _, _, err := c.client.GetObject(ctx, c.bucket, key(r.URL), options); return err })
	if remote.Is(err, remote.OutOfRange) && r.Offset == 0 && r.Length > 0 {
		return c.Open(ctx, remote.Request{URL: r.URL}) // an empty object has no first byte
	}
	if err != nil {
		return nil, err
	}
	return web.NewBody(r, c.answer)
}

func (c *conn) Stat(ctx context.Context, u *url.URL) (remote.Entry, error) {
	path := strings.TrimSuffix(key(u), "/")
	name := path[strings.LastIndexByte(path, '/')+1:]
	var object minio.ObjectInfo
	var err error
	if path != "" && path == key(u) {
		err = c.call(func() (err error) {
			object, err = c.client.StatObject(ctx, c.bucket, path, minio.StatObjectOptions{})
			return err
		})
		if !remote.Is(err, remote.Missing) && !remote.Is(err, remote.Unauthorized) {
			return fileEntry(name, object), err
		}
	}
	// An answer to HEAD has no body to say why access is denied, and one to a listing has.
	listErr := c.list(ctx, u, 1, func(minio.ObjectInfo, string) bool { return false })
	if remote.Is(err, remote.Missing) && remote.Is(listErr, remote.Unauthorized) {
		return remote.Entry{}, err
	}
	return remote.Entry{Name: name, Dir: true, Size: model.UnknownSize}, listErr
}

func (c *conn) List(ctx context.Context, dir *url.URL, each func(remote.Entry) error) error {
	var stopped error
	err := c.list(ctx, dir, 0, func(object minio.ObjectInfo, rest string) bool {
		switch name, isDir := strings.CutSuffix(rest, "/"); {
		case rest == "": // the marker by which some tools keep an empty directory
		case !remote.IsName(name):
			stopped = remote.Refusef(remote.Unusable, "the key %q is no path: name such objects with --list", object.Key)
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
	found := prefix == ""
	err := c.call(func() error {
		for object := range c.client.ListObjectsIter(ctx, c.bucket, minio.ListObjectsOptions{Prefix: prefix, MaxKeys: page, FetchOwner: new(false)}) {
			if found = true; object.Err != nil || !yield(object, strings.TrimPrefix(object.Key, prefix)) {
				return object.Err
			}
		}
		return ctx.Err() // the library ends a cancelled listing as if it were whole
	})
	if err == nil && !found {
		return remote.Refusef(remote.Missing, "no such key or prefix")
	}
	return err
}

func fileEntry(name string, object minio.ObjectInfo) remote.Entry {
	// A listing has milliseconds and HEAD has none.
	return remote.Entry{Name: name, Size: model.Bytes(object.Size), ModTime: object.LastModified.Truncate(time.Second), Tag: object.ETag}
}

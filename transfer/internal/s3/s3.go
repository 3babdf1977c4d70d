// Package s3 reads and writes objects, as s3://bucket/key, on Amazon S3 and its like.
package s3

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/s3utils"

	web "github.com/sluice/sluice/transfer/internal/http"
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
		return nil, remote.Errorf(remote.Unusable, "%q is not a bucket's name: write s3://bucket/key, and name any other server in AWS_ENDPOINT_URL", u.Host)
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
	// listing is the context of a call to which the library takes none.
	listing context.Context
}

func (c *conn) RoundTrip(request *http.Request) (*http.Response, error) {
	if c.listing != nil {
		request = request.WithContext(c.listing)
	}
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
		return remote.Errorf(remote.Unusable, "use the S3 endpoint %s: %w", c.endpoint.Host, err)
	}
	return nil
}

func (c *conn) classify(err error) error {
	said := minio.ToErrorResponse(err)
	switch {
	case c.failure != nil:
		return c.failure
	case remote.IsError(err):
		return err
	case c.answer == nil && said.Code != "":
		return &remote.Error{Kind: remote.Unusable, Err: err}
	case c.answer == nil || said.Code == "":
		return err
	}
	refusal := web.Refusal(c.answer)
	if refusal == nil {
		refusal = &remote.Error{Kind: remote.Faulty}
	}
	advice := ""
	switch said.Code {
	case "ExpiredToken", "TokenRefreshRequired":
		refusal.Kind, advice = remote.Expired, "; renew the credentials"
		if c.keys.Expire(); c.access.Getenv("AWS_SESSION_TOKEN") != "" {
			refusal.Kind = remote.Unauthorized // no renewal can reach this process
		}
	case minio.InvalidAccessKeyID, minio.SignatureDoesNotMatch, "InvalidToken":
		refusal.Kind, advice = remote.Unauthorized, "; check AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or the profile"
	case minio.AccessDenied:
		refusal.Kind, advice = remote.Unauthorized, "; a private bucket needs AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE"
	case minio.NoSuchBucket:
		advice = "; the endpoint is " + c.endpoint.Host
	case "RequestTimeout", "BadDigest", "ConditionalRequestConflict":
		refusal.Kind = remote.Faulty
	case "InvalidObjectState":
		refusal.Kind, advice = remote.Unusable, "; restore it from the archive first"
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

// Package s3 reads and writes objects, as s3://bucket/key, on Amazon S3 and its like.
package s3

import (
	"context"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"github.com/minio/minio-go/v7/pkg/s3utils"
	"github.com/minio/minio-go/v7/pkg/signer"

	"github.com/sluice/sluice/model"
	web "github.com/sluice/sluice/transfer/internal/http"
	"github.com/sluice/sluice/transfer/remote"
)

// The parts of a request that some stores refuse, and that it can do without.
const (
	extraChecksum remote.Extra = 1 << iota
	// extraCondition refuses to replace an object. The caller has looked just before.
	extraCondition
	// extraSignature signs a read. A public bucket refuses keys that are for another store.
	extraSignature
)

type dialer struct {
	access     *remote.Access
	transports *web.Transports
	user       userConfig
	buckets    sync.Map // name → *bucket
}

// A bucket holds what the streams have learnt about one.
type bucket struct {
	name string
	// region is the one that its server has named, if any.
	region atomic.Pointer[string]
	extras remote.Extras
	// lacksChecksums says that a small object was found to have no digest of any kind.
	lacksChecksums atomic.Bool

	// hasArchive and hasTiering say that an object has been seen in such a class.
	hasArchive, hasTiering atomic.Bool
	// servesArchive and refusesArchive say what has come of reading an archived object.
	servesArchive, refusesArchive atomic.Bool

	// smallPuts counts the small objects that have been created under a condition.
	smallPuts atomic.Int64
	// enforcesConditions says that it has refused to replace an object. Some stores ignore the condition.
	enforcesConditions atomic.Bool
	names              takenNames
}

// New serves the scheme s3.
func New(access *remote.Access) remote.Dialer {
	return &dialer{access: access, transports: web.NewTransports(access)}
}

func (d *dialer) Dial(ctx context.Context, u *url.URL) (remote.Conn, error) {
	name := strings.Replace(u.Host, model.TenantSeparator, ":", 1)
	if err := s3utils.CheckValidBucketName(name); err != nil {
		return nil, remote.Errorf(remote.Unusable,
			"%q is not a bucket's name: write s3://bucket/key, and name any other server in AWS_ENDPOINT_URL", u.Host)
	}
	s, err := d.settings(ctx, u)
	if err != nil {
		return nil, err
	}
	known, _ := d.buckets.LoadOrStore(name, &bucket{name: name})
	c := &conn{dialer: d, settings: s, bucket: known.(*bucket)}
	c.Transport = d.transports.New(func(*url.URL) (remote.Credential, error) { return s.credential, nil })
	if c.bucketLookup() == minio.BucketLookupPath || !s3utils.IsVirtualHostSupported(*s.endpoint, name) {
		return c, c.Connect(ctx, s.endpoint)
	}
	// The host to connect to depends on the bucket's region, which any answer gives away.
	err = c.call(ctx, true, func() error {
		_, err := c.client.BucketExists(ctx, name)
		return err
	})
	if err != nil && c.response == nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

// A conn is one stream. The library builds its requests, and sends them through the conn's own Transport.
type conn struct {
	*web.Transport
	dialer   *dialer
	settings settings
	bucket   *bucket

	// client is made for one region and one set of keys, which are empty for anonymous requests.
	client *minio.Core
	region string
	keys   aws.Credentials

	// ctx is that of the call in progress, since some of the library's methods take none.
	ctx context.Context
	// The outcome of the latest request, which the library hides behind its own types.
	response     *http.Response
	transportErr error
}

// RoundTrip is how the library sends a request.
func (c *conn) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.WithContext(c.ctx)
	// The library can neither add a header to every kind of request nor put a path before the bucket, and both are signed.
	pays := c.settings.requesterPays && c.keys.HasKeys() && !s3utils.IsS3ExpressBucket(c.bucket.name)
	if pays {
		request.Header.Set("X-Amz-Request-Payer", "requester")
	}
	prefix := c.settings.pathPrefix()
	if prefix != "" {
		prefixed := *request.URL
		prefixed.RawPath = s3utils.EncodePath(prefix) + prefixed.EscapedPath()
		prefixed.Path = prefix + prefixed.Path
		request.URL = &prefixed
	}
	if pays || prefix != "" && c.keys.HasKeys() {
		request = signer.SignV4(*request, c.keys.AccessKeyID, c.keys.SecretAccessKey, c.keys.SessionToken, c.region)
	}
	c.response, c.transportErr = c.Transport.RoundTrip(request)
	if c.transportErr == nil {
		// It may hold any text that the object's owner chose, and the library refuses all but a date.
		c.response.Header.Del("Expires")
	}
	return c.response, c.transportErr
}

// try makes a request with whichever of the wanted extras the bucket takes.
func (c *conn) try(ctx context.Context, wanted remote.Extra, request func(remote.Extra) error) error {
	optional := wanted
	if !c.settings.usersKeys {
		optional &^= extraSignature // Keys that were given for this very bucket are meant to be used.
	}
	return c.bucket.extras.Try(optional, c.suspectExtras, func(extras remote.Extra) error {
		signed := (optional&^extras)&extraSignature == 0
		return c.call(ctx, signed, func() error { return request(extras) })
	})
}

// call makes a request in the bucket's region, and classifies its error.
func (c *conn) call(ctx context.Context, signed bool, request func() error) error {
	c.ctx = ctx
	for moved := false; ; moved = true {
		c.response, c.transportErr = nil, nil
		if err := c.prepareClient(ctx, signed); err != nil {
			return err
		}
		err := request()
		if err == nil {
			return nil
		}
		region := minio.ToErrorResponse(err).Region
		if region == "" || region == c.region || moved {
			return c.classify(err)
		}
		c.bucket.region.Store(&region)
	}
}

// prepareClient makes a new client if the region or the keys have changed.
func (c *conn) prepareClient(ctx context.Context, signed bool) (err error) {
	region := c.settings.region
	if learnt := c.bucket.region.Load(); learnt != nil {
		region = *learnt
	}
	var keys aws.Credentials
	switch {
	case signed && c.settings.usersKeys:
		if keys, err = c.dialer.user.keys(ctx); err != nil {
			return err
		}
	case signed:
		given := c.settings.credential
		keys = aws.Credentials{AccessKeyID: given.User, SecretAccessKey: given.Password, SessionToken: given.SessionToken}
	}
	if c.client != nil && region == c.region && keys == c.keys {
		return nil
	}
	c.region, c.keys = region, keys
	endpoint := c.settings.endpoint
	c.client, err = minio.NewCore(endpoint.Host, &minio.Options{
		Creds:        credentials.NewStaticV4(keys.AccessKeyID, keys.SecretAccessKey, keys.SessionToken),
		Secure:       endpoint.Scheme == "https",
		Region:       region,
		Transport:    c,
		BucketLookup: c.bucketLookup(),
		MaxRetries:   1, // This means one try. Retries are the engine's business.
	})
	if err != nil {
		return remote.Errorf(remote.Unusable, "use the S3 endpoint %s: %w", endpoint.Host, err)
	}
	return nil
}

// bucketLookup keeps the bucket out of the host's name where the endpoint has a path.
func (c *conn) bucketLookup() minio.BucketLookupType {
	if c.settings.pathPrefix() != "" {
		return minio.BucketLookupPath
	}
	return minio.BucketLookupAuto
}

func key(u *url.URL) string { return strings.TrimPrefix(u.Path, "/") }

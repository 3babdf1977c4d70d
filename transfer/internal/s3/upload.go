package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"
	"net/url"
	"strconv"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/transfer/remote"
)

// modTimeKey is the metadata in which an object's modification time is kept, in
// seconds since 1970, since S3 sets Last-Modified itself. rclone and s3fs read it too.
const modTimeKey = "Mtime"

// After putsBeforeTest objects below smallObject, a bucket is tested for whether it enforces conditions.
const (
	smallObject    = 1 << 20
	putsBeforeTest = 8
)

// write makes a request that creates an object.
func (c *conn) write(ctx context.Context, options remote.WriteOptions, request func(minio.PutObjectOptions) error) error {
	var wanted remote.Extra
	if !options.Replace {
		wanted = extraCondition
	}
	return c.try(ctx, wanted, func(extras remote.Extra) error {
		put := minio.PutObjectOptions{DisableContentSha256: true}
		if extras&extraCondition != 0 {
			put.SetMatchETagExcept("*")
		}
		if !options.ModTime.IsZero() {
			put.UserMetadata = map[string]string{modTimeKey: strconv.FormatInt(options.ModTime.Unix(), 10)}
		}
		return request(put)
	})
}

// Put implements remote.Uploader.
func (c *conn) Put(ctx context.Context, u *url.URL, content *io.SectionReader, options remote.WriteOptions) error {
	sum, err := contentMD5(content)
	if err != nil {
		return err
	}
	put := func(put minio.PutObjectOptions) error {
		_, err := c.client.PutObject(ctx, c.bucket.name, key(u), fromStart(content), content.Size(), sum, "", put)
		return err
	}
	if err := c.write(ctx, options, put); err != nil {
		return err
	}
	if !options.Replace && content.Size() < smallObject && c.bucket.smallPuts.Add(1) == putsBeforeTest {
		// This is likely one of many, so takenNames is worth having. At worst, the same bytes are stored again.
		c.bucket.enforcesConditions.Store(remote.Is(c.write(ctx, options, put), remote.Exists))
	}
	return nil
}

// contentMD5 returns the digest that is sent with content, and that the server holds it to.
func contentMD5(content *io.SectionReader) (string, error) {
	hash := md5.New()
	_, err := io.Copy(hash, remote.Unmetered(content))
	return base64.StdEncoding.EncodeToString(hash.Sum(nil)), err
}

func fromStart(content *io.SectionReader) *io.SectionReader {
	return io.NewSectionReader(content, 0, content.Size())
}

// Splits implements remote.Splitter.
func (*conn) Splits() bool { return true }

// Begin implements remote.Splitter.
func (c *conn) Begin(ctx context.Context, u *url.URL, options remote.WriteOptions) (upload string, err error) {
	options.Replace = true // Join decides.
	err = c.write(ctx, options, func(put minio.PutObjectOptions) (err error) {
		upload, err = c.client.NewMultipartUpload(ctx, c.bucket.name, key(u), put)
		return err
	})
	return upload, err
}

// PutPart implements remote.Splitter.
func (c *conn) PutPart(ctx context.Context, u *url.URL, part remote.Part) (receipt string, err error) {
	sum, err := contentMD5(part.Content)
	if err != nil {
		return "", err
	}
	err = c.call(ctx, true, func() error {
		options := minio.PutObjectPartOptions{Md5Base64: sum, DisableContentSha256: true}
		sent, err := c.client.PutObjectPart(ctx, c.bucket.name, key(u), part.Upload, part.Index+1,
			fromStart(part.Content), part.Content.Size(), options)
		receipt = sent.ETag
		return err
	})
	return receipt, err
}

// Join implements remote.ObjectStore.
func (c *conn) Join(ctx context.Context, u *url.URL, upload string, receipts []string, options remote.WriteOptions) error {
	parts := make([]minio.CompletePart, len(receipts))
	for i, receipt := range receipts {
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: receipt}
	}
	// Begin has sent the time.
	return c.write(ctx, remote.WriteOptions{Replace: options.Replace}, func(put minio.PutObjectOptions) error {
		_, err := c.client.CompleteMultipartUpload(ctx, c.bucket.name, key(u), upload, parts, put)
		return err
	})
}

// Abandon implements remote.ObjectStore.
func (c *conn) Abandon(ctx context.Context, u *url.URL, upload string) error {
	return c.call(ctx, true, func() error { return c.client.AbortMultipartUpload(ctx, c.bucket.name, key(u), upload) })
}

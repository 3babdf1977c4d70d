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

func putOptions(options remote.WriteOptions) minio.PutObjectOptions {
	put := minio.PutObjectOptions{DisableContentSha256: true}
	if !options.Replace {
		put.SetMatchETagExcept("*")
	}
	if !options.ModTime.IsZero() {
		put.UserMetadata = map[string]string{modTimeKey: strconv.FormatInt(options.ModTime.Unix(), 10)}
	}
	return put
}

func (c *conn) Put(ctx context.Context, u *url.URL, content *io.SectionReader, options remote.WriteOptions) error {
	return c.send(content, func(content *io.SectionReader, sum string) error {
		_, err := c.client.PutObject(ctx, c.bucket, key(u), content, content.Size(), sum, "", putOptions(options))
		return err
	})
}

// send gives put the content's MD5, which the server holds it to.
func (c *conn) send(content *io.SectionReader, put func(content *io.SectionReader, sum string) error) error {
	hash := md5.New()
	if _, err := io.Copy(hash, io.NewSectionReader(content, 0, content.Size())); err != nil {
		return err
	}
	sum := base64.StdEncoding.EncodeToString(hash.Sum(nil))
	return c.call(func() error { return put(io.NewSectionReader(content, 0, content.Size()), sum) })
}

func (*conn) Splits() bool { return true }

func (c *conn) Begin(ctx context.Context, u *url.URL, options remote.WriteOptions) (upload string, err error) {
	options.Replace = true // Join decides.
	err = c.call(func() error {
		upload, err = c.client.NewMultipartUpload(ctx, c.bucket, key(u), putOptions(options))
		return err
	})
	return upload, err
}

func (c *conn) PutPart(ctx context.Context, u *url.URL, part remote.Part) (receipt string, err error) {
	err = c.send(part.Content, func(content *io.SectionReader, sum string) error {
		sent, err := c.client.PutObjectPart(ctx, c.bucket, key(u), part.Upload, part.Index+1, content, content.Size(),
			minio.PutObjectPartOptions{Md5Base64: sum, DisableContentSha256: true})
		receipt = sent.ETag
		return err
	})
	return receipt, err
}

func (c *conn) Join(ctx context.Context, u *url.URL, upload string, receipts []string, options remote.WriteOptions) error {
	parts := make([]minio.CompletePart, len(receipts))
	for i, receipt := range receipts {
		parts[i] = minio.CompletePart{PartNumber: i + 1, ETag: receipt}
	}
	return c.call(func() error {
		_, err := c.client.CompleteMultipartUpload(ctx, c.bucket, key(u), upload, parts, putOptions(options))
		return err
	})
}

func (c *conn) Abandon(ctx context.Context, u *url.URL, upload string) error {
	return c.call(func() error { return c.client.AbortMultipartUpload(ctx, c.bucket, key(u), upload) })
}

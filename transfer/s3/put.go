package s3

import (
	"context"
	"crypto/md5"
	"encoding/base64"
	"io"
	"net/url"
	"time"

	"github.com/minio/minio-go/v7"
)

const (
	partSize = 128 << 20
	maxParts = 10_000
)

// Put needs no temporary name: an object appears whole or not at all, and the server checks each part's MD5.
func (c *conn) Put(ctx context.Context, u *url.URL, content *io.SectionReader, replace bool) error {
	options := minio.PutObjectOptions{DisableContentSha256: true}
	if !replace {
		options.SetMatchETagExcept("*")
	}
	if content.Size() > partSize {
		return c.putParts(ctx, key(u), content, options)
	}
	return c.send(content, 0, content.Size(), func(part *io.SectionReader, sum string) error {
		_, err := c.client.PutObject(ctx, c.bucket, key(u), part, part.Size(), sum, "", options)
		return err
	})
}

func (c *conn) send(content io.ReaderAt, offset, size int64, put func(part *io.SectionReader, sum string) error) error {
	hash := md5.New()
	if _, err := io.Copy(hash, io.NewSectionReader(content, offset, size)); err != nil {
		return err
	}
	sum := base64.StdEncoding.EncodeToString(hash.Sum(nil))
	return c.call(func() error { return put(io.NewSectionReader(content, offset, size), sum) })
}

func (c *conn) putParts(ctx context.Context, key string, content *io.SectionReader, options minio.PutObjectOptions) (err error) {
	var id string
	if err := c.call(func() (err error) {
		id, err = c.client.NewMultipartUpload(ctx, c.bucket, key, minio.PutObjectOptions{})
		return err
	}); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			// Parts that are left behind are billed, though no listing shows them.
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
			defer cancel()
			_ = c.client.AbortMultipartUpload(ctx, c.bucket, key, id)
		}
	}()
	var parts []minio.CompletePart
	step := max(partSize, content.Size()/maxParts+1)
	for offset := int64(0); offset < content.Size(); offset += step {
		if err := c.send(content, offset, min(step, content.Size()-offset), func(part *io.SectionReader, sum string) error {
			sent, err := c.client.PutObjectPart(ctx, c.bucket, key, id, len(parts)+1, part, part.Size(),
				minio.PutObjectPartOptions{Md5Base64: sum, DisableContentSha256: true})
			if err == nil {
				parts = append(parts, minio.CompletePart{PartNumber: sent.PartNumber, ETag: sent.ETag})
			}
			return err
		}); err != nil {
			return err
		}
	}
	return c.call(func() error {
		_, err := c.client.CompleteMultipartUpload(ctx, c.bucket, key, id, parts, options)
		return err
	})
}

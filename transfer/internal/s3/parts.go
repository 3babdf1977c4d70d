package s3

import (
	"context"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/sluice/sluice/model"
	web "github.com/sluice/sluice/transfer/internal/http"
	"github.com/sluice/sluice/transfer/remote"
)

// partsTag reads the ETag of an object that was uploaded in parts. Parts is zero unless its sum can be
// checked. That is so only on Amazon's own S3, since other stores may make up a tag of the same form.
func partsTag(header http.Header) (sum string, parts int) {
	sum, count, _ := strings.Cut(strings.Trim(header.Get("Etag"), `"`), "-")
	if header.Get("Server") == "AmazonS3" && web.ETagIsFromContent(header) {
		parts, _ = strconv.Atoi(count)
	}
	return sum, parts
}

// partsDigest returns the digest in the ETag of an object of some size, if its parts but the last are
// equal. The tag does not say how large they are, so the first and the last are asked about.
func (c *conn) partsDigest(ctx context.Context, u *url.URL, header http.Header, size int64) (model.Digest, error) {
	sum, parts := partsTag(header)
	if parts < 1 {
		return "", nil
	}
	var sizes [2]int64
	for i, number := range []int{1, parts} {
		err := c.try(ctx, extraSignature, func(remote.Extra) error {
			part, err := c.client.StatObject(ctx, c.bucket.name, key(u), minio.StatObjectOptions{PartNumber: number})
			sizes[i] = part.Size
			return err
		})
		if err != nil || c.response.Header.Get("Etag") != header.Get("Etag") {
			return "", err
		}
	}
	first, last := sizes[0], sizes[1]
	if last > first || last == 0 || first*int64(parts-1)+last != size {
		return "", nil
	}
	digest, _ := model.ParseDigest(model.MD5OfParts(first), sum)
	return digest, nil
}

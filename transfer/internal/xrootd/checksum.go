package xrootd

import (
	"context"
	"net/url"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// askAlgorithm returns the first of the server's algorithms that Sluice knows. That
// is normally its default, for which it has sums stored. It is empty if there is none.
func (c *conn) askAlgorithm(ctx context.Context) (model.Algorithm, error) {
	answer, err := c.entry.call(ctx, about(queryRequest(queryConfig))("chksum"))
	if remote.IsError(err) {
		return "", nil
	}
	// The answer is like "0:adler32,1:md5".
	for offer := range strings.SplitSeq(trimText(answer), ",") {
		_, name, _ := strings.Cut(offer, ":")
		// XRootD's crc32 is that of POSIX cksum, and not the usual one.
		if algorithm := model.Algorithm(strings.ToLower(name)); algorithm.New() != nil && algorithm != model.CRC32 {
			return algorithm, err
		}
	}
	return "", err
}

func (c *conn) Algorithm() model.Algorithm { return c.algorithm }

func (c *conn) Checksum(ctx context.Context, u *url.URL) (model.Digest, error) {
	typed := *u
	typed.RawQuery = strings.TrimPrefix(u.RawQuery+"&cks.type="+string(c.algorithm), "&")
	answer, err := c.call(ctx, &typed, about(queryRequest(queryChecksum)))
	if err != nil {
		return "", err
	}
	name, sum, _ := strings.Cut(trimText(answer), " ")
	digest, err := model.ParseDigest(c.algorithm, strings.TrimSpace(sum))
	if err != nil || !strings.EqualFold(name, string(c.algorithm)) {
		return "", remote.Errorf(remote.Unusable, "the server was asked for a checksum by %s, and gave %q", c.algorithm, trimText(answer))
	}
	return digest, nil
}

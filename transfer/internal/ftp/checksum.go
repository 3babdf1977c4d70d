package ftp

import (
	"context"
	"fmt"
	"net/url"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// A server sums a file this small in less time than it takes to ask again later.
const smallFile = 4 << 20

// chooseAlgorithm reads the details of the CKSM feature. Servers that give none keep Adler-32.
func chooseAlgorithm(offered string) model.Algorithm {
	for _, a := range []model.Algorithm{model.SHA256, model.SHA512, model.SHA1, model.MD5} {
		if strings.Contains(offered, strings.ToUpper(string(a))) {
			return a
		}
	}
	return model.Adler32
}

// Algorithm implements remote.Checksummer.
func (c *conn) Algorithm() model.Algorithm { return c.algorithm }

// Checksum implements remote.Checksummer.
func (c *conn) Checksum(ctx context.Context, u *url.URL) (model.Digest, error) {
	name, err := c.locate(u)
	if err != nil {
		return "", err
	}
	defer c.watch(ctx)()
	r := c.await(c.askForChecksum(name))
	if !r.ok() {
		return "", c.refusal(r)
	}
	return c.parseChecksum(r)
}

func (c *conn) askForChecksum(name string) *exchange {
	return c.send(fmt.Sprintf("CKSM %s 0 -1 %s", strings.ToUpper(string(c.algorithm)), name))
}

func (c *conn) parseChecksum(r reply) (model.Digest, error) {
	digest, err := model.ParseDigest(c.algorithm, strings.TrimSpace(r.text))
	if err != nil {
		return "", remote.Errorf(remote.Unusable, "the server's checksum: %w", err)
	}
	return digest, nil
}

// earlyChecksum asks for a small file's digest along with its data, and otherwise returns nil.
func (c *conn) earlyChecksum(name string, r remote.Request, size *exchange) *exchange {
	if c.algorithm == "" || r.Offset > 0 || !c.await(size).ok() || parseSize(size.final.text) > smallFile {
		return nil
	}
	return c.askForChecksum(name)
}

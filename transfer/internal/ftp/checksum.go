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

// chooseAlgorithm returns the best checksum that a server's features offer, or "".
func chooseAlgorithm(features map[string]string) model.Algorithm {
	if _, ok := features["CKSUM"]; ok {
		return model.Adler32 // This is dCache's name for CKSM. It keeps Adler-32, and may have no other.
	}
	offered, ok := features["CKSM"]
	if !ok {
		return ""
	}
	for _, a := range []model.Algorithm{model.SHA256, model.SHA512, model.SHA1, model.MD5} {
		if strings.Contains(offered, strings.ToUpper(string(a))) {
			return a
		}
	}
	return model.Adler32
}

// Algorithm implements remote.Checksummer.
func (s *session) Algorithm() model.Algorithm { return s.algorithm }

// Checksum implements remote.Checksummer.
func (s *session) Checksum(ctx context.Context, u *url.URL) (model.Digest, error) {
	name, err := s.pathOf(u)
	if err != nil {
		return "", err
	}
	defer s.watch(ctx)()
	r := s.await(s.askForChecksum(name))
	if !r.ok() {
		return "", s.errorOf(r)
	}
	return s.parseChecksum(r)
}

func (s *session) askForChecksum(name string) *exchange {
	return s.send(fmt.Sprintf("CKSM %s 0 -1 %s", strings.ToUpper(string(s.algorithm)), name))
}

func (s *session) parseChecksum(r reply) (model.Digest, error) {
	digest, err := model.ParseDigest(s.algorithm, strings.TrimSpace(r.text))
	if err != nil {
		return "", remote.Errorf(remote.Unusable, "the server's checksum: %w", err)
	}
	return digest, nil
}

// earlyChecksum asks for a small file's digest along with its data, and otherwise returns nil.
func (s *session) earlyChecksum(name string, r remote.Request, size *exchange) *exchange {
	if s.algorithm == "" || r.Offset > 0 || !s.await(size).ok() || parseSize(size.final.text) > smallFile {
		return nil
	}
	return s.askForChecksum(name)
}

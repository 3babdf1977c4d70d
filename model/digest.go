package model

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"fmt"
	"hash"
	"hash/adler32"
	"hash/crc32"
	"strings"

	"github.com/minio/crc64nvme"
)

// An Algorithm names a way to compute a digest.
type Algorithm string

// The algorithms that archives publish.
const (
	MD5     Algorithm = "md5"
	SHA1    Algorithm = "sha1"
	SHA256  Algorithm = "sha256"
	SHA512  Algorithm = "sha512"
	Adler32 Algorithm = "adler32"
)

// The algorithms that object stores keep with their objects.
const (
	CRC32     Algorithm = "crc32"
	CRC32C    Algorithm = "crc32c"
	CRC64NVME Algorithm = "crc64nvme"
)

// New returns an empty hash, or nil for an algorithm that Sluice does not know.
func (a Algorithm) New() hash.Hash {
	switch a {
	case MD5:
		return md5.New()
	case SHA1:
		return sha1.New()
	case SHA256:
		return sha256.New()
	case SHA512:
		return sha512.New()
	case Adler32:
		return adler32.New()
	case CRC32:
		return crc32.NewIEEE()
	case CRC32C:
		return crc32.New(crc32.MakeTable(crc32.Castagnoli))
	case CRC64NVME:
		return crc64nvme.New()
	}
	return newPartsHash(a)
}

// A Digest is an algorithm and a sum in lower-case hex, as in "md5:9e10…".
// The empty Digest means that none is known.
type Digest string

// NewDigest labels a computed sum.
func NewDigest(a Algorithm, sum []byte) Digest {
	return Digest(string(a) + ":" + hex.EncodeToString(sum))
}

// ParseDigest checks that text is a whole sum of algorithm a, in hex.
func ParseDigest(a Algorithm, text string) (Digest, error) {
	h := a.New()
	if h == nil {
		return "", fmt.Errorf("%q is not a known digest: use md5, sha1, sha256, sha512 or adler32", a)
	}
	sum, err := hex.DecodeString(text)
	if err != nil || len(sum) != h.Size() {
		return "", fmt.Errorf("%q is not an %s digest, which has %d hex digits", text, a, 2*h.Size())
	}
	return NewDigest(a, sum), nil
}

// Algorithm says how d was computed.
func (d Digest) Algorithm() Algorithm {
	name, _, _ := strings.Cut(string(d), ":")
	return Algorithm(name)
}

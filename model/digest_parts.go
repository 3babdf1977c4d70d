package model

import (
	"crypto/md5"
	"fmt"
	"hash"
	"slices"
	"strconv"
	"strings"
)

const md5OfPartsPrefix = "md5-of-parts-"

// MD5OfParts is the MD5 of the MD5s of a file's parts, all but the last of which have that size.
// It is what the ETag of an S3 object that was uploaded in such parts begins with.
func MD5OfParts(partSize int64) Algorithm { return Algorithm(fmt.Sprint(md5OfPartsPrefix, partSize)) }

// newPartsHash returns nil unless a is from MD5OfParts.
func newPartsHash(a Algorithm) hash.Hash {
	digits, found := strings.CutPrefix(string(a), md5OfPartsPrefix)
	partSize, err := strconv.ParseInt(digits, 10, 64)
	if !found || err != nil || partSize <= 0 {
		return nil
	}
	return &partsHash{Hash: md5.New(), partSize: partSize}
}

// A partsHash embeds the hash of the current part.
type partsHash struct {
	hash.Hash
	partSize, inPart int64
	sums             []byte // of the parts before it
}

func (h *partsHash) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if h.inPart == h.partSize {
			h.sums = h.Hash.Sum(h.sums)
			h.Hash.Reset()
			h.inPart = 0
		}
		n := min(int64(len(rest)), h.partSize-h.inPart)
		h.Hash.Write(rest[:n])
		h.inPart += n
		rest = rest[n:]
	}
	return len(data), nil
}

func (h *partsHash) Sum(to []byte) []byte {
	sum := md5.Sum(h.Hash.Sum(slices.Clip(h.sums)))
	return append(to, sum[:]...)
}

func (h *partsHash) Reset() {
	h.Hash.Reset()
	h.inPart = 0
	h.sums = nil
}

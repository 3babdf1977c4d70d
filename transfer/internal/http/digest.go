package http

import (
	"encoding/base64"
	"encoding/hex"
	"net/http"
	"strings"

	"github.com/sluice/sluice/model"
)

// Grid storage keeps Adler-32 sums, and computes the others only on request.
var wantDigest = []string{"adler32, md5;q=0.5, sha-256;q=0.3"}

// digestNames are the algorithms' names in the standard headers.
var digestNames = map[string]model.Algorithm{
	"sha-512": model.SHA512, "sha-256": model.SHA256, "sha": model.SHA1, "sha-1": model.SHA1,
	"md5": model.MD5, "adler32": model.Adler32, "adler": model.Adler32,
}

// digestHeaders, in order of preference.
var digestHeaders = []struct {
	name string
	// A header holds one sum of this algorithm, or else a list of "name=sum" with these names.
	algorithm model.Algorithm
	names     map[string]model.Algorithm
	// ofBody says that it describes this answer's bytes, which may be a range.
	ofBody bool
}{
	{name: "Repr-Digest", names: digestNames},
	{name: "Digest", names: digestNames},
	{name: "Content-Digest", names: digestNames, ofBody: true},
	{name: "X-Goog-Hash", names: map[string]model.Algorithm{"crc32c": model.CRC32C, "md5": model.MD5}},
	{name: "X-Checksum-Sha256", algorithm: model.SHA256},
	{name: "X-Checksum-Md5", algorithm: model.MD5},
	{name: "X-Amz-Checksum-Crc64nvme", algorithm: model.CRC64NVME, ofBody: true},
	{name: "X-Amz-Checksum-Crc32c", algorithm: model.CRC32C, ofBody: true},
	{name: "X-Amz-Checksum-Crc32", algorithm: model.CRC32, ofBody: true},
	{name: "X-Amz-Checksum-Sha256", algorithm: model.SHA256, ofBody: true},
	{name: "X-Amz-Checksum-Sha1", algorithm: model.SHA1, ofBody: true},
	{name: "X-Ms-Blob-Content-Md5", algorithm: model.MD5},
	{name: "Content-Md5", algorithm: model.MD5, ofBody: true},
}

// DigestOf finds the digest of a whole file in an answer's headers.
// WholeFile says that the answer is about all of the file, and not a range.
func DigestOf(header http.Header, wholeFile bool) model.Digest {
	// For an object that was sent in parts, S3 may keep only a checksum of the parts' checksums.
	composite := header.Get("X-Amz-Checksum-Type") == "COMPOSITE"
	for _, h := range digestHeaders {
		if header[h.name] == nil || h.ofBody && (!wholeFile || composite) {
			continue
		}
		for sum := range strings.SplitSeq(strings.Join(header[h.name], ","), ",") {
			algorithm := h.algorithm
			if h.names != nil {
				var name string
				name, sum, _ = strings.Cut(sum, "=")
				algorithm = h.names[strings.ToLower(strings.TrimSpace(name))]
			}
			if digest := decodeSum(algorithm, strings.Trim(sum, ": ")); digest != "" {
				return digest
			}
		}
	}
	if header.Get("Server") == "AmazonS3" {
		return ETagDigest(header)
	}
	return ""
}

// ETagIsFromContent says whether an S3 object's ETag is computed from its bytes. It is not
// if the object is encrypted with a key of the owner's, or is in a directory bucket.
func ETagIsFromContent(header http.Header) bool {
	encryption := header.Get("X-Amz-Server-Side-Encryption")
	opaque := encryption != "" && encryption != "AES256" ||
		header.Get("X-Amz-Server-Side-Encryption-Customer-Algorithm") != "" ||
		header.Get("X-Amz-Storage-Class") == "EXPRESS_ONEZONE" ||
		header.Get("X-Object-Manifest") != "" || header.Get("X-Static-Large-Object") != "" // Swift's parts
	return !opaque
}

// ETagDigest returns the MD5 that the ETag of an S3 object is, if it is one.
func ETagDigest(header http.Header) model.Digest {
	if !ETagIsFromContent(header) {
		return ""
	}
	// The tag of an object in parts ends in their number, and so is no digest.
	digest, _ := model.ParseDigest(model.MD5, strings.Trim(header.Get("Etag"), `"`))
	return digest
}

// decodeSum takes hex or base64, since servers differ whatever the standards say.
func decodeSum(algorithm model.Algorithm, sum string) model.Digest {
	if algorithm == model.Adler32 && 0 < len(sum) && len(sum) < 8 {
		sum = strings.Repeat("0", 8-len(sum)) + sum
	}
	digest, err := model.ParseDigest(algorithm, sum)
	if err != nil {
		if raw, err := base64.StdEncoding.DecodeString(sum); err == nil {
			digest, _ = model.ParseDigest(algorithm, hex.EncodeToString(raw))
		}
	}
	return digest
}

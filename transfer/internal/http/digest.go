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

var algorithms = map[string]model.Algorithm{
	"sha-512": model.SHA512, "sha-256": model.SHA256, "sha": model.SHA1, "sha-1": model.SHA1,
	"md5": model.MD5, "adler32": model.Adler32, "adler": model.Adler32,
}

// digestHeaders, in order of preference.
var digestHeaders = []struct {
	name string
	// algorithm is empty if the header lists "algorithm=sum".
	algorithm model.Algorithm
	// ofBody says that it describes this answer's bytes, which may be a range.
	ofBody bool
}{
	{name: "Repr-Digest"},
	{name: "Digest"},
	{name: "Content-Digest", ofBody: true},
	{name: "X-Checksum-Sha256", algorithm: model.SHA256},
	{name: "X-Checksum-Md5", algorithm: model.MD5},
	{name: "X-Amz-Checksum-Sha256", algorithm: model.SHA256, ofBody: true},
	{name: "Content-Md5", algorithm: model.MD5, ofBody: true},
}

// digestOf finds the digest of a whole file in an answer's headers. Entire says that the body is the whole file.
func digestOf(header http.Header, entire bool) model.Digest {
	for _, h := range digestHeaders {
		if header[h.name] == nil || h.ofBody && !entire {
			continue
		}
		for sum := range strings.SplitSeq(strings.Join(header[h.name], ","), ",") {
			algorithm := h.algorithm
			if algorithm == "" {
				var name string
				name, sum, _ = strings.Cut(sum, "=")
				algorithm = algorithms[strings.ToLower(strings.TrimSpace(name))]
			}
			if digest := decodeSum(algorithm, strings.Trim(sum, ": ")); digest != "" {
				return digest
			}
		}
	}
	return ""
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

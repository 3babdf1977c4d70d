package catalog

import (
	"crypto/sha256"
	"encoding/binary"
	"hash/crc32"
	"strings"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// identify hashes a name. Identities that share a neighbourhood lie together
// in the store's index, so a commit of many rewrites a few pages, not all.
func identify(neighbourhood uint32, name []byte) (id store.Identity) {
	sum := sha256.Sum256(name)
	binary.BigEndian.PutUint32(id[:], neighbourhood)
	copy(id[4:], sum[:])
	return id
}

// identifyName makes neighbours of names that differ only in the last three
// digits of their numbers, as the consecutive files of most datasets do.
func identifyName(name string) store.Identity {
	rough, digits := make([]byte, 0, 256), 0
	for _, c := range []byte(name + "/") {
		if '0' <= c && c <= '9' {
			digits++
		} else {
			rough, digits = rough[:len(rough)-min(digits, 3)], 0
		}
		rough = append(rough, c)
	}
	return identify(crc32.ChecksumIEEE(rough), []byte(name))
}

// identifyFile ignores what grants access, which changes from one list to the next.
func identifyFile(u model.URL) store.Identity {
	address, _, _ := strings.Cut(model.Redact(string(u)), "?")
	return identifyName(address + lastingQuery(u))
}

// lastingQuery is the query of u, with its "?", less the parts of any signature.
func lastingQuery(u model.URL) string {
	_, query, found := strings.Cut(string(u), "?")
	if !found {
		return ""
	}
	shown := model.Redact("?" + query)[1:]
	signed := shown != query
	var kept []string
	for parameter := range strings.SplitSeq(shown, "&") {
		name, value, _ := strings.Cut(parameter, "=")
		if !signed || value != "REDACTED" && !signingParameter(strings.ToLower(name)) {
			kept = append(kept, parameter)
		}
	}
	if len(kept) == 0 {
		return ""
	}
	return "?" + strings.Join(kept, "&")
}

// signingParameter knows what S3, Google Cloud, CloudFront and Azure put beside a signature.
func signingParameter(name string) bool {
	switch name {
	case "expires", "expiry", "exp", "policy", "key-pair-id", "googleaccessid",
		"se", "st", "sp", "sv", "sr", "spr", "sip", "ss", "srt", "si", "skoid", "sktid", "skt", "ske", "sks", "skv":
		return true
	}
	return strings.HasPrefix(name, "x-amz-") || strings.HasPrefix(name, "x-goog-")
}

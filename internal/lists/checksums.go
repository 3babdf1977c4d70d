package lists

import (
	"regexp"
	"strings"

	"github.com/sluice/sluice/model"
)

// taggedChecksum is what BSD's md5, OpenSSL and md5sum --tag write.
var taggedChecksum = regexp.MustCompile(`^(?:MD5|SHA2?-?\d+) ?\((.+)\) ?= ?(\w+)$`)

// md5sum escapes these in a name, and then begins the line with a backslash.
var unescapeName = strings.NewReplacer(`\\`, `\`, `\n`, "\n", `\r`, "\r")

func splitChecksum(text string) (sum, name string) {
	text, escaped := strings.CutPrefix(text, `\`)
	if text != "" && (text[0] == 'M' || text[0] == 'S') {
		if parts := taggedChecksum.FindStringSubmatch(text); parts != nil {
			sum, name = parts[2], parts[1]
		}
	}
	if i := strings.IndexAny(text, " \t"); sum == "" && i > 0 {
		sum, name = text[:i], text[i+1:]
		if starred, binary := strings.CutPrefix(name, "*"); binary {
			name = starred
		} else {
			name = trim(name)
		}
	}
	if escaped {
		name = unescapeName.Replace(name)
	}
	return sum, name
}

func isChecksumLine(text string) bool {
	sum, _ := splitChecksum(text)
	return looksLikeDigest(sum)
}

func checksumRow(l line, text string) Row {
	sum, name := splitChecksum(text)
	if !looksLikeDigest(sum) || name == "" {
		return rejectf(l, "%s is not a digest and a name, as the other lines are: correct it, or put # before it", Quote(text))
	}
	digest, err := model.ParseDigest(algorithmByDigits[len(sum)], sum)
	if err != nil {
		return rejectf(l, "the digest of %s has %d digits, where md5 has 32, sha1 40, sha256 64 and sha512 128: "+
			"correct it", Quote(name), len(sum))
	}
	f := fileAt(name)
	f.Digest = digest
	return rowOf(l, f)
}

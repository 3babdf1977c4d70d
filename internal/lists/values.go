package lists

import (
	"cmp"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
)

// isMissing says whether a cell holds one of the usual signs for no value.
func isMissing(text string) bool {
	if len(text) > len("#n/a") {
		return false
	}
	switch strings.ToLower(text) {
	case "", "-", "na", "n/a", "#n/a", "nan", "null", "none":
		return true
	}
	return false
}

// groupMark is whatever some country puts between groups of digits.
const groupMark = `[,.'’_ \x{A0}\x{202F}\x{2009}]`

var (
	// Bytes come whole, so a mark before three digits is between thousands in any country.
	wholeNumber = regexp.MustCompile(`^\+?(\d+|\d{1,3}(?:` + groupMark + `\d{2,3})*` + groupMark + `\d{3})(?:[.,]00?)?$`)
	scientific  = regexp.MustCompile(`^\d(?:[.,]\d+)?[eE]\+?\d+$`)
	withUnit    = regexp.MustCompile(`^[\d.]+\s*[A-Za-z]+$`)
	nonDigits   = regexp.MustCompile(`\D`)
)

// parseSize reads a number of bytes. "1.2GB" and a spreadsheet's "1.2E+09" are not exact.
func parseSize(text string) (size model.Bytes, exact bool, err error) {
	if isMissing(text) {
		return model.UnknownSize, false, nil
	}
	if n, err := strconv.ParseUint(text, 10, 60); err == nil {
		return model.Bytes(n), true, nil
	}
	if parts := wholeNumber.FindStringSubmatch(text); parts != nil {
		size, err = model.ParseBytes(nonDigits.ReplaceAllString(parts[1], ""))
		return size, true, err
	}
	if scientific.MatchString(text) {
		if n, err := strconv.ParseFloat(strings.Replace(text, ",", ".", 1), 64); err == nil && n < 1<<60 {
			return model.Bytes(n), false, nil
		}
	}
	if size, err := model.ParseBytes(text); err == nil && withUnit.MatchString(text) {
		return size, false, nil
	}
	return 0, false, fmt.Errorf("%s is not a number of bytes: correct it, or ignore the column with `columns: size=`",
		Quote(text))
}

// parseDigest reads a sum in hex or padded base64, with or without a label such as "md5:".
func parseDigest(a model.Algorithm, text string) (model.Digest, error) {
	if isMissing(text) {
		return "", nil
	}
	if label, sum, found := strings.Cut(text, ":"); found && normalName(label) == string(a) {
		text = trim(sum)
	}
	// Storage systems print an Adler-32 as a number, without its leading zeros.
	if a == model.Adler32 && text != "" && len(text) < 8 {
		text = strings.Repeat("0", 8-len(text)) + text
	}
	if strings.HasSuffix(text, "=") {
		if sum, err := base64.StdEncoding.DecodeString(text); err == nil {
			text = hex.EncodeToString(sum)
		}
	}
	digest, err := model.ParseDigest(a, redact(text))
	if err != nil {
		return "", fmt.Errorf("%w: correct it", err)
	}
	return digest, nil
}

// looksLikeDigest allows for one that has lost a few digits, so that it is reported as such.
func looksLikeDigest(text string) bool {
	return len(text) >= 24 && strings.Trim(text, "0123456789abcdefABCDEF") == ""
}

var algorithmByDigits = map[int]model.Algorithm{32: model.MD5, 40: model.SHA1, 64: model.SHA256, 128: model.SHA512}

// guessAlgorithm goes by a digest's label or its length. It returns nothing for text that is no digest.
func guessAlgorithm(text string) model.Algorithm {
	if label, _, found := strings.Cut(text, ":"); found {
		if a := model.Algorithm(normalName(label)); a.New() != nil {
			return a
		}
	}
	if !looksLikeDigest(text) {
		return ""
	}
	// One of no known length is read as an MD5, so that it is reported as damaged.
	return cmp.Or(algorithmByDigits[len(text)], model.MD5)
}

package lists

import (
	"strconv"
	"strings"

	"github.com/sluice/sluice/model"
)

// BagIt (RFC 8493) escapes only these in a path.
var unescapeBagItPath = strings.NewReplacer("%0A", "\n", "%0a", "\n", "%0D", "\r", "%0d", "\r", "%25", "%")

// splitBagItLine reads "URL LENGTH PATH", in which the length may be "-".
func splitBagItLine(text string) (f File, ok bool) {
	url, rest := cutField(text)
	length, path := cutField(rest)
	size, err := strconv.ParseUint(length, 10, 60)
	if !IsURL(url) || path == "" || err != nil && length != "-" {
		return File{}, false
	}
	f = fileAt(url)
	f.Path = unescapeBagItPath.Replace(path)
	// NCBI Datasets writes 0 for a length that it does not know.
	if size > 0 {
		f.Size, f.Exact = model.Bytes(size), true
	}
	return f, true
}

func cutField(text string) (field, rest string) {
	if i := strings.IndexAny(text, " \t"); i >= 0 {
		return text[:i], trim(text[i:])
	}
	return text, ""
}

// isBagItLine tells a line of a fetch.txt from a URL with spaces and a number in its name.
// A bag's files are all under data/, but lists of the same shape with tabs leave that out.
func isBagItLine(text string) bool {
	f, ok := splitBagItLine(text)
	inPayload := strings.HasPrefix(strings.TrimLeft(f.Path, "./"), "data/")
	return ok && (inPayload || strings.Count(text, "\t") == 2 && HasExtension(f.Path) && !IsURL(f.Path))
}

func bagItRow(l line, text string) Row {
	f, ok := splitBagItLine(text)
	if !ok {
		return rejectf(l, "%s is not a URL, a length and a path, as the other lines are: correct it, or put # before it", Quote(text))
	}
	return rowOf(l, f)
}

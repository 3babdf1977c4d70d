package lists

import (
	"fmt"
	"path"
	"regexp"
	"strings"
	"unicode"

	"github.com/sluice/sluice/model"
)

var (
	urlStart = regexp.MustCompile(`[A-Za-z][A-Za-z0-9+-]*://`)
	// extension has a letter near its start, which tells ".nc4" and ".7z" from the end of a version such as "1.2".
	extension = regexp.MustCompile(`^\.\d?[A-Za-z][A-Za-z0-9]{0,7}$`)
)

// IsURL says whether text begins with a scheme, such as "https://".
func IsURL(text string) bool {
	scheme, _, found := strings.Cut(text, "://")
	return found && scheme != "" && !strings.ContainsFunc(scheme, isNotInScheme)
}

func isNotInScheme(r rune) bool {
	isLetter := 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
	isDigit := '0' <= r && r <= '9'
	return !isLetter && !isDigit && r != '+' && r != '-'
}

// HasExtension says whether a name or a path ends as the names of files usually do.
func HasExtension(name string) bool { return extension.MatchString(path.Ext(name)) }

// baseName is the last element of a URL's path, or of a path.
func baseName(location string) string {
	withoutQuery, _, _ := strings.Cut(location, "?")
	return path.Base(withoutQuery)
}

// Quote shows a piece of a list in a message: short, and without secrets.
func Quote(text string) string {
	const maxQuoted = 200
	text = redact(text)
	if len(text) > maxQuoted {
		return fmt.Sprintf("%q…", strings.ToValidUTF8(text[:maxQuoted], ""))
	}
	return fmt.Sprintf("%q", text)
}

// redact hides the secrets of every URL in text.
func redact(text string) string {
	if !strings.ContainsAny(text, "@?") {
		return text
	}
	var shown strings.Builder
	from := 0
	for _, at := range urlStart.FindAllStringIndex(text, -1) {
		// A URL in another's query is part of it, and may be part of its secret.
		if at[0] > 0 && strings.ContainsRune("=?&", rune(text[at[0]-1])) {
			continue
		}
		before := strings.TrimRight(text[from:at[0]], " \t,;")
		shown.WriteString(model.Redact(before) + text[from+len(before):at[0]])
		from = at[0]
	}
	return shown.String() + model.Redact(text[from:])
}

// trim removes spaces, and the invisible marks that joining files or pasting leaves behind.
func trim(text string) string {
	return strings.TrimFunc(text, func(r rune) bool {
		return unicode.IsSpace(r) || r == '\uFEFF' || r == '\u200B' || r == '\x1A'
	})
}

// isBlank says whether a trimmed line is empty, or a spreadsheet's row of empty cells.
func isBlank(text string) bool { return strings.TrimLeft(text, delimiters+`" `) == "" }

// isBlankOrComment says whether a trimmed line is one that names no file.
func isBlankOrComment(text string) bool { return isBlank(text) || text[0] == '#' }

package ftp

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// timeLayout is that of MDTM, MFMT and MLSD.
const timeLayout = "20060102150405"

// A lineKind says what a line of a listing amounts to.
type lineKind int

const (
	unreadable lineKind = iota
	described           // a file or a directory
	yearless            // the same, with a year that is a guess
	nameOnly            // such as a link, of which only the name is of use
	filler              // a total, ".", ".." or a device
)

var (
	unixLine = regexp.MustCompile(`(?s)^([-dlbcps])[-a-zA-Z]{9}[.+@]? .*? (\d+) ` +
		`([A-Za-z]{3} +\d{1,2} +(?:\d{4}|\d{1,2}:\d\d)) (.+)$`)
	dosLine = regexp.MustCompile(`(?s)^(\d\d-\d\d-\d{2,4} +\d\d:\d\d(?:[AP]M)?) +(?:<DIR> {1,10}|(\d+) )(.+)$`)
	total   = regexp.MustCompile(`^(?i:total \S+)?$`)
)

// parseFacts reads a line of MLSD, as in RFC 3659.
func parseFacts(line string, _ time.Time) (remote.Entry, lineKind) {
	facts, name, _ := strings.Cut(line, " ")
	if !strings.HasSuffix(facts, ";") || name == "" {
		return remote.Entry{}, otherLine(line)
	}
	entry, kind := remote.Entry{Name: name, Size: model.UnknownSize}, nameOnly
	for fact := range strings.SplitSeq(strings.ToLower(facts), ";") {
		switch key, value, _ := strings.Cut(fact, "="); {
		case key == "size":
			entry.Size = parseSize(value)
		case key == "modify":
			entry.ModTime = parseTime(value)
		case key != "type":
		case value == "file", value == "dir":
			entry.Dir = value == "dir"
			kind = described
		case value == "cdir", value == "pdir":
			return remote.Entry{}, filler
		}
	}
	return child(entry, kind)
}

// parseListing reads a line of LIST, in the manner of ls or of DOS.
func parseListing(line string, now time.Time) (remote.Entry, lineKind) {
	if m := unixLine.FindStringSubmatch(line); m != nil {
		fileType, size, modified, name := m[1], m[2], m[3], m[4]
		entry := remote.Entry{Name: name, Dir: fileType == "d", Size: parseSize(size), ModTime: listedTime(modified, now)}
		switch fileType {
		case "-", "d":
			if strings.Contains(modified, ":") && !entry.ModTime.IsZero() {
				return child(entry, yearless)
			}
			return child(entry, described)
		case "l":
			return child(remote.Entry{Name: linkName(entry.Name, entry.Size)}, nameOnly)
		}
		return remote.Entry{}, filler
	}
	if m := dosLine.FindStringSubmatch(line); m != nil {
		modified, size, name := m[1], m[2], m[3]
		entry := remote.Entry{Name: name, Dir: size == "", Size: parseSize(size), ModTime: listedTime(modified, now)}
		return child(entry, described)
	}
	return remote.Entry{}, otherLine(line)
}

// parseName reads a line of NLST.
func parseName(line string, _ time.Time) (remote.Entry, lineKind) {
	if line == "" {
		return remote.Entry{}, filler
	}
	return child(remote.Entry{Name: strings.TrimPrefix(line, "./")}, nameOnly)
}

func otherLine(line string) lineKind {
	if total.MatchString(line) {
		return filler
	}
	return unreadable
}

// child lets through only names that stay inside the directory, and can be sent back in a command.
func child(entry remote.Entry, kind lineKind) (remote.Entry, lineKind) {
	switch {
	case entry.Name == "." || entry.Name == "..":
		return remote.Entry{}, filler
	case entry.Name == "" || strings.ContainsAny(entry.Name, "/"+lineBreaks):
		return remote.Entry{}, unreadable
	case entry.Dir:
		entry.Size = model.UnknownSize
	}
	return entry, kind
}

// linkName takes the name from "name -> target". Either may hold an arrow, but a link's size is its target's length.
func linkName(both string, size model.Bytes) string {
	const arrow = " -> "
	if end := model.Bytes(len(both)-len(arrow)) - size; size > 0 && end > 0 && strings.HasPrefix(both[end:], arrow) {
		return both[:end]
	}
	name, _, _ := strings.Cut(both, arrow)
	return name
}

// layoutsWithYear are those of ls and of DOS.
var layoutsWithYear = []string{"Jan 2 2006", "01-02-06 03:04PM", "01-02-2006 03:04PM", "01-02-06 15:04", "01-02-2006 15:04"}

// listedTime reads a time in LIST, and guesses its year if that is left out.
func listedTime(text string, now time.Time) time.Time {
	text = strings.Join(strings.Fields(text), " ")
	// ls leaves the year out for the last six months.
	if t, err := time.Parse("Jan 2 15:04", text); err == nil {
		year := now.Year()
		if t.AddDate(year, 0, 0).After(now.AddDate(0, 1, 0)) {
			year--
		} else if t.AddDate(year+1, 0, 0).Before(now.AddDate(0, 1, 0)) {
			year++ // The server's clock is already past New Year.
		}
		return t.AddDate(year, 0, 0)
	}
	for _, layout := range layoutsWithYear {
		if t, err := time.Parse(layout, text); err == nil {
			return t
		}
	}
	return time.Time{}
}

func parseSize(text string) model.Bytes {
	size, err := strconv.ParseUint(strings.TrimSpace(text), 10, 63)
	if err != nil {
		return model.UnknownSize
	}
	return model.Bytes(size)
}

// parseTime reads the time of MDTM and MLSD, with any fraction of a second.
func parseTime(text string) time.Time {
	t, _ := time.Parse(timeLayout, strings.TrimSpace(text))
	return t
}

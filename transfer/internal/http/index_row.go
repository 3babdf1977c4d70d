package http

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// An indexEntry is what one row of an index says of a child. If it is neither Dir nor isFile, the row does not tell.
type indexEntry struct {
	remote.Entry
	hasSlash bool // Its link ends in one.
	isFile   bool
}

// An indexRow gathers a link to a child, and the text on either side of it.
type indexRow struct {
	name            string
	hasSlash, isDir bool
	before, after   []byte
}

func (r *indexRow) addText(text []byte) {
	side := &r.after
	if r.name == "" {
		side = &r.before
	}
	*side = appendText(appendText(*side, []byte(" ")), text)
}

func (r *indexRow) addIcon(description string) {
	r.isDir = r.isDir || r.name == "" && directoryMark.MatchString(description)
}

var (
	directoryMark = regexp.MustCompile(`(?i)^\W?(?:dir|directory|folder)\W?$`)
	fileMode      = regexp.MustCompile(`^[-d][-rwxsStT]{5,9}$`)
	anySize       = regexp.MustCompile(`^\d[\d.,]*[kKMGT]?i?B?$`)
	// Some indexes show the size that a directory has on disk.
	directorySize = regexp.MustCompile(`^(?:0|512|4096|4(?:\.0+)?[kK]?i?B?)$`)
	// indexTimes are the layouts of nginx, Apache and lighttpd.
	indexTimes = []string{"02-Jan-2006 15:04", "2006-01-02 15:04", "2006-01-02 15:04:05", "2006-Jan-02 15:04:05"}
)

func (r *indexRow) entry() indexEntry {
	entry := indexEntry{Entry: remote.Entry{Name: r.name, Size: model.UnknownSize}, hasSlash: r.hasSlash}
	before, after := strings.Fields(string(r.before)), strings.Fields(string(r.after))
	entry.Dir = r.hasSlash || r.isDir || slices.Contains(before, "<dir>")
	if len(before) > 0 && fileMode.MatchString(before[0]) {
		entry.readModeRow(before)
	} else {
		entry.readTimeAndSize(after)
	}
	if entry.Dir {
		entry.Size = model.UnknownSize
	}
	return entry
}

// readTimeAndSize reads the usual words after a link.
// The size is kept only if it is exact, which "1.2M" and "12 kB" are not.
func (e *indexEntry) readTimeAndSize(words []string) {
	if len(words) < 3 {
		return
	}
	for _, layout := range indexTimes {
		modified, err := time.Parse(layout, words[0]+" "+words[1])
		if err != nil {
			continue
		}
		e.ModTime = modified
		e.isFile = anySize.MatchString(words[2]) && !directorySize.MatchString(words[2])
		if len(words) == 3 {
			e.Size = parseSize(words[2])
		}
		return
	}
}

// readModeRow reads the words before a link in XRootD's index: a mode, perhaps more, a size and a time.
func (e *indexEntry) readModeRow(words []string) {
	e.Dir = e.Dir || words[0][0] == 'd'
	e.isFile = !e.Dir
	const timeWords = 6
	if start := len(words) - timeWords; start > 1 {
		if modified, err := http.ParseTime(strings.Join(words[start:], " ")); err == nil {
			e.ModTime = modified
			e.Size = parseSize(words[start-1])
		}
	}
}

package lists

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// MaxTitle is how many lines may stand above a header, apart from comments and blanks.
const MaxTitle = 100

var (
	markupStart = regexp.MustCompile(`^<[!?A-Za-z]`)
	jsonStart   = regexp.MustCompile(`^[\[{]\s*($|["{\]])`)
	// shellLine matches a line that only a script would have: a shebang, a call of
	// curl or wget, an assignment of a quoted word or a place, or a here-document.
	shellLine = regexp.MustCompile(`^#!.*sh|` +
		`^([\w/]*\s|\S*/)?(curl|wget)\s.*(://|\$|\\$)|` +
		`^(export |declare -a )?[A-Za-z_]\w*=(["'($]|\w+://|\.?/)|` +
		`^\w.*\s<<-?\s*['"]?\w+['"]?(\s*[|>].*)?$|` +
		`^for \w+ in \S`)
)

// A headLine is one of the first lines of a list that are neither blank nor comments.
type headLine struct {
	line
	// comment is the comment just above it, less its "#". Some archives write the header as one.
	comment line
}

// detect reads until a line settles the format. Most lists are settled by
// their first, so one that trickles in through a pipe is not kept waiting.
func (r *Reader) detect() error {
	var head []headLine
	var comment line
	for r.Format == "" && len(head) <= MaxTitle {
		l, err := r.lines.next()
		if errors.Is(err, ErrEnd) {
			break
		}
		text := trim(l.text)
		switch {
		case err != nil:
			return err
		case strings.ContainsFunc(text, isControl):
			return notText(l)
		case isBlank(text):
			continue
		case shellLine.MatchString(text) || opensESGFList(text):
			r.lines.unread(append(linesOf(head), l)...)
			return r.startScript()
		case text[0] == '#':
			comment = line{l.number, strings.TrimLeft(text, "# ")}
			continue
		case len(head) == 0 && markupStart.MatchString(text):
			r.lines.unread(l)
			return r.startMetalink(l)
		case len(head) == 0 && jsonStart.MatchString(text):
			return l.errorf("this is JSON, not a list: ask the archive for TSV or CSV, or for one URL a line")
		}
		if h := r.findTable(headLine{l, comment}); h != nil {
			return r.startTable(h)
		}
		head = append(head, headLine{l, comment})
		comment = line{}
		r.Format = formatOf(text)
	}
	if r.Format != BagIt {
		if err := r.refuseUnknownTable(head); err != nil {
			return err
		}
	}
	r.lines.unread(linesOf(head)...)
	r.startLines()
	return nil
}

func isControl(r rune) bool { return r < ' ' && r != '\t' }

func linesOf(head []headLine) []line {
	lines := make([]line, len(head))
	for i, l := range head {
		lines[i] = l.line
	}
	return lines
}

// findTable returns the header that l is, or that the comment above it is, and
// leaves the table's first row to be read next. It returns nil if there is none.
func (r *Reader) findTable(l headLine) *header {
	if h := r.findHeaderOrSheet(l.line); h != nil {
		return h
	}
	r.lines.unread(l.line)
	h := r.findHeaderOrSheet(l.comment)
	if h != nil && len(h.cells) > 1 && len(h.cells) == len(splitLine(l.text, h.delimiter)) {
		return h
	}
	_, _ = r.lines.next() // this takes back l
	return nil
}

func (r *Reader) findHeaderOrSheet(l line) *header {
	if h := findHeader(l, r.options.Columns); h != nil {
		return h
	}
	return findSampleSheet(l, r.lines, r.options.Columns)
}

func (r *Reader) startTable(h *header) error {
	t, err := newTable(h)
	if err != nil {
		return err
	}
	r.table, r.Format = t, t.format
	r.next = func() (Row, error) { return t.next(r.lines) }
	return nil
}

// formatOf returns nothing for a line that could be a title.
func formatOf(text string) Format {
	switch {
	case isBagItLine(text):
		return BagIt
	case IsURL(strings.TrimLeft(text, `"'`)):
		return URLs
	case esgfFields(text) != nil:
		return ESGF
	case isChecksumLine(text):
		return Checksums
	case strings.Contains(text, "/") && strings.Contains(text, ".") && !strings.ContainsAny(text, delimiters+" "):
		return Paths
	}
	return ""
}

// startLines begins one of the formats that have no header.
func (r *Reader) startLines() {
	switch r.Format {
	case URLs:
		r.startURLs()
	case BagIt:
		r.next = r.rowPerLine(bagItRow)
	case ESGF:
		r.next = r.rowPerLine(esgfRow)
	case Checksums:
		r.next = r.rowPerLine(checksumRow)
	case Paths:
		r.next = r.rowPerLine(plainRow)
	default:
		r.Format = Paths
		r.next = r.nextPresumedPath
	}
}

// rowPerLine returns a function that makes a row of each line, which it gives to read trimmed.
func (r *Reader) rowPerLine(read func(l line, text string) Row) func() (Row, error) {
	return func() (Row, error) {
		l, err := r.lines.nextContent()
		if err != nil {
			return Row{}, err
		}
		return read(l, trim(l.text)), nil
	}
}

// nextPresumedPath reads a list whose first lines were taken for paths only because no header followed them in time.
func (r *Reader) nextPresumedPath() (Row, error) {
	l, err := r.lines.nextContent()
	if err != nil {
		return Row{}, err
	}
	text := trim(l.text)
	if strings.ContainsAny(text, delimiters) && findHeader(l, r.options.Columns) != nil {
		return Row{}, l.errorf("this header has more than the limit of %d lines above it: "+
			"remove them, or put # before each", MaxTitle)
	}
	return plainRow(l, text), nil
}

// scriptLookahead is more lines than ESGF puts in one script.
const scriptLookahead = 12_000

// startScript tells ESGF's script from any other. It reads ahead so that a script
// that ends with a warning about missing files is refused before its first row.
func (r *Reader) startScript() error {
	ahead := r.lines.peek(scriptLookahead)
	for _, l := range ahead {
		if err := checkComplete(l); err != nil {
			return err
		}
	}
	isESGF := func(l line) bool { return opensESGFList(l.text) || esgfFields(trim(l.text)) != nil }
	if slices.ContainsFunc(ahead, isESGF) {
		r.Format = ESGF
		r.next = (&esgfScript{lines: r.lines}).next
		return nil
	}
	r.Format = Script
	r.next, r.stop = readScript(r.lines)
	return nil
}

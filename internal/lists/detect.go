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
)

// detect reads until a line settles the format. Most lists are settled by
// their first, so one that trickles in through a pipe is not kept waiting.
func (r *Reader) detect(mapping map[string]string) error {
	var head []line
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
		case strings.ContainsFunc(text, func(r rune) bool { return r < ' ' && r != '\t' }):
			return notText(l)
		case blank(text):
			continue
		case strings.HasPrefix(text, "#!") && strings.Contains(text, "sh"), startsFileList(text):
			r.Format, r.script.whole, r.lines.again = ESGF, true, []line{l}
			return nil
		case text[0] == '#':
			comment = line{l.number, strings.TrimLeft(text, "# ")}
			continue
		case len(head) == 0 && markupStart.MatchString(text):
			return l.errorf("this is a web page or XML, not a list: check the address, and whether it needs a login")
		case len(head) == 0 && jsonStart.MatchString(text):
			return l.errorf("this is JSON, not a list: ask the archive for TSV or CSV, or for one URL a line")
		}
		if h := findHeader(l, mapping); h != nil {
			return r.startTable(h)
		}
		// Some archives write the header as a comment.
		if h := findHeader(comment, mapping); h != nil && len(h.cells) > 1 && len(h.cells) == len(splitLine(l.text, h.delimiter)) {
			r.lines.again = []line{l}
			return r.startTable(h)
		}
		head, comment, r.Format = append(head, l), line{}, formatOf(text)
	}
	if r.Format == "" {
		r.Format, r.guessed = Paths, true
	}
	r.lines.again = head
	return refuseUnknownTable(head, mapping)
}

func (r *Reader) startTable(h *header) (err error) {
	if r.table, err = newTable(h); err != nil {
		return err
	}
	if r.Format = Table; r.table.ena {
		r.Format = ENA
	}
	return nil
}

// formatOf returns nothing for a line that could be a title.
func formatOf(text string) Format {
	switch {
	case IsURL(strings.TrimLeft(text, `"'`)):
		return URLs
	case scriptFields(text) != nil:
		return ESGF
	case isChecksumLine(text):
		return Checksums
	case strings.Contains(text, "/") && strings.Contains(text, ".") && !strings.ContainsAny(text, delimiters+" "):
		return Paths
	}
	return ""
}

// refuseUnknownTable keeps a table with no known url column from being read as a list of odd paths.
func refuseUnknownTable(head []line, mapping map[string]string) error {
	if len(head) < 2 {
		return nil
	}
	for _, delimiter := range []byte(delimiters) {
		row := splitLine(head[len(head)-1].text, delimiter)
		for _, l := range head[:len(head)-1] {
			names := splitLine(l.text, delimiter)
			if len(names) != len(row) || len(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return name == "" })) < 2 {
				continue
			}
			if slices.ContainsFunc(names, IsURL) {
				return l.errorf("it has columns but no header: add a first line that names them, with url among them")
			}
			var likely []string
			for i, cell := range row {
				if IsURL(cell) {
					likely = append(likely, names[i])
				}
			}
			advice := "NAME or, if each whole line is a path, add a first line that says url"
			if likely != nil {
				advice = strings.Join(likely, ",")
			}
			wanted, mapped := mapping["url"]
			if !mapped {
				wanted = "url"
			}
			return l.errorf("no column is named %s in %s: say which has the files with --column url=%s", wanted, Quote(strings.Join(names, ", ")), advice)
		}
	}
	return nil
}

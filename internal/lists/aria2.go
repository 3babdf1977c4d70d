package lists

import (
	"errors"
	"path"
	"regexp"
	"strings"

	"github.com/sluice/sluice/model"
)

// An aria2 input file is a list of URLs in which each may be followed by indented
// options. So every list of URLs is read as one, and most turn out to have no options.

var (
	aria2Option    = regexp.MustCompile(`^[ \t]+([a-z][a-z0-9-]*)=(.*)$`)
	anyAria2Option = regexp.MustCompile(`[\r\n][ \t]+[a-z][a-z0-9-]*=`)
)

func (r *Reader) startURLs() {
	if anyAria2Option.MatchString(r.lines.firstBytes) {
		r.Format = Aria2
	}
	r.next = r.nextURL
}

func (r *Reader) nextURL() (Row, error) {
	l, err := r.lines.nextContent()
	if err != nil {
		return Row{}, err
	}
	if _, _, isOption := cutAria2Option(l); isOption {
		return Row{}, l.errorf("this option for aria2 came after its URL had been taken: give the list as a file, not through a pipe")
	}
	if r.options.Live && r.Format != Aria2 {
		return plainRow(l, trim(l.text)), nil
	}
	options, err := r.readAria2Options()
	if err != nil {
		return Row{}, err
	}
	if options == nil && r.Format != Aria2 {
		return plainRow(l, trim(l.text)), nil
	}
	return aria2Row(l, options), nil
}

// readAria2Options reads the option lines that come next. It returns nil if there are none.
func (r *Reader) readAria2Options() (map[string]string, error) {
	var options map[string]string
	for {
		l, err := r.lines.nextContent()
		if err != nil && !errors.Is(err, ErrEnd) && r.Format == Aria2 {
			return nil, err // the row's digest may be in what was lost
		}
		if err != nil {
			return options, nil // the next row meets the error again
		}
		name, value, isOption := cutAria2Option(l)
		if !isOption {
			r.lines.unread(l)
			return options, nil
		}
		if options == nil {
			options = map[string]string{}
		}
		options[name] = value
	}
}

func cutAria2Option(l line) (name, value string, ok bool) {
	if l.text[0] != ' ' && l.text[0] != '\t' {
		return "", "", false
	}
	parts := aria2Option.FindStringSubmatch(l.text)
	if parts == nil {
		return "", "", false
	}
	return parts[1], trim(parts[2]), true
}

// aria2Row reads a line whose URLs, with tabs between them, are all of one file.
func aria2Row(l line, options map[string]string) Row {
	var f File
	for location := range strings.SplitSeq(l.text, "\t") {
		if location := trim(location); location != "" {
			f = fileAt(append(f.Locations, location)...)
		}
	}
	f.Path = savedPath(options["dir"], options["out"], f.Locations[0])
	if checksum, given := options["checksum"]; given {
		algorithm, sum, _ := strings.Cut(checksum, "=")
		var err error
		if f.Digest, err = parseDigest(model.Algorithm(normalName(algorithm)), sum); err != nil {
			return rejectf(l, "%v", err)
		}
	}
	return rowOf(l, f)
}

// savedPath is where a downloader would save a URL, given a directory and a name that may each be empty.
// It is empty if the downloader was told neither, or if the URL has no name to go by.
func savedPath(dir, name, url string) string {
	if name == "" && dir != "" && HasExtension(baseName(url)) && !strings.Contains(url, "?") {
		name = unescapeIfValid(baseName(url))
	}
	if name == "" {
		return ""
	}
	return path.Join(dir, name)
}

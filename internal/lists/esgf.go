package lists

import (
	"errors"
	"regexp"
	"strings"

	"github.com/sluice/sluice/model"
)

var (
	esgfRowStart = regexp.MustCompile(`^'[^']*'\s+'[^']*://`)
	hereDocument = regexp.MustCompile(`<<-?\s*['"]?([A-Za-z_][\w.-]*)`)
)

// opensESGFList knows the word that ESGF puts round its here-document of files.
func opensESGFList(text string) bool { return strings.Contains(text, "<<EOF--dataset.file.url") }

// checkComplete refuses a line in which ESGF warns that its script leaves files out.
// The script prints the warning when it is run, and Sluice never runs it.
func checkComplete(l line) error {
	var remedy string
	switch {
	case strings.Contains(l.text, "but this script will only"):
		remedy = "ask for it again with a higher limit=, or narrow the search"
	case strings.Contains(l.text, "There were files with the same name"):
		remedy = "ask for it again with download_structure=, which gives them separate directories"
	default:
		return nil
	}
	return model.Mark(ErrIncomplete, l.errorf("the script says that it leaves files out (%s): %s; "+
		"to take only the files that it has, delete this line", Quote(trim(l.text)), remedy))
}

// An esgfScript is the state of reading ESGF's download script, of which only the
// here-document of files matters. That may be too large to give to a shell parser.
type esgfScript struct {
	lines *lines
	// delimiter is the word that closes the here-document that was opened last.
	delimiter string
	// inFiles says that every line up to the delimiter must be a row.
	inFiles bool
}

func (s *esgfScript) next() (Row, error) {
	for {
		l, err := s.lines.next()
		if errors.Is(err, ErrEnd) && s.inFiles {
			return Row{}, model.Invalidf("the script ends before its list of files does: fetch it again")
		}
		if err != nil {
			return Row{}, err
		}
		text := trim(l.text)
		if s.isRow(text) {
			s.inFiles = s.delimiter != ""
			return esgfRow(l, text), nil
		}
		if err := checkComplete(l); err != nil {
			return Row{}, err
		}
		if text == s.delimiter {
			s.delimiter, s.inFiles = "", false
		} else if opening := hereDocument.FindStringSubmatch(text); opening != nil && text[0] != '#' {
			s.delimiter, s.inFiles = opening[1], opensESGFList(text)
		}
	}
}

func (s *esgfScript) isRow(text string) bool {
	if text == "" || text[0] == '#' || text == s.delimiter {
		return false
	}
	return s.inFiles || s.delimiter != "" && esgfRowStart.MatchString(text) || esgfFields(text) != nil
}

// esgfFields returns the four quoted fields of a row, or nil for any other line.
func esgfFields(text string) []string {
	parts := strings.SplitN(text, "'", 10)
	if len(parts) != 9 || !strings.Contains(parts[3], "://") {
		return nil
	}
	if parts[0]+parts[8] != "" || trim(parts[2]+parts[4]+parts[6]) != "" {
		return nil
	}
	return []string{parts[1], parts[3], parts[5], parts[7]}
}

func esgfRow(l line, text string) Row {
	fields := esgfFields(text)
	if fields == nil {
		return rejectf(l, "%s is not 'name' 'URL' 'SHA256' 'digest': correct it, or fetch the script again", Quote(text))
	}
	f := fileAt(trim(fields[1]))
	f.Path = trim(fields[0])
	var err error
	if f.Digest, err = parseDigest(model.Algorithm(normalName(fields[2])), trim(fields[3])); err != nil {
		return rejectf(l, "%v", err)
	}
	return rowOf(l, f)
}

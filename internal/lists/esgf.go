package lists

import (
	"errors"
	"regexp"
	"strings"

	"github.com/sluice/sluice/model"
)

var (
	scriptRowStart = regexp.MustCompile(`^'[^']*'\s+'[^']*://`)
	hereDocument   = regexp.MustCompile(`<<-?\s*['"]?([A-Za-z_][\w.-]*)`)
)

// startsFileList knows the word that ESGF puts round its here-document of files.
func startsFileList(text string) bool { return strings.Contains(text, "<<EOF--dataset.file.url") }

// A script is the state of reading ESGF's download script, of which only the
// here-document of files matters.
type script struct {
	whole   bool   // false if only the rows were kept
	end     string // the word that closes the here-document that was opened last
	inFiles bool   // every line up to end must be a row
	found   bool
}

func (s *script) next(in *lines) (Row, error) {
	for {
		l, err := in.next()
		text := trim(l.text)
		switch {
		case errors.Is(err, ErrEnd) && s.inFiles:
			return Row{}, model.Invalidf("the script ends before its list of files does: fetch it again")
		case errors.Is(err, ErrEnd) && !s.found:
			return Row{}, model.Invalidf("this script has no lines of 'name' 'URL' 'SHA256' 'digest', as ESGF's have: put its URLs in a list, one a line")
		case err != nil:
			return Row{}, err
		case text == "" || text[0] == '#':
		case text == s.end:
			s.end, s.inFiles = "", false
		case s.inFiles || !s.whole || s.end != "" && scriptRowStart.MatchString(text) || scriptFields(text) != nil:
			s.found, s.inFiles = true, s.end != ""
			return esgfRow(l, text), nil
		default:
			if opening := hereDocument.FindStringSubmatch(text); opening != nil {
				s.end, s.inFiles = opening[1], startsFileList(text)
			}
		}
	}
}

// scriptFields returns the four quoted fields of a row, or nil for any other line.
func scriptFields(text string) (fields []string) {
	parts := strings.SplitN(text, "'", 10)
	if len(parts) != 9 || parts[0]+parts[8] != "" || !strings.Contains(parts[3], "://") || trim(parts[2]+parts[4]+parts[6]) != "" {
		return nil
	}
	return []string{parts[1], parts[3], parts[5], parts[7]}
}

func esgfRow(l line, text string) Row {
	fields := scriptFields(text)
	if fields == nil {
		return rejectf(l, "%s is not 'name' 'URL' 'SHA256' 'digest': correct it, or fetch the script again", Quote(text))
	}
	f := fileAt(trim(fields[1]))
	f.Path = trim(fields[0])
	if sum := trim(fields[3]); sum != "" {
		var err error
		if f.Digest, err = parseDigest(model.Algorithm(normalName(fields[2])), sum); err != nil {
			return rejectf(l, "%v", err)
		}
	}
	return Row{Line: l.number, Files: []File{f}}
}

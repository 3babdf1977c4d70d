package ftp

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

// Servers end a listing that they have cut short, or could not read at all, with a reply of success.
var (
	truncatedText = regexp.MustCompile(`(?i)trun[ck]|tron[cq]|beschränkt|gekürzt|abgeschnitten|` +
		`incomplete|partial|limited to|too many`)
	unreadableText = regexp.MustCompile(`(?i)failed to open directory|unable to read`)
	number         = regexp.MustCompile(`\d+`)
)

// checkWhole refuses a listing whose closing reply shows that it is not whole.
func (l *lister) checkWhole(closing reply) error {
	if unreadableText.MatchString(closing.text) {
		return remote.Errorf(remote.Unusable, "the directory may not be read: %s", closing)
	}
	truncated := truncatedText.MatchString(closing.text)
	if wording, counts := wordingOf(closing, l.lines); counts && !truncated && l.lines > 1 {
		whole, err := l.wholeWording()
		if err != nil {
			return err
		}
		truncated = whole != "" && wording != whole
	}
	if truncated {
		return remote.Errorf(remote.Unusable,
			"the server has cut the listing short (%s): name the files in `lists`, or ask its admin to raise the limit", closing)
	}
	return nil
}

// wordingOf returns a reply's last line without its numbers, and says whether its only number is count.
func wordingOf(closing reply, count int) (wording string, counts bool) {
	line := closing.text[strings.LastIndexByte(closing.text, '\n')+1:]
	return number.ReplaceAllString(line, "#"), slices.Equal(number.FindAllString(line, -1), []string{strconv.Itoa(count)})
}

// wholeWording finds out how the server ends a whole listing, or returns "" if it cannot.
//
// Pure-FTPd says "12 matches total" or "Output truncated to 12 matches", in any of
// twenty languages. A listing of the directory's own name alone shows which is which.
func (l *lister) wholeWording() (string, error) {
	known := &l.link.server.wholeWording
	if wording := known.Load(); wording != nil {
		return *wording, nil
	}
	lines := 0
	closing, err := l.browser.readListing("LIST", "-d", func(string) error {
		lines++
		return nil
	})
	if err != nil && !remote.Is(err, remote.Unusable) && !remote.Is(err, remote.Missing) {
		return "", err
	}
	wording, counts := wordingOf(closing, lines)
	if !counts || !closing.ok() || lines > 1 {
		wording = ""
	}
	known.Store(&wording)
	return wording, l.link.err
}

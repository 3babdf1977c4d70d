package remote

import (
	"errors"
	"io/fs"
	"regexp"
	"strings"

	"github.com/sluice/sluice/internal/textfile"
)

type login struct{ machine, user, password string }

// netrcLogin finds the entry for a host, and for a user if one is named. The
// "default" entry is never used: a password goes only to its own host.
func netrcLogin(path, host, user string) (login, error) {
	text, err := textfile.Read(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return login{}, Errorf(Unauthorized, "read logins: %w", err)
	}
	for _, l := range parseNetrc(text) {
		if strings.EqualFold(l.machine, host) && (user == "" || l.user == "" || l.user == user) {
			return l, nil
		}
	}
	return login{}, nil
}

var (
	netrcWord   = regexp.MustCompile(`^\s*(?:"((?:[^"\\\n]|\\.)*)"|(\S+))`)
	netrcEscape = regexp.MustCompile(`\\(.)`)
	blankLine   = regexp.MustCompile(`\n\n|$`)
)

// parseNetrc reads the format as curl does, where a password may be quoted or begin with "#".
func parseNetrc(text string) (logins []login) {
	next := func() string {
		match := netrcWord.FindStringSubmatch(text)
		if match == nil {
			text = ""
			return ""
		}
		text = text[len(match[0]):]
		return netrcEscape.ReplaceAllString(match[1], "$1") + match[2]
	}
	current := new(login)
	for text != "" {
		switch word := next(); {
		case word == "machine":
			logins = append(logins, login{machine: next()})
			current = &logins[len(logins)-1]
		case word == "default":
			current = new(login)
		case word == "login":
			current.user = next()
		case word == "password":
			current.password = next()
		case word == "account":
			next()
		case word == "macdef":
			text = text[blankLine.FindStringIndex(text)[1]:]
		case strings.HasPrefix(word, "#"):
			_, text, _ = strings.Cut(text, "\n")
		}
	}
	return logins
}

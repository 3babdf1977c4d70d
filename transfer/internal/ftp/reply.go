package ftp

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

// A reply is a server's answer to a command. The zero reply means that none came.
type reply struct {
	code int
	text string
}

func (r reply) ok() bool { return r.code/100 == 2 }

// unknownCommand says that the server lacks the command, whatever its argument.
func (r reply) unknownCommand() bool { return r.code == 500 || r.code == 502 || r.code == 504 }

// hangsUp says that the server closes the connection after this reply. vsftpd's last word is "OOPS".
func (r reply) hangsUp() bool { return r.code == 421 || strings.HasPrefix(r.text, "OOPS") }

func (r reply) String() string {
	return fmt.Sprintf("%d %s", r.code, strings.Join(strings.Fields(r.text), " "))
}

// A replyError is a reply that is not the one hoped for.
type replyError struct{ reply }

func (e replyError) Error() string { return e.String() }

var (
	absentText  = regexp.MustCompile(`(?i)no such file|not found|not exist`)
	deniedText  = regexp.MustCompile(`(?i)denied|not permitted|not allowed`)
	crowdedText = regexp.MustCompile(`(?i)(too many|maximum|limit).*(user|client|connection|session)s|` +
		`(user|client|connection|session) limit`)
	wantsTLSText = regexp.MustCompile(`(?i)encrypt|TLS|SSL`)
)

// errorOf says what a reply that is not the one hoped for means.
func (l *link) errorOf(r reply) error {
	kind := remote.Unusable
	switch {
	case l.err != nil:
		return l.err
	case absentText.MatchString(r.text):
		kind = remote.Missing
	case r.code == 550 && !deniedText.MatchString(r.text):
		return remote.Errorf(remote.Missing, "no such file or directory (%w)", replyError{r})
	case r.code == 530 || r.code == 532:
		kind = remote.Unauthorized
	case r.code == 554:
		kind = remote.OutOfRange
	case r.code < 500 || r.code == 552: // 552 is a full disk.
		kind = remote.Faulty
	}
	return remote.Errorf(kind, "the server says %w", replyError{r})
}

// greetingError explains a greeting that turns everyone away.
func (l *link) greetingError(r reply) error {
	if err := l.passingError(r); err != nil {
		return err
	}
	return remote.Errorf(remote.Unauthorized, "the server turns us away: %s", r)
}

// loginError explains a reply that turns the user away.
func (l *link) loginError(r reply) error {
	if password := l.credential.Password; password != "" {
		r.text = strings.ReplaceAll(r.text, password, "REDACTED") // Some servers repeat what they do not understand.
	}
	user, _ := l.login()
	switch err := l.passingError(r); {
	case err != nil:
		return err
	case l.credential.Withheld() != nil:
		return remote.Errorf(remote.Unauthorized, "the server wants a login (%s), and %w", r, l.credential.Withheld())
	case user == gridUser:
		return remote.Errorf(remote.Unauthorized,
			"the server has no account for this certificate (%s): ask its admin to map it", r)
	case l.security == cleartext && wantsTLSText.MatchString(r.text):
		return remote.Errorf(remote.Unauthorized, "the server wants TLS (%s): use ftpes:// in place of ftp://", r)
	}
	return remote.Errorf(remote.Unauthorized,
		"the server refuses the login as %q (%s): check the user and password, in the URL, %s", user, r, remote.WhereLoginsGo)
}

// passingError returns an error if a reply turns us away only for now.
func (l *link) passingError(r reply) error {
	switch {
	case r.code == 0:
		return l.err
	case r.code == 421 || crowdedText.MatchString(r.text):
		return remote.Errorf(remote.Busy, "the server is busy: %s", r)
	case r.code < 500 || r.hangsUp():
		return remote.Errorf(remote.Faulty, "the server says %s", r)
	}
	return nil
}

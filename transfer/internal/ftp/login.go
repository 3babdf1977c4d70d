package ftp

import (
	"cmp"
	"errors"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/sluice/sluice/transfer/remote"
)

// An admin can change vsftpd's greeting, but not how it answers TYPE.
const vsftpdGreeting, vsftpdBinary = "vsFTPd", "Switching to Binary mode."

var (
	globusGreeting = regexp.MustCompile(`GridFTP Server.*(Globus|Grid Community) Toolkit`)
	crowded        = regexp.MustCompile(`(?i)(too many|maximum|limit).*(user|client|connection|session)s|(user|client|connection|session) limit`)
	wantsTLS       = regexp.MustCompile(`(?i)encrypt|TLS|SSL`)
	currentPlace   = regexp.MustCompile(`"(/(?:[^"]|"")*)"`)
)

// login takes one round trip where that is safe, and leaves a data connection on its way.
func (c *conn) login(u *url.URL, credential remote.Credential) error {
	user, password := cmp.Or(credential.User, "anonymous"), credential.Password
	switch {
	case u.Scheme == "gsiftp":
		user, password = cmp.Or(u.User.Username(), ":globus-mapping:"), "unused"
	case password == "" && (user == "anonymous" || user == "ftp"):
		password = "sluice@"
	}
	if strings.ContainsAny(user+password, lineBreaks) {
		return remote.Errorf(remote.Unauthorized, "the user's name or password holds a line break")
	}
	c.globus = globusGreeting.MatchString(c.greeting.final.text)
	// Only these servers are known to leave commands unread while they are busy.
	patient := strings.Contains(c.greeting.final.text, vsftpdGreeting) || c.globus

	var s *setup
	named := c.foresee("USER " + user)
	// A password waits to be asked for, in case the server would rather not have it in the clear.
	if patient && (credential.Password == "" || c.tls != nil) {
		c.foresee("PASS " + password)
	} else if c.await(named).code == 331 {
		c.foresee("PASS " + password)
	}
	if patient {
		s = c.sendSetup(u)
	}
	last := c.await(named)
	if last.code == 331 {
		last = c.await(c.foreseen["PASS "+password])
	}
	if !last.ok() {
		if credential.Password != "" { // some servers repeat what they do not understand
			last.text = strings.ReplaceAll(last.text, password, "REDACTED")
		}
		err := c.loginRefusal(last, user)
		if remote.Is(err, remote.Unauthorized) && credential.Withheld() != nil {
			return remote.Errorf(remote.Unauthorized, "the server wants a login (%s), and %w", last, credential.Withheld())
		}
		return err
	}
	if s == nil {
		s = c.sendSetup(u)
	}

	// This is the first batch that an unknown server gets, so it shows whether it can take one.
	if !c.serial && !patient {
		defer c.within(c.grace)()
	}
	if c.await(s.port); errors.Is(c.err, os.ErrDeadlineExceeded) {
		c.server.serial.Store(true)
		return errLearnt
	}
	if err := c.library.Login(user, password); err != nil {
		return c.refusal(c.current.final)
	}
	delete(c.foreseen, "PASS "+password)
	c.queuesCommands = patient || s.binary.final.text == vsftpdBinary
	return c.finishSetup(s, u)
}

// A setup is the commands that follow a login.
type setup struct{ features, binary, home, protection, port *exchange }

func (c *conn) sendSetup(u *url.URL) *setup {
	s := &setup{features: c.foresee("FEAT"), binary: c.foresee("TYPE I"), home: c.send("PWD")}
	c.send("OPTS UTF8 ON") // servers that refuse it mostly use UTF-8 anyway
	switch {
	case c.tls != nil:
		c.send("PBSZ 0")
		s.protection = c.send("PROT P")
	case u.Scheme == "gsiftp":
		s.protection = c.send("DCAU N")
	}
	s.port = c.askForPort()
	return s
}

func (c *conn) finishSetup(s *setup, u *url.URL) error {
	if p := s.protection; p != nil && !p.final.ok() {
		return remote.Errorf(remote.Unusable, "the server refuses %s, which data connections need: %s", p.command, p.final)
	}
	c.features, c.home = parseFeatures(s.features.final), "/"
	grid := u.Scheme == "gsiftp" || strings.Contains(c.greeting.final.text, "GridFTP")
	if m := currentPlace.FindStringSubmatch(s.home.final.text); m != nil && !grid { // grid tools write whole paths
		c.home = strings.ReplaceAll(m[1], `""`, `"`)
	}
	if algorithms, offered := c.features["CKSM"]; offered && c.tls == nil {
		c.algorithm = chooseAlgorithm(algorithms)
	}
	if u.Scheme == "gsiftp" && c.algorithm == "" {
		return remote.Errorf(remote.Unusable, "the server offers no checksum, so nothing could vouch for its data: use its https:// door")
	}
	c.prepare(s.port)
	return nil
}

func parseFeatures(r reply) map[string]string {
	features := map[string]string{}
	if !r.ok() {
		return features
	}
	for line := range strings.Lines(strings.ToUpper(r.text)) {
		name, details, _ := strings.Cut(strings.TrimSpace(line), " ")
		features[name] = details
	}
	return features
}

// loginRefusal explains a reply that turns a user away, or anyone if user is empty.
func (c *conn) loginRefusal(r reply, user string) error {
	switch {
	case r.code == 0:
		return c.err
	case r.code == 421 || crowded.MatchString(r.text):
		return remote.Errorf(remote.Busy, "the server is busy: %s", r)
	case r.code < 500 || r.code == 500 && c.err != nil:
		return remote.Errorf(remote.Faulty, "the server says %s", r)
	case user == "":
		return remote.Errorf(remote.Unauthorized, "the server turns us away: %s", r)
	case user == ":globus-mapping:":
		return remote.Errorf(remote.Unauthorized, "the server has no account for this certificate (%s): ask its admin to map it", r)
	case c.tls == nil && wantsTLS.MatchString(r.text):
		return remote.Errorf(remote.Unauthorized, "the server wants TLS (%s): use ftpes:// in place of ftp://", r)
	}
	return remote.Errorf(remote.Unauthorized, "the server refuses the login as %q (%s): check the user and password, in the URL or ~/.netrc", user, r)
}

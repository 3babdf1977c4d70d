package ftp

import (
	"context"
	"errors"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// An admin can change vsftpd's greeting, but not how it answers TYPE.
const (
	vsftpdGreeting = "vsFTPd"
	vsftpdBinary   = "Switching to Binary mode."
)

var (
	globusGreeting = regexp.MustCompile(`GridFTP Server.*(Globus|Grid Community) Toolkit`)
	quotedPath     = regexp.MustCompile(`"(/(?:[^"]|"")*)"`)
)

// A session is one login, on which commands are pipelined.
type session struct {
	*link
	*control

	greeting reply
	features map[string]string
	// queuesCommands says that the server leaves commands unread until a
	// transfer is over. Others would act on them at once, and spoil it.
	queuesCommands bool
	// delaysPorts says that the server names each data port only after the command that will use it.
	delaysPorts bool
	algorithm   model.Algorithm

	// The next transfer's port, as the server named it, and the connection to that port.
	nextPort   *exchange
	nextData   *dataConn
	preparedAt time.Time
	// expected is an inquiry that was sent before it was asked for.
	expected inquiry
}

func newSession(l *link) *session { return &session{link: l, control: newControl(l.socket, &l.err)} }

// start takes the greeting, secures the connection and logs in.
func (s *session) start(ctx context.Context) error {
	if s.security == implicitTLS {
		if err := s.startTLS(); err != nil {
			return err
		}
	}
	s.greeting = s.await(s.expect(""))
	if s.greeting.code != 220 {
		return s.greetingError(s.greeting)
	}
	s.isGlobus = globusGreeting.MatchString(s.greeting.text)
	s.queuesCommands = s.isGlobus || s.greetsAsVsftpd()
	var err error
	switch s.security {
	case explicitTLS:
		err = s.requestTLS()
	case gsi:
		err = s.startGSI()
	}
	if err != nil {
		return err
	}
	s.greeted()
	var batch *setup
	if err := remote.Login(ctx, s.url, func() (err error) {
		batch, err = s.logIn()
		return err
	}); err != nil {
		return err
	}
	return s.finishSetup(batch)
}

func (s *session) greetsAsVsftpd() bool { return strings.Contains(s.greeting.text, vsftpdGreeting) }

// logIn sends the setup commands too. Where that is safe, it all takes one round trip.
func (s *session) logIn() (*setup, error) {
	user, password := s.login()
	last := s.send("USER " + user)
	// A real password waits to be asked for, in case the server would rather not have it in the clear.
	sendAtOnce := s.queuesCommands && (s.credential.Password == "" || s.security != cleartext)
	var pass *exchange
	if sendAtOnce || s.await(last).code == 331 {
		pass = s.send("PASS " + password)
	}
	var batch *setup
	if s.queuesCommands {
		batch = s.sendSetup()
	}
	if s.await(last).code == 331 {
		last = pass
	}
	if r := s.await(last); !r.ok() {
		return nil, s.loginError(r)
	}
	if batch == nil {
		batch = s.sendSetup()
	}
	return batch, nil
}

// A setup is the commands that follow a login.
type setup struct{ features, binary, home, protection, port *exchange }

func (s *session) sendSetup() *setup {
	batch := &setup{}
	// vsftpd has none of the features that matter here. It would send each line of
	// its list in a packet of its own, which overruns TCP's first window and costs a round trip.
	if !s.greetsAsVsftpd() {
		batch.features = s.send("FEAT")
	}
	batch.binary = s.send("TYPE I")
	batch.home = s.send("PWD")
	s.send("OPTS UTF8 ON") // Servers that refuse it mostly use UTF-8 anyway.
	switch s.security {
	case implicitTLS, explicitTLS:
		s.send("PBSZ 0")
		batch.protection = s.send("PROT P")
	case gsi:
		batch.protection = s.send("DCAU N")
	}
	batch.port = s.askForPort()
	return batch
}

// finishSetup reads the replies, and leaves a data connection on its way.
func (s *session) finishSetup(batch *setup) error {
	// This is the first batch that an unknown server gets, so it shows whether it can take one.
	if !s.queuesCommands && s.security != gsi {
		defer s.limitWaits()()
	}
	s.await(batch.port)
	if errors.Is(s.err, os.ErrDeadlineExceeded) {
		s.server.sequential.Store(true)
		return errRedial
	}
	if s.err != nil || !batch.binary.final.ok() {
		return s.errorOf(batch.binary.final)
	}
	if p := batch.protection; p != nil && !p.final.ok() {
		return remote.Errorf(remote.Unusable,
			"the server refuses %s, which data connections need: %s", p.command, p.final)
	}
	s.queuesCommands = s.queuesCommands || batch.binary.final.text == vsftpdBinary
	if batch.features != nil {
		s.features = parseFeatures(batch.features.final)
	}
	s.abortsWith150 = s.supports("ESTA") // Only Pure-FTPd announces that, and its greeting can be changed.

	// Grid tools write whole paths.
	isGrid := s.security == gsi || strings.Contains(s.greeting.text, "GridFTP")
	if match := quotedPath.FindStringSubmatch(batch.home.final.text); match != nil && !isGrid {
		s.home = strings.ReplaceAll(match[1], `""`, `"`)
	}
	if s.dataTLS() == nil {
		s.algorithm = chooseAlgorithm(s.features)
	}
	if s.security == gsi && s.algorithm == "" {
		return remote.Errorf(remote.Unusable,
			"the server offers no checksum, so nothing could vouch for its data: use its https:// door")
	}
	s.offerDelayedPorts()
	if !s.delaysPorts {
		s.prepareData(batch.port)
	}
	return s.err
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

func (s *session) supports(feature string) bool {
	_, listed := s.features[feature]
	return listed
}

// Close implements remote.Conn. It waits for no reply.
func (s *session) Close() error {
	if s.err == nil {
		s.send("QUIT")
		s.flush()
	}
	s.end(nil)
	s.nextData.close()
	closeSocket(s.life, s.socket)
	return nil
}

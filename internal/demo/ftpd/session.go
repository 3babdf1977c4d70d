package ftpd

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"net"
	"path"
	"strconv"
	"strings"
)

const timeLayout = "20060102150405"

// A Session is one login.
type Session struct {
	// Offset is where REST has asked the next transfer to start.
	Offset int64
	// HangUp closes the session's connections.
	HangUp context.CancelFunc

	ctx     context.Context
	control net.Conn
	files   fs.FS
	dir     string
	passive net.Listener
	release func() // closes passive
}

func newSession(ctx context.Context, control net.Conn, files fs.FS) *Session {
	s := &Session{control: control, files: files, dir: "/", release: func() {}}
	s.ctx, s.HangUp = context.WithCancel(ctx)
	s.own(control)
	return s
}

// own closes c when the session ends, or when the returned function is called.
func (s *Session) own(c io.Closer) (release func()) {
	stop := context.AfterFunc(s.ctx, func() { _ = c.Close() })
	return func() { stop(); _ = c.Close() }
}

// Reply sends one reply.
func (s *Session) Reply(text string) { _, _ = io.WriteString(s.control, text+"\r\n") }

func (s *Session) serve(intercept func(*Session, string, string) bool) {
	s.Reply("220 Ready.")
	for commands := bufio.NewScanner(s.control); commands.Scan(); {
		verb, argument, _ := strings.Cut(commands.Text(), " ")
		verb = strings.ToUpper(verb)
		if intercept == nil || !intercept(s, verb, argument) {
			s.Reply(s.answer(verb, argument))
		}
		if verb == "QUIT" {
			return
		}
		if verb != "REST" {
			s.Offset = 0
		}
	}
}

func (s *Session) answer(verb, argument string) string {
	switch verb {
	case "USER":
		return "230 Logged in."
	case "TYPE", "NOOP", "OPTS":
		return "200 Done."
	case "FEAT":
		return "211-Features:\r\n MLST type*;size*;modify*;\r\n REST STREAM\r\n SIZE\r\n MDTM\r\n EPSV\r\n UTF8\r\n211 End."
	case "PWD":
		return `257 "` + strings.ReplaceAll(s.dir, `"`, `""`) + `"`
	case "QUIT":
		return "221 Goodbye."
	case "REST":
		s.Offset, _ = strconv.ParseInt(argument, 10, 64)
		return "350 Restarting."
	case "EPSV":
		port, err := s.Listen()
		if err != nil {
			return "425 " + err.Error()
		}
		return fmt.Sprintf("229 Passive (|||%d|)", port)
	case "CWD", "SIZE", "MDTM", "RETR", "MLSD", "NLST":
		if !path.IsAbs(argument) {
			argument = path.Join(s.dir, argument)
		}
		return s.access(verb, path.Clean(argument))
	}
	return "502 Not implemented."
}

func (s *Session) access(verb, absolute string) string {
	name := path.Join(".", absolute)
	info, err := fs.Stat(s.files, name)
	switch {
	case err != nil:
		return "550 No such file or directory."
	case info.IsDir() != (verb == "CWD" || verb == "MLSD" || verb == "NLST"):
		return "550 Not that kind of file."
	case verb == "CWD":
		s.dir = absolute
		return "250 Done."
	case verb == "SIZE":
		return fmt.Sprintf("213 %d", info.Size())
	case verb == "MDTM":
		return "213 " + info.ModTime().UTC().Format(timeLayout)
	case verb == "RETR":
		err = s.sendFile(name)
	default:
		err = s.sendListing(name, verb == "MLSD")
	}
	if err != nil {
		return "426 " + err.Error()
	}
	return "226 Sent."
}

func (s *Session) sendFile(name string) error {
	file, err := s.files.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := file.(io.Seeker).Seek(s.Offset, io.SeekStart); err != nil {
		return err
	}
	return s.Send(file)
}

func (s *Session) sendListing(name string, withFacts bool) error {
	entries, err := fs.ReadDir(s.files, name)
	if err != nil {
		return err
	}
	var listing bytes.Buffer
	for _, entry := range entries {
		if info, err := fs.Stat(s.files, path.Join(name, entry.Name())); err == nil && withFacts {
			kind := "file"
			if info.IsDir() {
				kind = "dir"
			}
			fmt.Fprintf(&listing, "type=%s;size=%d;modify=%s; ", kind, info.Size(), info.ModTime().UTC().Format(timeLayout))
		}
		listing.WriteString(entry.Name() + "\r\n")
	}
	return s.Send(&listing)
}

// Listen opens the port for the next data connection.
func (s *Session) Listen() (port int, err error) {
	s.release()
	if s.passive, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		return 0, err
	}
	s.release = s.own(s.passive)
	return s.passive.Addr().(*net.TCPAddr).Port, nil
}

// Send replies 150 and sends content over the data connection. The closing reply is left to the caller.
func (s *Session) Send(content io.Reader) error {
	if s.passive == nil {
		return net.ErrClosed
	}
	data, err := s.passive.Accept()
	if s.release(); err != nil {
		return err
	}
	defer s.own(data)()
	s.Reply("150 Sending.")
	_, err = io.Copy(data, content)
	return err
}

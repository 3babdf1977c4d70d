package ftp_test

import (
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/conformance"
	"github.com/sluice/sluice/transfer/remote"
)

const content = "0123456789"

func at(t testing.TB, d conformance.Door, name string) *url.URL {
	t.Helper()
	u, err := url.Parse(d.Root + name)
	must(t, err)
	return u
}

func dial(t testing.TB, d conformance.Door) remote.Conn {
	t.Helper()
	conn, err := d.Dialer.Dial(t.Context(), at(t, d, ""))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return conn
}

func fetch(t testing.TB, conn remote.Conn, r remote.Request) (*remote.Body, string, error) {
	body, err := conn.Open(t.Context(), r)
	if err != nil {
		return nil, "", err
	}
	defer body.Close()
	data, err := io.ReadAll(body)
	return body, string(data), err
}

func expectRefusal(t *testing.T, err error, verdict remote.Kind, phrase string) {
	t.Helper()
	if !remote.Is(err, verdict) || !strings.Contains(err.Error(), phrase) {
		t.Errorf("got %#v (%v), want verdict %d and %q", err, err, verdict, phrase)
	}
}

// scripted serves content as "file", but gives fixed replies to some commands.
func scripted(t *testing.T, replies map[string]string) conformance.Door {
	return intercepted(t, func(s *ftpd.Session, verb, _ string) bool {
		reply, fixed := replies[verb]
		if fixed {
			s.Reply(reply)
		}
		return fixed
	})
}

func intercepted(t *testing.T, intercept func(s *ftpd.Session, verb, argument string) bool) conformance.Door {
	server, err := ftpd.Start(fstest.MapFS{"file": {Data: []byte(content)}}, ftpd.Options{Intercept: intercept})
	must(t, err)
	t.Cleanup(server.Close)
	return door("ftp://" + server.Address + "/")
}

func expectContent(t *testing.T, d conformance.Door, name string) {
	t.Helper()
	if _, got, err := fetch(t, dial(t, d), remote.Request{URL: at(t, d, name)}); err != nil || got != content {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestAServerWithoutRestartSendsTheWholeFile(t *testing.T) {
	replies := map[string]string{"REST": "502 No."}
	for _, d := range []conformance.Door{scripted(t, replies), sequential(t, scripted(t, replies))} {
		body, got, err := fetch(t, dial(t, d), remote.Request{URL: at(t, d, "file"), Offset: 3, Length: 2})
		if err != nil || got != content || body.Offset != 0 || body.Ranges {
			t.Errorf("got %+v, %q, %v", body, got, err)
		}
	}
}

func TestAShortageOfPortsPasses(t *testing.T) {
	var short atomic.Bool
	d := intercepted(t, func(s *ftpd.Session, verb, _ string) bool {
		refuse := verb == "EPSV" && short.Load()
		if refuse {
			s.Reply("500 Command failed.")
		}
		return refuse
	})
	conn, file := dial(t, d), remote.Request{URL: at(t, d, "file")}
	short.Store(true)
	_, _, err := fetch(t, conn, file) // it has a port already
	must(t, err)
	_, _, err = fetch(t, conn, file)
	expectRefusal(t, err, remote.Busy, "no port")
	short.Store(false)
	if _, got, err := fetch(t, conn, file); err != nil || got != content {
		t.Errorf("got %q, %v", got, err)
	}

	d = scripted(t, map[string]string{"EPSV": "502 No."})
	_, _, err = fetch(t, dial(t, d), remote.Request{URL: at(t, d, "file")})
	expectRefusal(t, err, remote.Unusable, "passive mode")
}

func TestWithoutASizeOnlyTheLastReplyEndsAFile(t *testing.T) {
	for last, want := range map[string]error{"226 Done.": nil, "426 Broken.": io.ErrUnexpectedEOF} {
		d := intercepted(t, func(s *ftpd.Session, verb, _ string) bool {
			switch verb {
			case "SIZE", "MDTM":
				s.Reply("502 No.")
			case "RETR":
				_ = s.Send(strings.NewReader(content))
				s.Reply(last)
			default:
				return false
			}
			return true
		})
		body, got, err := fetch(t, dial(t, d), remote.Request{URL: at(t, d, "file")})
		if !errors.Is(err, want) || got != content || body.Size >= 0 || body.Version != "" {
			t.Errorf("after %q: got %+v, %q, %v", last, body, got, err)
		}
	}
}

func TestAFileRewrittenInPlaceIsNeverWhole(t *testing.T) {
	const size = 32 << 20 // more than sockets hold
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{})
	server.Write(t, "file", make([]byte, size))
	d := door(server.URL)
	body, err := dial(t, d).Open(t.Context(), remote.Request{URL: at(t, d, "file")})
	must(t, err)
	defer body.Close()
	must(t, os.Chtimes(filepath.Join(server.Dir, "file"), time.Time{}, time.Now().Add(time.Hour)))
	if n, err := io.Copy(io.Discard, body); err == nil || n == size {
		t.Errorf("got %d bytes, %v", n, err)
	}
}

func TestWhatMayNotBeReadIsNotCalledMissingOrEmpty(t *testing.T) {
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{})
	testbed.WriteFile(t, filepath.Join(server.Dir, "file"), []byte(content), 0)
	must(t, os.Mkdir(filepath.Join(server.Dir, "dir"), 0o111))
	d := door(server.URL)
	conn := dial(t, d)
	_, _, err := fetch(t, conn, remote.Request{URL: at(t, d, "file")})
	expectRefusal(t, err, remote.Unusable, "may not be read")
	expectRefusal(t, conn.List(t.Context(), at(t, d, "dir/"), func(remote.Entry) error { return nil }), remote.Unusable, "may not be read")
	err = conn.(remote.Uploader).Put(t.Context(), at(t, d, "new"), io.NewSectionReader(strings.NewReader(content), 0, 1), remote.WriteOptions{Replace: true})
	expectRefusal(t, err, remote.Unusable, "denied")
}

func TestTwoSlashesStartAPathAtTheRoot(t *testing.T) {
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{})
	server.Write(t, "file", []byte(content))
	expectContent(t, door(server.URL), server.Dir+"/file")
}

// Some firewalls open the port that PASV names, and know nothing of EPSV.
func TestPASVIsUsedWhereThePortFromEPSVCannotBeReached(t *testing.T) {
	var asked atomic.Int32
	closedPort := testbed.FreePort(t)
	d := intercepted(t, func(s *ftpd.Session, verb, _ string) bool {
		switch verb {
		case "EPSV":
			asked.Add(1)
			s.Reply(fmt.Sprintf("229 Passive (|||%d|)", closedPort))
		case "PASV":
			port, _ := s.Listen()
			s.Reply(fmt.Sprintf("227 Passive (10,0,0,1,%d,%d)", port>>8, port&0xff))
		default:
			return false
		}
		return true
	})
	expectContent(t, d, "file")
	expectContent(t, d, "file")
	if asked.Load() != 1 {
		t.Errorf("EPSV was tried %d times", asked.Load())
	}
}

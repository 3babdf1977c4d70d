package ftp_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/conformance"
	"github.com/sluice/sluice/transfer/remote"
)

func list(t *testing.T, d conformance.Door, dir string) (entries []remote.Entry, err error) {
	err = dial(t, d).List(t.Context(), at(t, d, dir), func(entry remote.Entry) error {
		entries = append(entries, entry)
		return nil
	})
	return entries, err
}

// translated stands before a server, and rewrites its replies.
func translated(t *testing.T, address string, phrases *strings.Replacer) (front string) {
	return relay(t, address, func(server io.Writer, client io.Reader) { _, _ = io.Copy(server, client) },
		func(client io.Writer, server io.Reader) {
			for lines := bufio.NewScanner(server); lines.Scan(); {
				_, _ = io.WriteString(client, phrases.Replace(lines.Text())+"\r\n")
			}
		})
}

// relay passes control connections on to a server, through a function for each direction.
func relay(t *testing.T, address string, up, down func(to io.Writer, from io.Reader)) (front string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	serve := func(client net.Conn) {
		defer client.Close()
		server, err := net.Dial("tcp", address)
		if err != nil {
			return
		}
		defer server.Close()
		go down(client, server)
		up(server, client)
	}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go serve(client)
		}
	}()
	return listener.Addr().String()
}

func TestAListingThatPureFTPdCutsShortFails(t *testing.T) {
	const limit = 20
	server := testbed.PureFTPd(t, "--limitrecursion", fmt.Sprint(limit, ":5"))
	for i := range limit + 5 {
		server.Write(t, fmt.Sprint("many/f", i), nil)
	}
	for i := range limit - 5 {
		server.Write(t, fmt.Sprint("few/f", i), nil)
	}
	must(t, os.Mkdir(filepath.Join(server.Dir, "closed"), 0o111))
	// Debian's build speaks only English, so another language is made up.
	foreign := translated(t, server.Address,
		strings.NewReplacer("Output truncated to", "Blorp", "matches total", "zub", "matches", "zub", "unable to read", "fnord"))
	login := "ftp://" + testbed.FTPUser + ":" + testbed.FTPPassword + "@"
	for name, d := range map[string]conformance.Door{
		"English":          door(login + server.Address + "/"),
		"sequential":       sequential(t, door(login+server.Address+"/")),
		"another language": door(login + foreign + "/"),
	} {
		t.Run(name, func(t *testing.T) {
			_, err := list(t, d, "many/")
			expectRefusal(t, err, remote.Unusable, "cut the listing short")
			if entries, err := list(t, d, "few/"); len(entries) != limit-5 || err != nil {
				t.Errorf("a whole listing gave %d entries, %v", len(entries), err)
			}
			if entries, err := list(t, d, "closed/"); !remote.IsError(err) {
				t.Errorf("a directory that cannot be read gave %d entries, %v", len(entries), err)
			}
		})
	}
}

// listing serves fixed lines for LIST, and the times of files for MDTM.
func listing(t *testing.T, lines string, times map[string]time.Time) conformance.Door {
	return intercepted(t, func(s *ftpd.Session, verb, argument string) bool {
		switch verb {
		case "FEAT":
			s.Reply("211 None.")
		case "LIST":
			_ = s.Send(strings.NewReader(lines))
			s.Reply("226 Sent.")
		case "MDTM":
			s.Reply("213 " + times[filepath.Base(argument)].Format("20060102150405"))
		default:
			return false
		}
		return true
	})
}

func TestAListingCutOffInALineIsMadeUpFromNames(t *testing.T) {
	entries, err := list(t, listing(t, "-rw-r--r-- 1 a a 10 Jan 02 2020 fi", nil), "")
	if len(entries) != 1 || entries[0].Name != "file" || err != nil {
		t.Errorf("got %+v, %v", entries, err)
	}
}

func TestAFilesYearIsTheServersWhateverOurClockSays(t *testing.T) {
	const day = 24 * time.Hour
	for daysAhead := -800; daysAhead <= 800; daysAhead += 50 {
		serverNow := time.Now().UTC().Truncate(time.Minute).Add(time.Duration(daysAhead) * day)
		times := map[string]time.Time{}
		var lines strings.Builder
		for _, age := range []int{0, 45, 90, 135, 179} {
			name, modified := fmt.Sprint("f", age), serverNow.Add(-time.Duration(age)*day)
			times[name] = modified
			fmt.Fprintf(&lines, "-rw-r--r-- 1 a a 10 %s %s\r\n", modified.Format("Jan 02 15:04"), name)
		}
		d := listing(t, lines.String(), times)
		for range 2 { // The second listing relies on what the first has learnt.
			entries, err := list(t, d, "")
			if len(entries) != len(times) || err != nil {
				t.Fatalf("got %+v, %v", entries, err)
			}
			for _, entry := range entries {
				if want := times[entry.Name]; entry.ModTime.Sub(want).Abs() > day { // February 29 may move.
					t.Errorf("with the server %d days ahead, %v was read as %v", daysAhead, want, entry.ModTime)
				}
			}
		}
	}
}

func TestALongListingThatIsStoppedToAskForAYearIsWhole(t *testing.T) {
	const files = 6000
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{})
	server.Write(t, "f0", nil)
	for i := 1; i < files; i++ {
		must(t, os.Link(filepath.Join(server.Dir, "f0"), filepath.Join(server.Dir, fmt.Sprint("f", i))))
	}
	for _, d := range []conformance.Door{door(server.URL), sequential(t, door(server.URL))} {
		if entries, err := list(t, d, ""); len(entries) != files || err != nil {
			t.Errorf("got %d entries, %v", len(entries), err)
		}
	}
}

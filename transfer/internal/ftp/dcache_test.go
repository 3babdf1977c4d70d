package ftp_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/conformance"
	"github.com/sluice/sluice/transfer/remote"
)

// No package of dCache exists. Globus, under dCache's greeting, is a real server that delays its ports in the same way.
func TestDelayedPortsOnASeparateDataNode(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a second loopback address to hand")
	}
	t.Parallel()
	log := filepath.Join(testbed.PublicDir(t), "log")
	testbed.WriteFile(t, log, nil, 0o666)
	must(t, os.Chmod(log, 0o666))
	server := testbed.SplitGridFTP(t, "-banner", "GSI FTP door ready", "-banner-terse", "-log-level", "all", "-logfile", log,
		"-log-module", "stdio:buffer=0")
	conformance.Run(t, conformance.Subject{Door: gridDoor(t, server), Dir: server.Dir, Writable: true, KeepsTimes: true})
	t.Cleanup(func() {
		if said := string(readFile(t, log)); !strings.Contains(said, "[SERVER]: 127 ") {
			t.Error("the server named no delayed port")
		}
	})
}

// The features and refusals are those in the source of dCache's FTP door.
func TestRangesKeepToWhatDCacheAllows(t *testing.T) {
	for _, tc := range []struct {
		name    string
		request remote.Request
		command string
	}{
		{"file", remote.Request{Length: 1000}, "RETR /file"},
		{"file", remote.Request{Offset: 3}, fmt.Sprintf("ERET P 3 %d /file", len(content)-3)},
		{"file", remote.Request{Offset: 3, Length: 1000}, fmt.Sprintf("ERET P 3 %d /file", len(content)-3)},
		{"file", remote.Request{Offset: 3, Length: 2}, "ERET P 3 2 /file"},
		{"a%20b", remote.Request{Offset: 3, Length: 2}, "RETR /a b"},
	} {
		commands := make(chan string, 1)
		d := intercepted(t, func(s *ftpd.Session, verb, argument string) bool {
			switch verb {
			case "FEAT":
				s.Reply("211-OK\r\n SIZE\r\n ERET\r\n MDTM\r\n CKSUM ADLER32,MD5\r\n PASV AllowDelayed\r\n211 End")
			case "SIZE":
				s.Reply(fmt.Sprint("213 ", len(content)))
			case "REST":
				t.Error("REST was sent, after which dCache refuses to send a file")
				s.Reply("350 OK")
			case "RETR", "ERET":
				commands <- verb + " " + argument
				s.Reply("452 File is unavailable")
			default:
				return false
			}
			return true
		})
		tc.request.URL = at(t, d, tc.name)
		_, err := dial(t, d).Open(t.Context(), tc.request)
		if !remote.IsError(err) || len(commands) == 0 {
			t.Fatalf("got %v", err)
		}
		if got := <-commands; got != tc.command {
			t.Errorf("for %+v it sent %q; want %q", tc.request, got, tc.command)
		}
	}
}

package ftp_test

import (
	"bytes"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/conformance"
	"github.com/sluice/sluice/transfer/remote"
)

func gridDoor(t *testing.T, server *testbed.FTPServer) conformance.Door {
	login := proxy(t, server.CA, testbed.GridUser)
	login.Origin, login.CA = server.URL, server.CA.CertFile
	return door(server.URL, login)
}

func TestLongCommandsSurviveGSI(t *testing.T) {
	server, name := testbed.GridFTP(t), strings.Repeat(strings.Repeat("d", 200)+"/", 12)+"file"
	server.Write(t, name, []byte(content))
	expectContent(t, gridDoor(t, server), name)
}

func TestAProxyThatIsBeingRenewedIsAwaited(t *testing.T) {
	server := testbed.GridFTP(t)
	login := proxy(t, server.CA, testbed.GridUser)
	login.Origin, login.CA = server.URL, server.CA.CertFile
	d := door(server.URL, login)
	server.Write(t, "file", []byte(content))
	expectContent(t, d, "file")
	must(t, os.Remove(login.CertFile))
	_, err := d.Dialer.Dial(t.Context(), at(t, d, ""))
	expectRefusal(t, err, remote.Expired, "no such file")
}

func TestSmallFilesDoNotUseUpGridFTPsPorts(t *testing.T) {
	const ports = 40
	server := testbed.GridFTPWithPorts(t, ports)
	server.Write(t, "file", []byte(content))
	d := gridDoor(t, server)
	conn := dial(t, d)
	for range 2 * ports {
		_, _, err := fetch(t, conn, remote.Request{URL: at(t, d, "file")})
		must(t, err)
	}
}

func TestGridFTPSendsNothingPastARange(t *testing.T) {
	server, l := testbed.AnonymousGridFTP(t), link.New(link.Shape{RTT: 10 * time.Millisecond})
	defer l.Close()
	server.Write(t, "file", bytes.Repeat([]byte(content), 1<<20))
	d := door(server.Over(l))
	conn := dial(t, d)
	before := l.Counts().Down
	_, got, err := fetch(t, conn, remote.Request{URL: at(t, d, "file"), Offset: 1003, Length: 4})
	if carried := l.Counts().Down - before; err != nil || got != "3456" || carried > 1000 {
		t.Errorf("got %q, %v, for %d bytes on the link", got, err, carried)
	}
	if conn.(remote.Checksummer).Algorithm() == "" {
		t.Error("its checksum is not used")
	}
}

func TestARevokedGridHostIsRefused(t *testing.T) {
	server := testbed.GridFTP(t)
	authority := server.CA
	authority.CertFile = testbed.WriteFile(t, filepath.Join(t.TempDir(), "ca.pem"), readFile(t, server.CA.CertFile), 0o644)
	authority.Revoke(t, server.Cert)
	login := proxy(t, server.CA, testbed.GridUser)
	login.Origin, login.CA = server.URL, filepath.Dir(authority.CertFile)
	d := door(server.URL, login)
	_, err := d.Dialer.Dial(t.Context(), at(t, d, ""))
	expectRefusal(t, err, remote.Unauthorized, "revoked")
}

func readFile(t *testing.T, name string) []byte {
	content, err := os.ReadFile(name)
	must(t, err)
	return content
}

func TestGridFTPWithASeparateDataNode(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has a second loopback address to hand")
	}
	server := testbed.SplitGridFTP(t)
	server.Write(t, "file", []byte(content))
	expectContent(t, gridDoor(t, server), "file")
}

func TestDCachesNameForItsChecksumsIsKnown(t *testing.T) {
	d := scripted(t, map[string]string{"FEAT": "211-OK\r\n CKSUM ADLER32,MD5\r\n211 End", "CKSM": "213 0aff020e"})
	body, _, err := fetch(t, dial(t, d), remote.Request{URL: at(t, d, "file")})
	if err != nil || body.Digest != "adler32:0aff020e" {
		t.Errorf("got %+v, %v", body, err)
	}
}

package sftp

import (
	"encoding/pem"
	"io"
	"io/fs"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"
	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// atHome starts a server, and moves into a home that has its keys.
func atHome(t *testing.T) testbed.SSHServer {
	s := testbed.SSHD(t)
	t.Setenv("HOME", s.Home)
	t.Setenv("SSH_AUTH_SOCK", "")
	return s
}

func dial(t *testing.T, location string, o remote.Options) (remote.Conn, *url.URL, error) {
	u, err := url.Parse(location)
	must(t, err)
	conn, err := New(remote.NewAccess(o)).Dial(t.Context(), u)
	if err == nil {
		t.Cleanup(func() { conn.Close() })
	}
	return conn, u, err
}

func isRefused(t *testing.T, location string, o remote.Options, advice string) {
	t.Helper()
	if _, _, err := dial(t, location, o); !remote.Is(err, remote.Unauthorized) || !strings.Contains(err.Error(), advice) {
		t.Errorf("got %v, want a refusal with %q", err, advice)
	}
}

func TestHostKeyIsAlwaysChecked(t *testing.T) {
	s := atHome(t)
	known, err := os.ReadFile(s.KnownHosts)
	must(t, err)
	host, key, _ := strings.Cut(string(known), " ")
	host, _, _ = strings.Cut(host, ",")
	testbed.WriteFile(t, s.KnownHosts, []byte("# hashed\n"+knownhosts.HashHostname(host)+" "+key), 0o600)
	_, _, err = dial(t, s.URL, remote.Options{})
	must(t, err)

	for content, advice := range map[string]string{
		host + " " + string(testbed.NewSSHKey(t, filepath.Join(t.TempDir(), "key"))): "is not the one in",
		"elsewhere " + key:                  "connect once with ssh",
		string(known) + "@revoked * " + key: "revoked",
	} {
		testbed.WriteFile(t, s.KnownHosts, []byte(content), 0o600)
		isRefused(t, s.URL, remote.Options{}, advice)
	}
	must(t, os.Remove(s.KnownHosts))
	isRefused(t, s.URL, remote.Options{}, "connect once with ssh")
}

func TestLockedKeyIsUsedThroughTheAgent(t *testing.T) {
	s := atHome(t)
	isRefused(t, s.URL, remote.Options{NoAmbient: true}, "refused the login")
	plain, err := os.ReadFile(s.KeyFile)
	must(t, err)
	key, err := ssh.ParseRawPrivateKey(plain)
	must(t, err)
	locked, err := ssh.MarshalPrivateKeyWithPassphrase(key, "", []byte("passphrase"))
	must(t, err)
	testbed.WriteFile(t, s.KeyFile, pem.EncodeToMemory(locked), 0o600)
	isRefused(t, s.URL, remote.Options{}, "passphrase protected")

	socket := filepath.Join(testbed.PublicDir(t), "agent")
	process := exec.CommandContext(t.Context(), testbed.Program(t, "ssh-agent"), "-D", "-a", socket)
	must(t, process.Start())
	t.Cleanup(func() { _ = process.Wait() })
	var conn net.Conn
	testbed.Await(t, "the agent listens", func() bool { conn, err = net.Dial("unix", socket); return err == nil })
	defer conn.Close()
	must(t, agent.NewClient(conn).Add(agent.AddedKey{PrivateKey: key}))
	t.Setenv("SSH_AUTH_SOCK", socket)
	_, _, err = dial(t, s.URL, remote.Options{})
	must(t, err)
	isRefused(t, s.URL, remote.Options{NoAmbient: true}, "refused the login")
}

// With its usual settings, OpenSSH drops some of the connections past the tenth that have yet to log in.
func TestManyLoginsAtOnce(t *testing.T) {
	l := link.New(link.Shape{RTT: 10 * time.Millisecond})
	t.Cleanup(l.Close)
	u, err := url.Parse(atHome(t).Over(t, l).URL)
	must(t, err)
	dialer := New(remote.NewAccess(remote.Options{}))
	var logins errgroup.Group
	for range 3 * maxStartups {
		logins.Go(func() error {
			conn, err := dialer.Dial(t.Context(), u)
			if err != nil {
				return err
			}
			return conn.Close()
		})
	}
	must(t, logins.Wait())
}

// begin stores a file of two windows, and reads its first byte.
func begin(t *testing.T, s testbed.SSHServer) *remote.Body {
	s.Write(t, "file", make([]byte, 2*maxWindow))
	conn, u, err := dial(t, s.URL+"file", remote.Options{})
	must(t, err)
	body, err := conn.Open(t.Context(), remote.Request{URL: u})
	must(t, err)
	t.Cleanup(func() { body.Close() })
	_, err = body.Read(make([]byte, 1))
	must(t, err)
	return body
}

func TestManyReadsAreInFlight(t *testing.T) {
	l := link.New(link.Shape{RTT: 10 * time.Millisecond})
	t.Cleanup(l.Close)
	begin(t, atHome(t).Over(t, l))
	testbed.Await(t, "a window has come though one byte was read", func() bool { return l.Counts().Down >= maxWindow })
}

func TestAFileRewrittenInPlaceIsNeverWhole(t *testing.T) {
	s := atHome(t)
	body := begin(t, s)
	must(t, os.Chtimes(filepath.Join(s.Dir, "file"), time.Time{}, time.Now().Add(time.Hour)))
	if n, err := io.Copy(io.Discard, body); err == nil || n >= 2*maxWindow-1 {
		t.Errorf("the rest came as %d bytes, %v", n, err)
	}
}

func TestAFurtherRangeIsOfTheFileThatHasTheNameNow(t *testing.T) {
	s := atHome(t)
	conn, u, err := dial(t, s.URL+"file", remote.Options{})
	must(t, err)
	for _, content := range []string{"old file", "newer file"} {
		s.Write(t, "next", []byte(content))
		must(t, os.Rename(filepath.Join(s.Dir, "next"), filepath.Join(s.Dir, "file")))
		body, err := conn.Open(t.Context(), remote.Request{URL: u, Length: 3})
		must(t, err)
		if got, err := io.ReadAll(body); string(got) != content[:3] || int(body.Size) != len(content) {
			t.Errorf("%q began with %q of %d bytes, %v", content, got, body.Size, err)
		}
		must(t, body.Close())
	}
}

func TestABrokenLinkIsListed(t *testing.T) {
	s := atHome(t)
	must(t, os.Symlink("nowhere", filepath.Join(s.Dir, "broken")))
	conn, u, err := dial(t, s.URL, remote.Options{})
	must(t, err)
	var listed []remote.Entry
	must(t, conn.List(t.Context(), u, func(entry remote.Entry) error { listed = append(listed, entry); return nil }))
	if len(listed) != 1 || listed[0].Name != "broken" {
		t.Errorf("listed %+v", listed)
	}
}

func FuzzNames(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x01\x00\x00\x00\x01a\x00\x00\x00\x00\x80\x00\x00\x01\xff\xff\xff\xff\x00\x00\x00\x07\x00\x00\x00\x00"))
	f.Add([]byte("\xff\xff\xff\xff"))
	f.Fuzz(func(t *testing.T, data []byte) {
		listed := 0
		_ = (&packet{String: data}).names(func(entry remote.Entry, _ fs.FileMode) error {
			if listed++; listed > len(data)/12 || entry.Size < model.UnknownSize {
				t.Fatalf("entry %d of %d bytes is %+v", listed, len(data), entry)
			}
			return nil
		})
	})
}

package main

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/conformance"
	"github.com/sluice/sluice/model"
)

// startSums starts a run whose tasks print the digest and the path of their files.
func (u *user) startSums(args ...string) *process {
	u.t.Helper()
	return u.start(slices.Concat([]string{"run"}, args, []string{"--shell", `printf '%.64s %s\n' "$(sha256sum < {})" {path}`})...)
}

// summed checks that the tasks of startSums saw each of these files once, whole, and no other.
func (p *process) summed(files fs.FS) *process {
	p.t.Helper()
	var want []string
	if err := fs.WalkDir(files, ".", func(name string, _ fs.DirEntry, err error) error {
		if content, unread := fs.ReadFile(files, name); unread == nil {
			want = append(want, fmt.Sprintf("%x %s\n", sha256.Sum256(content), name))
		}
		return err
	}); err != nil {
		p.t.Fatal(err)
	}
	slices.Sort(want)
	if got := slices.Sorted(strings.Lines(p.stdout.String())); !slices.Equal(got, want) {
		p.t.Errorf("tasks saw\n%s\nwant\n%s\n%s", strings.Join(got, ""), strings.Join(want, ""), &p.stderr)
	}
	return p
}

// generateInto fills a server's directory with generated files.
func generateInto(t *testing.T, dir string, spec dataset.Spec) fs.FS {
	t.Helper()
	files := dataset.New(spec)
	if err := os.CopyFS(dir, files); err != nil {
		t.Fatal(err)
	}
	return files
}

// faultyFTP serves files with faults that real servers do not produce on demand.
func faultyFTP(t *testing.T, files fs.FS, intercept func(s *ftpd.Session, verb, argument string) bool) (url string) {
	t.Helper()
	server, err := ftpd.Start(files, ftpd.Options{Intercept: intercept})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return "ftp://" + server.Address + "/"
}

func TestFTPLoginCapIsLearnt(t *testing.T) {
	t.Parallel()
	for _, logins := range []int{1, 3} {
		t.Run(fmt.Sprint(logins), func(t *testing.T) {
			t.Parallel()
			server, l := testbed.Vsftpd(t, testbed.VsftpdOptions{MaxLogins: logins}), link.New(link.Shape{RTT: 4 * time.Millisecond})
			defer l.Close()
			for i := range 6 { // later listings compete with fetches
				generateInto(t, filepath.Join(server.Dir, fmt.Sprint("night", i)), dataset.Spec{Files: 20, Size: 5000, Seed: uint64(i)})
			}
			newUser(t).startSums(server.Over(l), "--retries", "0").wait(0).summed(os.DirFS(server.Dir))
			if tries := l.Counts().Connections; tries > 60 {
				t.Errorf("%d logins were tried for 120 files", tries)
			}
		})
	}
}

func TestFTPListingWithLinksAndOddNames(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(testing.TB) *testbed.FTPServer{
		"LIST": func(t testing.TB) *testbed.FTPServer { return testbed.Vsftpd(t, testbed.VsftpdOptions{}) },
		"MLSD": testbed.Pyftpdlib,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := start(t)
			for _, name := range append([]string{".hidden", "sub [dir]/inner"}, conformance.OddNames...) {
				server.Write(t, name, []byte(strings.Repeat(name, 100)))
			}
			if err := os.Symlink("sub [dir]/inner", filepath.Join(server.Dir, "a link")); err != nil {
				t.Fatal(err)
			}
			newUser(t).startSums(server.URL).wait(0).summed(os.DirFS(server.Dir))
		})
	}
}

func TestFTPListingDropsNothingSilently(t *testing.T) {
	t.Parallel()
	files := fstest.MapFS{"plain": {Data: []byte("one")}, "odd one": {Data: []byte("two")}, "sub/inner": {Data: []byte("three")}}
	garbled := func(withNames bool) string {
		return faultyFTP(t, files, func(s *ftpd.Session, verb, _ string) bool {
			switch {
			case verb == "MLSD" || verb == "NLST" && !withNames:
				s.Reply("502 No.")
			case verb == "LIST":
				_ = s.Send(strings.NewReader("ODD ONE;1   2  1-MAR-2019 14:05\r\n"))
				s.Reply("226 Sent.")
			default:
				return false
			}
			return true
		})
	}
	newUser(t).startSums(garbled(true)).wait(0).summed(files)
	newUser(t).startSums(garbled(false)).wait(2).says("ODD ONE;1", "cannot be read")

	server := testbed.Vsftpd(t, testbed.VsftpdOptions{})
	server.Write(t, "good", []byte("one"))
	if err := os.Symlink("nowhere", filepath.Join(server.Dir, "broken")); err != nil {
		t.Fatal(err)
	}
	newUser(t).startSums(server.URL).wait(1).says("broken", "no such file").summed(os.DirFS(server.Dir))
}

func TestFTPSourceWithNoFilesIsAnError(t *testing.T) {
	t.Parallel()
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{})
	newUser(t).startSums(server.URL+"absent/").wait(2).says("absent", "no such")
	newUser(t).startSums(server.URL).wait(2).says("no files")
}

func TestFTPAllTheDataButNo226(t *testing.T) {
	t.Parallel()
	for name, hangsUp := range map[string]bool{"silence": false, "hang-up": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := fstest.MapFS{"file": {Data: bytes.Repeat([]byte("data"), 1000)}}
			var sent atomic.Int32
			url := faultyFTP(t, files, func(s *ftpd.Session, verb, _ string) bool {
				if verb != "RETR" {
					return false
				}
				sent.Add(1)
				if _ = s.Send(bytes.NewReader(files["file"].Data)); hangsUp {
					s.HangUp()
				}
				return true
			})
			newUser(t).startSums(url).wait(0).summed(files)
			if sent.Load() != 1 {
				t.Errorf("the file was fetched %d times", sent.Load())
			}
		})
	}
}

func TestFTPHalfTheDataAndA226(t *testing.T) {
	t.Parallel()
	files := dataset.New(dataset.Spec{Files: 1, Size: 100_000})
	content, _ := fs.ReadFile(files, "f000000.dat")
	var sent atomic.Int64
	url := faultyFTP(t, files, func(s *ftpd.Session, verb, _ string) bool {
		if verb != "RETR" {
			return false
		}
		part := content[s.Offset:min(s.Offset+50_000, 100_000)]
		sent.Add(int64(len(part)))
		_ = s.Send(bytes.NewReader(part))
		s.Reply("226 Sent.")
		return true
	})
	newUser(t).startSums(url).wait(0).summed(files)
	if sent.Load() != 100_000 {
		t.Errorf("%d bytes were sent, so the file was not resumed", sent.Load())
	}
}

func TestFTPIgnoresTheAddressInPASV(t *testing.T) {
	t.Parallel()
	// Nothing listens at that address, since the server does only at 127.0.0.1.
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{Settings: []string{"cmds_denied=EPSV", "pasv_address=127.9.9.9"}})
	files := generateInto(t, server.Dir, dataset.Spec{Files: 10, Size: 1000})
	newUser(t).startSums(server.URL).wait(0).summed(files)
}

func TestFTPPasswords(t *testing.T) {
	t.Parallel()
	server := testbed.Vsftpd(t, testbed.VsftpdOptions{Password: "s3cret"})
	files := generateInto(t, server.Dir, dataset.Spec{Files: 3, Size: 1000})
	newUser(t).startSums("ftp://ftp:s3cret@" + server.Address + "/").wait(0).summed(files)

	u := newUser(t)
	u.write("netrc", "machine 127.0.0.1 login ftp password s3cret\n")
	u.env = append(u.env, "NETRC="+u.path("netrc"))
	u.startSums(server.URL).wait(0).summed(files)

	refused := newUser(t).startSums("ftp://ftp:wr0ng@" + server.Address + "/").wait(2).says("refuses the login")
	if strings.Contains(refused.stderr.String(), "wr0ng") {
		t.Errorf("the password is shown:\n%s", &refused.stderr)
	}
}

// heldSums is a command that tells when it has started, and then waits to be let through.
const heldSums = `touch started; until [ -e open ]; do sleep 0.02; done; printf '%.64s %s\n' "$(sha256sum < {})" {path}`

func (u *user) awaitFile(name string) {
	u.t.Helper()
	testbed.Await(u.t, name+" exists", func() bool { _, err := os.Stat(u.path(name)); return err == nil })
}

func (p *process) awaitSaying(phrase string) {
	p.t.Helper()
	testbed.Await(p.t, "sluice says "+phrase, func() bool {
		select {
		case <-p.exited:
			if !strings.Contains(p.stderr.String(), phrase) {
				p.t.Fatalf("sluice exited without saying %q:\n%s", phrase, &p.stderr)
			}
		default:
		}
		return strings.Contains(p.stderr.String(), phrase)
	})
}

func TestFTPServerRestartsInMidRun(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	server, u := testbed.Vsftpd(t, testbed.VsftpdOptions{}), newUser(t)
	files := generateInto(t, server.Dir, dataset.Spec{Files: 30, Size: 100_000})
	p := u.start("run", server.URL, "--budget", "500kB", "--retries", "0", "--shell", heldSums)
	u.awaitFile("started")
	server.Stop()
	u.write("open", "")
	p.awaitSaying("refused")
	server.Start()
	p.wait(0).summed(files)
}

func TestFTPResumesAfterEveryReset(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	server, l := testbed.GridFTP(t), link.New(link.Shape{RTT: 10 * time.Millisecond, Window: 30_000})
	defer l.Close()
	const total = 24_000_000
	files := generateInto(t, server.Dir, dataset.Spec{Files: 2, Size: total / 2})
	u, _ := gridUser(t, server)
	p := u.startSums(server.Over(l), "--retries", "0", "--max-streams", "4")
	for fifth := range model.Bytes(4) {
		testbed.Await(t, "another fifth has crossed", func() bool { return l.Counts().Down > (fifth+1)*total/5 })
		l.Reset()
	}
	p.wait(0).summed(files)
	if carried := l.Counts().Down; carried > total*5/4 {
		t.Errorf("%v crossed the link for %v of files", carried, model.Bytes(total))
	}
}

func TestFTPS(t *testing.T) {
	t.Parallel()
	for name, mode := range map[string]testbed.TLSMode{"explicit": testbed.ExplicitTLS, "implicit": testbed.ImplicitTLS} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, u := testbed.Vsftpd(t, testbed.VsftpdOptions{TLS: mode}), newUser(t)
			files := generateInto(t, server.Dir, dataset.Spec{Files: 20, Size: 200_000, Spread: 1.5})
			u.startSums(server.URL).wait(2).says("X509_CERT_DIR")
			u.env = append(u.env, "X509_CERT_DIR="+filepath.Dir(server.CA.CertFile))
			u.startSums(server.URL).wait(0).summed(files)
		})
	}
}

// gridUser has a proxy for server, which renew replaces.
func gridUser(t *testing.T, server *testbed.FTPServer) (u *user, renew func(expires time.Time)) {
	u = newUser(t)
	u.env = append(u.env, "X509_CERT_DIR="+filepath.Dir(server.CA.CertFile), "X509_USER_PROXY="+u.path("proxy"))
	renew = func(expires time.Time) {
		if err := os.Rename(server.CA.GridProxy(t, testbed.GridUser, expires), u.path("proxy")); err != nil {
			t.Fatal(err)
		}
	}
	renew(time.Now().Add(time.Hour))
	return u, renew
}

func TestGridFTPWaitsForAnExpiredProxyToBeRenewed(t *testing.T) {
	testbed.Slow(t)
	t.Parallel()
	server := testbed.GridFTP(t)
	files := generateInto(t, server.Dir, dataset.Spec{Files: 30, Size: 100_000})
	u, renew := gridUser(t, server)
	p := u.start("run", server.URL, "--budget", "500kB", "--retries", "0", "--shell", heldSums)
	u.awaitFile("started")
	renew(time.Now().Add(-time.Minute))
	server.Stop() // sessions outlive a proxy, so end them
	server.Start()
	u.write("open", "")
	p.awaitSaying("expired")
	renew(time.Now().Add(time.Hour))
	p.wait(0).summed(files)
}

func TestGridFTPServerThatInsistsOnEncryptedData(t *testing.T) {
	t.Parallel()
	server := testbed.GridFTPWithPorts(t, 100, "-encrypt-data")
	server.Write(t, "file", []byte("data"))
	u, _ := gridUser(t, server)
	u.runCapped(2, "run", server.URL, "--", "true").says("https://")
}

func TestGridFTPSaysAtOnceThatTheProxyHasExpired(t *testing.T) {
	t.Parallel()
	server := testbed.GridFTP(t)
	files := generateInto(t, server.Dir, dataset.Spec{Files: 3, Size: 1000})
	u, renew := gridUser(t, server)
	renew(time.Now().Add(-time.Minute))
	p := u.startSums(server.URL)
	p.awaitSaying("expired")
	renew(time.Now().Add(time.Hour))
	p.wait(0).summed(files)
}

func TestFTPDataIsHeldToTheServersChecksum(t *testing.T) {
	t.Parallel()
	for name, size := range map[string]int{"asked with the data": 1000, "asked afterwards": 5 << 20} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			files := fstest.MapFS{"file": {Data: bytes.Repeat([]byte("d"), size)}}
			var spoiled atomic.Bool
			url := faultyFTP(t, files, func(s *ftpd.Session, verb, _ string) bool {
				switch {
				case verb == "FEAT":
					s.Reply("211-Features:\r\n MLST\r\n CKSM MD5:10;SHA256:11;\r\n211 End.")
				case verb == "CKSM":
					s.Reply(fmt.Sprintf("213 %x", sha256.Sum256(files["file"].Data)))
				case verb == "RETR" && !spoiled.Swap(true):
					_ = s.Send(io.MultiReader(strings.NewReader("X"), bytes.NewReader(files["file"].Data[s.Offset+1:])))
					s.Reply("226 Sent.")
				default:
					return false
				}
				return true
			})
			newUser(t).startSums(url).wait(0).summed(files)
		})
	}
}

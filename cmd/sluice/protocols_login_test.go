package main

import (
	"crypto/rand"
	"fmt"
	"net/url"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed"
)

// tokenServer serves its file "data" to any bearer, and notes in the user's "tokens" who that was.
func tokenServer(t *testing.T, u *user, ca testbed.Identity) testbed.Server {
	s := testbed.NginxTLS(t, ca, fmt.Sprintf(`dav_methods PUT; access_log %s logins; if ($http_authorization = "") { return 401; }`, u.path("tokens")))
	s.Write(t, "data", []byte("data"))
	u.env = append(u.env, "X509_CERT_DIR="+ca.CertFile, "BEARER_TOKEN=hush", "SLUICE_TRUSTED_HOSTS=")
	return s
}

func TestAStrangersListGetsNoToken(t *testing.T) {
	t.Parallel()
	u, ca := newUser(t), testbed.NewCA(t)
	s := tokenServer(t, u, ca)
	s.Write(t, "list", []byte(s.URL+"data\n"))
	u.write("list", s.URL+"data\n")
	redirecting := testbed.NginxTLS(t, ca, "return 302 "+s.URL+"data;")
	u.copying(1, "--list", "list").says("SLUICE_TRUSTED_HOSTS")
	u.copying(2, "--list", s.URL+"list").says("SLUICE_TRUSTED_HOSTS")
	u.copying(2, redirecting.URL+"data").says("SLUICE_TRUSTED_HOSTS")
	site := u.serve("")
	site.run(1, "submit", "--name", "job", "--list", "list", "--wait", "--", "true")
	site.kill()
	if seen := u.read("tokens"); !strings.Contains(seen, "401 -") || strings.Contains(seen, "hush") {
		t.Fatalf("the server saw:\n%s", seen)
	}

	u.run(0, "run", s.URL+"data", "--dir", "own", "--dry-run", "--", "true")
	u.copying(0, s.URL+"data", "--dir", "own").hides("hush")
	u.run(0, "run", "--list", "list", "--dir", "own", "--upload-to", s.URL, "--", "cp", "{}", "{out}/result")
}

func TestAStrangersListGetsNoPasswordInTheClear(t *testing.T) {
	t.Parallel()
	server, u := testbed.Vsftpd(t, testbed.VsftpdOptions{Password: "hush"}), newUser(t)
	server.Write(t, "data", []byte("data"))
	u.write("netrc", "machine 127.0.0.1 login ftp password hush\n")
	u.write("list", server.URL+"data\n")
	u.env = append(u.env, "NETRC="+u.path("netrc"), "SLUICE_TRUSTED_HOSTS=")
	u.copying(1, "--list", "list").says("add ftp://" + server.Address + " to SLUICE_TRUSTED_HOSTS").hides("hush")
	u.env = append(u.env, "SLUICE_TRUSTED_HOSTS=ftp://"+server.Address)
	u.copying(0, "--list", "list")
}

func TestSFTPPasswords(t *testing.T) {
	t.Parallel()
	password := "p@ss/ " + rand.Text() // it opens this user's files, so nobody may guess it
	s := testbed.SSHDWithPassword(t, "alice", password)
	if err := os.Remove(s.KeyFile); err != nil {
		t.Fatal(err)
	}
	files := generateInto(t, s.Dir, dataset.Spec{Files: 3, Size: 1000})
	withLogin := func(password string) string {
		return strings.Replace(s.URL, "alice", url.UserPassword("alice", password).String(), 1)
	}
	u := newUser(t)
	u.env = append(u.env, "HOME="+s.Home, "SSH_AUTH_SOCK=", "NETRC="+u.path("netrc"))
	u.startSums(s.URL).wait(2).says("refused the login", "~/.netrc")
	u.startSums(withLogin("mistaken")).wait(2).says("refused the login").hides("mistaken")
	u.startSums(withLogin(password)).wait(0).summed(files).hides(password[6:])
	u.write("netrc", fmt.Sprintf("machine 127.0.0.1 login alice password %q\n", password))
	u.startSums(strings.Replace(s.URL, "alice@", "", 1)).wait(0).summed(files)
}

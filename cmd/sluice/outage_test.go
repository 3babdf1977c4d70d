package main

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
)

// These tests are here because only a whole process can be put at the near end of a wire.

func TestAnOutageOnRealTCPIsRiddenOutOnFreshConnections(t *testing.T) {
	t.Parallel()
	const streams, files, size = 3, 3, 1 << 20
	for name, serve := range map[string]func(*testing.T, *user) testbed.Server{
		"http": func(t *testing.T, _ *user) testbed.Server { return testbed.Nginx(t) },
		"https": func(t *testing.T, u *user) testbed.Server {
			ca := testbed.NewCA(t)
			u.env = append(u.env, "X509_CERT_DIR="+ca.CertFile)
			return testbed.NginxTLS(t, ca)
		},
		"ftp that counts logins": func(t *testing.T, _ *user) testbed.Server {
			s := testbed.Vsftpd(t, testbed.VsftpdOptions{MaxLogins: streams})
			return testbed.Server{URL: strings.TrimSuffix(s.URL, "/") + "/", Dir: s.Dir}
		},
		"sftp": func(t *testing.T, u *user) testbed.Server {
			s := testbed.SSHD(t)
			u.env = append(u.env, "HOME="+s.Home, "SSH_AUTH_SOCK=")
			return s.Server
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w, u := testbed.Wire(t, wire.Config{RTT: 20 * time.Millisecond, Rate: 2e6}), newUser(t)
			s := testbed.At(t, w.Far, func() testbed.Server { return serve(t, u) })
			for i := range files {
				s.Write(t, fmt.Sprint("f", i), seeded(byte(i), size))
			}
			// With no stall timeout to speak of, only the test of the path can replace a connection.
			args := copyArgs(s.URL, "--max-streams", fmt.Sprint(streams), "--stall", "1h")
			p := testbed.At(t, w.Near, func() *process { return u.start(args...) })
			testbed.Await(t, "a third has arrived", func() bool { return w.Counts().Received > files*size/3 })

			w.Cut()
			before, cutAt := w.Counts(), time.Now()
			testbed.Await(t, "the path has been tested again and again", func() bool {
				return w.Counts().Dials >= before.Dials+8+streams
			})
			during, outage := w.Counts(), time.Since(cutAt)
			w.Restore()
			p.wait(0)

			for i := range files {
				u.holds(fmt.Sprint("f", i), seeded(byte(i), size))
			}
			if tests := during.Dials - before.Dials - streams; float64(tests) > 5*outage.Seconds() {
				t.Errorf("%d dials in an outage of %v", tests, outage)
			}
			after := w.Counts()
			if after.Dials < during.Dials+2 { // One is the test that got through.
				t.Error("it waited on the old connections")
			}
			if after.Received > files*size*3/2 {
				t.Errorf("%d bytes were sent for %d", after.Received, files*size)
			}
		})
	}
}

package main

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// A served site is a real `sluice serve` in a user's default directory.
type servedSite struct {
	*user
	daemon *process
	url    string
	port   int // which it keeps through restarts
	admin  *apitest.Caller
}

// serveSite starts a daemon with a configuration, in which $HERE is the user's directory.
func serveSite(t testing.TB, config string, env ...string) *servedSite {
	t.Helper()
	return newUser(t).serve(config, env...)
}

// noDaemonNamed keeps the tests from a daemon of whoever runs them.
var noDaemonNamed = []string{"SLUICE_SERVER=", "SLUICE_TOKEN=", "SLUICE_DIR="}

func (u *user) serve(config string, env ...string) *servedSite {
	u.t.Helper()
	s := &servedSite{user: u}
	s.env = slices.Concat(s.env, noDaemonNamed, env)
	s.configure(config)
	s.restart()
	return s
}

func (s *servedSite) configure(config string) {
	testbed.WriteFile(s.t, s.path("site.yaml"), []byte(strings.ReplaceAll(config, "$HERE", s.dir)), 0o600)
}

// begin starts the daemon, and does not wait for it.
func (s *servedSite) begin() {
	s.t.Helper()
	if s.port == 0 {
		s.port = testbed.FreePort(s.t)
	}
	s.daemon = s.start("serve", "--config", "site.yaml", "--listen", fmt.Sprint("127.0.0.1:", s.port))
}

func (s *servedSite) restart() {
	s.t.Helper()
	s.begin()
	s.daemon.awaitSaying("serving")
	s.url = strings.TrimSpace(s.read(".sluice/sluice.url"))
	s.admin = s.as(strings.TrimSpace(s.read(".sluice/sluice.token")))
}

func (s *servedSite) kill() {
	s.daemon.signal(syscall.SIGKILL)
	s.daemon.wait(-1)
}

// shows checks that standard output holds each phrase.
func (p *process) shows(phrases ...string) *process {
	p.t.Helper()
	apitest.MustContain(p.t, p.stdout.String(), phrases...)
	return p
}

func (s *servedSite) as(token string) *apitest.Caller {
	s.t.Helper()
	return apitest.NewCaller(s.t, client.Options{URL: s.url, Token: token, CertificatePEM: s.read(".sluice/sluice.crt")})
}

// grant makes a token for an account or, for a worker, a job.
func (s *servedSite) grant(role api.Role, name string) *apitest.Caller {
	s.t.Helper()
	return s.as(strings.TrimSpace(s.run(0, "token", "create", string(role), name).stdout.String()))
}

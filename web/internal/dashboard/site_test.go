package dashboard_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/history"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

var binDir string

func TestMain(m *testing.M) {
	binDir, _ = os.MkdirTemp("", "sluice-dashboard-") // build reports a failure
	defer os.RemoveAll(binDir)
	m.Run()
}

// build makes the real binary, with the race detector if the tests have it.
var build = sync.OnceValues(func() ([]byte, error) {
	return exec.Command("go", "build", fmt.Sprint("-race=", testbed.Racing()), "-o", binDir, "../../../cmd/sluice").CombinedOutput()
})

func binary(t testing.TB) string {
	t.Helper()
	if said, err := build(); err != nil {
		t.Fatalf("build sluice: %v\n%s", err, said)
	}
	return filepath.Join(binDir, "sluice")
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

const siteSettings = `
budget: %s
slots: %d
outputs: %s/outputs
drain: 0s
authors:
  networks: [127.0.0.0/8]
templates:
  head:
    description: The start of each file
    command: [head, -c, "{bytes}", "{}"]
    stdout: "{path}.head"
    parameters:
      bytes: {pattern: "[0-9]+", default: 10}
`

// A site is a running `sluice serve`, and an admin's client of it.
type site struct {
	*client.Client
	t          testing.TB
	dir        string
	env        []string
	url, token string
	port       int // which it keeps through restarts
	kill       func()
}

// newSite starts a daemon, with env added to its environment.
func newSite(t testing.TB, budget string, slots int, env ...string) *site {
	t.Helper()
	testbed.Slow(t)
	s := &site{t: t, dir: t.TempDir(), env: env, port: testbed.FreePort(t)}
	testbed.WriteFile(t, filepath.Join(s.dir, "site.yaml"), fmt.Appendf(nil, siteSettings, budget, slots, s.dir), 0o600)
	s.start()
	token, err := os.ReadFile(filepath.Join(s.dir, "sluice.token"))
	check(t, err)
	s.token = strings.TrimSpace(string(token))
	s.Client, err = client.New(client.Options{URL: s.url, Token: s.token})
	check(t, err)
	t.Cleanup(s.Close)
	return s
}

func (s *site) start() {
	s.t.Helper()
	address, log := filepath.Join(s.dir, "sluice.url"), &strings.Builder{}
	_ = os.Remove(address) // an earlier run's
	daemon := exec.Command(binary(s.t), "serve", "--config", "site.yaml", "--dir", ".", "--listen", fmt.Sprint("127.0.0.1:", s.port))
	daemon.Dir = s.dir
	daemon.Stderr = log
	daemon.Env = slices.Concat(os.Environ(), s.env, []string{"no_proxy=*", "NO_PROXY=*"})
	check(s.t, daemon.Start())
	exited := make(chan struct{})
	go func() { _ = daemon.Wait(); close(exited) }() // its log says why
	s.kill = func() { _ = daemon.Process.Kill(); <-exited }
	s.t.Cleanup(func() {
		_ = daemon.Process.Signal(syscall.SIGTERM) // the test may have killed it
		<-exited
		if said := log.String(); s.t.Failed() || strings.Contains(said, "DATA RACE") || strings.Contains(said, "panic") {
			s.t.Errorf("the daemon said:\n%s", said[max(0, len(said)-3000):])
		}
	})
	testbed.Await(s.t, "the daemon listens", func() bool {
		select {
		case <-exited:
			s.t.Fatal("the daemon did not start")
		default:
		}
		written, _ := os.ReadFile(address)
		s.url = strings.TrimSpace(string(written))
		return s.url != ""
	})
}

// signIn opens a page by a link that carries token.
func (s *site) signIn(b *browser, token, path string) {
	s.t.Helper()
	b.open("about:blank")
	b.open(s.url + path + "#token=" + token)
	me, err := s.as(token).Caller(s.t.Context())
	check(s.t, err)
	b.sees(".who", string(me.Role))
}

// as returns a client with another token.
func (s *site) as(token string) *client.Client {
	s.t.Helper()
	c, err := client.New(client.Options{URL: s.url, Token: token})
	check(s.t, err)
	s.t.Cleanup(c.Close)
	return c
}

func (s *site) tokenFor(role api.Role, account string) api.Token {
	s.t.Helper()
	token, err := s.CreateToken(s.t.Context(), api.TokenRequest{Grant: api.Grant{Role: role, Account: account}})
	check(s.t, err)
	return token
}

func (s *site) addDataset(name, source string) {
	s.t.Helper()
	_, err := s.AddDataset(s.t.Context(), model.DatasetSpec{Name: name, Sources: []string{source}})
	check(s.t, err)
}

func (s *site) run(dataset string, job model.JobSpec) {
	s.t.Helper()
	job.Datasets = []string{dataset}
	_, err := s.Submit(s.t.Context(), api.JobRequest{JobSpec: job})
	check(s.t, err)
}

func (s *site) job(name string) api.Job {
	s.t.Helper()
	job, err := s.Job(s.t.Context(), name)
	check(s.t, err)
	return job
}

func (s *site) awaitState(name string, state model.JobState) {
	s.t.Helper()
	testbed.Await(s.t, fmt.Sprintf("%s is %s", name, state), func() bool { return s.job(name).State == state })
}

// growOld gives a month of samples to the series that have some.
func (s *site) growOld(wanted func(model.SeriesID) bool) {
	s.t.Helper()
	fetch(s.t, s.url+api.Prefix+"/series", s.token) // which saves what has been sampled
	check(s.t, history.Invent(s.t.Context(), filepath.Join(s.dir, model.JournalFile), wanted))
}

// An archive is an FTP server of generated files.
type archive struct {
	*ftpd.Server
	url string
}

// newArchive serves files, across a link unless its shape is zero.
func newArchive(t testing.TB, files dataset.Spec, options ftpd.Options, shape link.Shape) archive {
	t.Helper()
	server, err := ftpd.Start(dataset.New(files), options)
	check(t, err)
	t.Cleanup(server.Close)
	address := server.Address
	if shape != (link.Shape{}) {
		wan := link.New(shape)
		t.Cleanup(wan.Close)
		address, err = wan.ForwardFTP(address)
		check(t, err)
	}
	return archive{server, "ftp://" + address + "/"}
}

// smallFiles returns the URL of a directory of n files of a kilobyte.
func smallFiles(t testing.TB, n int) string {
	t.Helper()
	return newArchive(t, dataset.Spec{Files: n, Size: 1000}, ftpd.Options{}, link.Shape{}).url
}

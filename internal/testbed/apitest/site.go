package apitest

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/daemon"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// AllowLoopback is a configuration that lets authors reach the test's own servers.
const AllowLoopback = "authors:\n  networks: [127.0.0.1]\n"

// UntilOpen is a script that adds its file's name to the file "started", and runs until the file "open" exists.
const UntilOpen = `echo {/} >> started; until [ -e open ]; do sleep 0.02; done`

// A Site is a daemon that runs in the test's process.
type Site struct {
	// Dir has the configuration, the log and what commands write. The site's own directory is "site" in it.
	Dir string
	// URL and Admin are set once the daemon serves.
	URL   string
	Admin *Caller

	t       testing.TB
	signals chan os.Signal
	stopped chan struct{}
}

// New returns a site whose daemon has not been started. In config, $HERE stands for Dir.
func New(t testing.TB, config string) *Site {
	t.Helper()
	s := &Site{Dir: t.TempDir(), t: t}
	s.Configure(config)
	return s
}

// Serve returns a site whose daemon serves. It is stopped when the test ends.
func Serve(t testing.TB, config string) *Site {
	t.Helper()
	s := New(t, config)
	s.Start()
	return s
}

// Configure replaces the file that the daemon reads at its next start or reload.
func (s *Site) Configure(config string) {
	s.t.Helper()
	s.Write("site.yaml", strings.ReplaceAll(config, "$HERE", s.Dir))
}

func (s *Site) loadConfig() (configs.Site, error) {
	config, err := configs.LoadSite(s.Path("site.yaml"))
	config.Dir = access.Path(s.Path("site"))
	config.Listen = "127.0.0.1:0"
	return config, err
}

// Start starts the daemon with an empty log, and waits until it serves.
func (s *Site) Start() {
	s.t.Helper()
	log, err := os.Create(s.Path("log"))
	if err != nil {
		s.t.Fatal(err)
	}
	// The test's own context ends before its cleanups, some of which still call the daemon.
	ctx, cancel := context.WithCancel(context.Background())
	signals, stopped := make(chan os.Signal, 4), make(chan struct{})
	s.signals = signals
	s.stopped = stopped
	go func() {
		defer close(stopped)
		defer log.Close()
		if err := daemon.Run(ctx, daemon.Options{Load: s.loadConfig, Signals: signals, Log: log}); err != nil {
			s.t.Errorf("the daemon failed: %v", err)
		}
	}()
	s.t.Cleanup(func() {
		cancel()
		<-stopped
	})
	s.AwaitLog("serving")
	s.URL = strings.TrimSpace(s.Read("site/sluice.url"))
	s.Admin = s.As(strings.TrimSpace(s.Read("site/sluice.token")))
}

// Signal hands the daemon a signal, as its process would.
func (s *Site) Signal(signal syscall.Signal) { s.signals <- signal }

// AwaitStop waits until the daemon has stopped.
func (s *Site) AwaitStop() {
	s.t.Helper()
	testbed.Await(s.t, "the daemon stops", s.hasStopped)
}

func (s *Site) hasStopped() bool {
	select {
	case <-s.stopped:
		return true
	default:
		return false
	}
}

// Stop stops the daemon without waiting for its tasks.
func (s *Site) Stop() {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
	s.Signal(syscall.SIGTERM)
	s.AwaitStop()
}

// Reload applies a new configuration, and waits until that is done.
func (s *Site) Reload(config string) {
	s.t.Helper()
	before := strings.Count(s.Log(), "reloaded")
	s.Configure(config)
	s.Signal(syscall.SIGHUP)
	testbed.Await(s.t, "the daemon reloads", func() bool { return strings.Count(s.Log(), "reloaded") > before })
}

// Log returns what the daemon has logged since it was last started.
func (s *Site) Log() string { return s.Read("log") }

// AwaitLog waits until the log holds a phrase.
func (s *Site) AwaitLog(phrase string) {
	s.t.Helper()
	testbed.Await(s.t, "the log says "+phrase, func() bool {
		stopped := s.hasStopped()
		logged := strings.Contains(s.Log(), phrase)
		if stopped && !logged {
			s.t.Fatalf("the daemon has stopped without saying %q:\n%s", phrase, s.Log())
		}
		return logged
	})
}

// As returns a caller with a token.
func (s *Site) As(token string) *Caller {
	s.t.Helper()
	return NewCaller(s.t, client.Options{URL: s.URL, Token: token, CertificatePEM: s.Read("site/sluice.crt")})
}

// Grant returns a caller with a new token for an account or, for a worker, a job.
func (s *Site) Grant(role api.Role, name string) *Caller {
	s.t.Helper()
	return s.As(s.Admin.NewToken(role, name))
}

// Shell returns the JSON keys of a job that runs a script in Dir.
func (s *Site) Shell(script string) string {
	return fmt.Sprintf(`"shell": %q, "workdir": %q`, script, s.Dir)
}

// Path returns the path of a file in Dir.
func (s *Site) Path(name string) string { return filepath.Join(s.Dir, name) }

// Write makes a file in Dir that only this user can read.
func (s *Site) Write(name, text string) {
	s.t.Helper()
	testbed.WriteFile(s.t, s.Path(name), []byte(text), 0o600)
}

// Read returns what a file in Dir holds, or nothing if it does not exist.
func (s *Site) Read(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(s.Path(name))
	if err != nil && !os.IsNotExist(err) {
		s.t.Fatal(err)
	}
	return string(text)
}

// Source serves files 00, 01 and so on from nginx, and returns their directory's URL.
// Each file holds its name, repeated to the size.
func Source(t testing.TB, files, size int) string {
	t.Helper()
	server := testbed.Nginx(t)
	for i := range files {
		name := fmt.Sprintf("%02d", i)
		server.Write(t, name, []byte(strings.Repeat(name, size/2)))
	}
	return server.URL
}

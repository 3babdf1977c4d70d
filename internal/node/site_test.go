package node_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/daemon"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

// A site is what `sluice run --node-dir` is, in the test's process.
type site struct {
	t       *testing.T
	workDir string
	nodeDir string
	options sluice.Options
	request sluice.Request
	stdout  testbed.Transcript

	endpoint *daemon.Endpoint
	run      *sluice.Run
	access   client.Options
}

func newSite(t *testing.T, source, script string) *site {
	s := &site{t: t, workDir: t.TempDir(), nodeDir: t.TempDir()}
	s.options = sluice.Options{Dir: filepath.Join(s.workDir, ".sluice"), Budget: 1e8, Stdout: &s.stdout}
	s.request.Dataset.Sources = []string{source}
	s.request.Job = sluice.Job{Name: "job", Shell: script, WorkDir: s.workDir}
	s.request.Job.NodeDir = s.nodeDir
	s.request.Job.NodeBudget = 1e8
	return s
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s *site) start() *site {
	s.t.Helper()
	var err error
	s.endpoint, err = daemon.OpenForRun(s.t.Context(), s.options, "127.0.0.1:0")
	must(s.t, err)
	endpoint := s.endpoint
	s.t.Cleanup(func() { _ = endpoint.Close() }) // The test may have closed it.
	s.run, err = s.endpoint.Site().Start(s.t.Context(), s.request)
	must(s.t, err)
	s.endpoint.Serve()
	args, err := s.endpoint.InviteWorkers(s.t.Context(), "job")
	must(s.t, err)
	token, err := os.ReadFile(args[slices.Index(args, "--token-file")+1])
	must(s.t, err)
	s.access = client.Options{URL: args[slices.Index(args, "--server")+1], Token: strings.TrimSpace(string(token))}
	return s
}

// A worker is a node at work.
type worker struct {
	stop  context.CancelFunc
	ended chan struct{}
	err   error
}

// startNode starts a node that shares the site's file system, unless adjust, which may be nil, says otherwise.
func (s *site) startNode(name string, adjust func(*node.Options)) *worker {
	s.t.Helper()
	c, err := client.New(s.access)
	must(s.t, err)
	options := node.Options{Client: c, Job: "job", Name: name}
	options.Output.Env = append(os.Environ(), "NODE="+name, "HERE="+s.workDir)
	if adjust != nil {
		adjust(&options)
	}
	ctx, stop := context.WithCancel(context.Background())
	w := &worker{stop: stop, ended: make(chan struct{})}
	go func() {
		defer close(w.ended)
		defer c.Close()
		w.err = node.Run(ctx, options)
	}()
	s.t.Cleanup(func() {
		stop()
		<-w.ended
	})
	return w
}

func isolated(o *node.Options) { o.Isolated = true }

func (w *worker) wait() error {
	<-w.ended
	return w.err
}

func (s *site) wait() error {
	ctx, cancel := context.WithTimeout(s.t.Context(), 2*time.Minute)
	defer cancel()
	return s.run.Wait(ctx)
}

// finish checks that the job succeeds, and that the nodes then go and leave nothing behind.
func (s *site) finish(workers ...*worker) {
	s.t.Helper()
	if err := s.wait(); err != nil {
		for task, err := range s.run.Tasks(s.t.Context(), model.TaskFailed) {
			must(s.t, err)
			s.t.Errorf("task %d: %s", task.Number, task.Cause)
		}
		s.t.Fatalf("%v\n%+v", err, s.status())
	}
	for _, w := range workers {
		must(s.t, w.wait())
	}
	if left, _ := os.ReadDir(s.nodeDir); len(left) > 0 {
		s.t.Errorf("%v is left on the nodes", left)
	}
}

func (s *site) status() model.SiteStatus { return s.endpoint.Site().Status() }

func (s *site) awaitNode(name, what string, holds func(model.NodeStatus) bool) (found model.NodeStatus) {
	s.t.Helper()
	testbed.Await(s.t, name+" "+what, func() bool {
		return slices.ContainsFunc(s.status().Nodes, func(n model.NodeStatus) bool {
			found = n
			return n.Name == name && holds(n)
		})
	})
	return found
}

func (s *site) write(name, text string) {
	s.t.Helper()
	testbed.WriteFile(s.t, filepath.Join(s.workDir, name), []byte(text), 0o755)
}

func (s *site) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(s.workDir, name))
	return string(text)
}

// gated is a script that notes each start, prints its input, and ends once there is a file called go.
const gated = `echo {/} >>"$HERE/starts"; until [ -e "$HERE/go" ]; do sleep 0.02; done; head -n 1 {}`

func (s *site) awaitStarts(n int) {
	s.t.Helper()
	testbed.Await(s.t, fmt.Sprint(n, " tasks have started"), func() bool { return strings.Count(s.read("starts"), "\n") >= n })
}

// wantEachOnce checks that text has a line for each of the first files of an archive.
func wantEachOnce(t *testing.T, what, text string, files int) {
	t.Helper()
	var want []string
	for i := range files {
		want = append(want, fileName(i))
	}
	if got := slices.Sorted(strings.FieldsSeq(text)); !slices.Equal(got, want) {
		t.Errorf("%s has %q, want each of %d files once", what, got, files)
	}
}

// An archive is an HTTP server that counts what is asked of it. Each file's first line is its name.
type archive struct {
	*httptest.Server
	dir string
	// intercept, unless it is nil, may answer a request for a file in the server's place.
	intercept func(http.ResponseWriter, *http.Request) (answered bool)

	mu      sync.Mutex
	fetches map[string]int
}

func fileName(i int) string { return fmt.Sprintf("f%03d", i) }

func newArchive(t *testing.T, files, size int) *archive {
	a := &archive{dir: t.TempDir(), fetches: map[string]int{}}
	for i := range files {
		a.write(t, "data/"+fileName(i), fileName(i)+"\n"+strings.Repeat("x", size))
	}
	serveFile := http.FileServer(http.Dir(a.dir))
	a.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isFetch := r.Method == http.MethodGet && !strings.HasSuffix(r.URL.Path, "/")
		if isFetch && a.intercept != nil && a.intercept(w, r) {
			return
		}
		if isFetch {
			a.mu.Lock()
			a.fetches[r.URL.Path]++
			a.mu.Unlock()
		}
		serveFile.ServeHTTP(w, r)
	}))
	t.Cleanup(a.Close)
	return a
}

func (a *archive) write(t *testing.T, name, text string) {
	testbed.WriteFile(t, filepath.Join(a.dir, name), []byte(text), 0o644)
}

// serve starts the server, and returns the URL of its files.
func (a *archive) serve() string {
	a.Start()
	return a.URL + "/data/"
}

// fetched counts the requests for the files whose paths begin with prefix.
func (a *archive) fetched(prefix string) (requests int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for path, n := range a.fetches {
		if strings.HasPrefix(path, prefix) {
			requests += n
		}
	}
	return requests
}

// A cable carries a node's connections to the site, and can be cut with no word to either end.
type cable struct {
	address string
	cut     atomic.Bool
}

func newCable(t *testing.T, to string) *cable {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	c := &cable{address: listener.Addr().String()}
	carry := func(to, from net.Conn) {
		_, _ = io.Copy(writerFunc(func(data []byte) (int, error) {
			if c.cut.Load() {
				return len(data), nil
			}
			return to.Write(data)
		}), from)
		if !c.cut.Load() {
			_ = to.Close()
		}
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", to); err == nil {
				go carry(near, far)
				go carry(far, near)
			}
		}
	}()
	return c
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(data []byte) (int, error) { return f(data) }

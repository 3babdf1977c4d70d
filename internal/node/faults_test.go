package node_test

import (
	"errors"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/web/client"
)

func TestNodesWorkOnWhileTheSiteRestarts(t *testing.T) {
	forEachFetcher(t, func(t *testing.T, fetcher model.Fetcher) {
		const files = 12
		// One output is too large to wait in memory for the site.
		s := newSite(t, newArchive(t, files, 10).serve(), gated+`; [ {/} != f000 ] || seq 50000 >&2; echo >>"$HERE/ends"`)
		s.request.Job.FetchOn = fetcher
		s.request.Job.Stderr = "logs/{/}"
		s.start()
		workers := []*worker{s.startNode("n1", nil), s.startNode("n2", nil)}
		s.awaitStarts(2)
		must(t, s.endpoint.Close())
		s.write("go", "")
		testbed.Await(t, "tasks end with no site", func() bool { return len(s.read("ends")) >= 2 })
		s.start()
		s.finish(workers...)
		wantEachOnce(t, "the record of starts", s.read("starts"), files)
		wantEachOnce(t, "the output", s.stdout.String(), files)
		if lines := strings.Count(s.read("logs/f000"), "\n"); lines != 50000 {
			t.Errorf("the large output has %d lines", lines)
		}
	})
}

func TestANodeWaitsForASiteThatGoesAwayBeforeItsFirstDownload(t *testing.T) {
	t.Parallel()
	s := newSite(t, newArchive(t, 1, 10).serve(), `head -n 1 {}`)
	s.request.Job.FetchOn = model.FetchOnSite
	s.start()
	address, err := url.Parse(s.access.URL)
	must(t, err)
	relay := httputil.NewSingleHostReverseProxy(address)
	var back atomic.Bool
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.Contains(r.URL.Path, "/files/") && !back.Load() {
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		relay.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	s.access.URL = front.URL
	w := s.startNode("n1", nil)
	// A server that has never worked would be given up before it was shown as the node's trouble.
	status := s.awaitNode("n1", "is waiting, or has left", func(n model.NodeStatus) bool {
		return n.Left || strings.Contains(n.Trouble, "waiting for")
	})
	if status.Left {
		t.Fatalf("the node has left: %s", status.Trouble)
	}
	back.Store(true)
	s.finish(w)
	wantEachOnce(t, "the output", s.stdout.String(), 1)
}

func TestWhatANodeHasFetchedIsRecordedOnceAcrossARestart(t *testing.T) {
	a := newArchive(t, 1, 100_000)
	s := newSite(t, a.serve(), gated).start()
	w := s.startNode("n1", nil)
	s.awaitStarts(1)
	fetched := s.awaitNode("n1", "has fetched the file", func(n model.NodeStatus) bool { return n.Fetched > 100_000 }).Fetched
	must(t, s.endpoint.Close())

	journal, err := store.OpenReadOnly(t.Context(), filepath.Join(s.options.Dir, "sluice.db"))
	must(t, err)
	byDataset, err := journal.Fetched(t.Context())
	must(t, err)
	must(t, journal.Close())
	if recorded := slices.Collect(maps.Values(byDataset)); !slices.Equal(recorded, []model.Bytes{fetched}) {
		t.Errorf("the node has fetched %d bytes, and the journal says %d", fetched, recorded)
	}

	s.start()
	s.write("go", "")
	s.finish(w)
	wantEachOnce(t, "the record of starts", s.read("starts"), 1)
	sentSince := model.Bytes(a.fetched("/data/f")-1) * fetched
	if counted := s.status().Datasets[0].Fetched; counted != sentSince {
		t.Errorf("the next run has counted %d bytes, and the archive has sent it %d", counted, sentSince)
	}
}

func TestANodeOfAJobThatHasChangedIsSentAway(t *testing.T) {
	t.Parallel()
	s := newSite(t, newArchive(t, 2, 10).serve(), gated)
	s.options.Server.NodeTimeout = 2 * time.Second
	s.start()
	old := s.startNode("old", nil)
	s.awaitStarts(1)
	must(t, s.endpoint.Close())
	s.request.Job.Shell = `test -s {} && echo new`
	s.start()
	apitest.MustContain(t, old.wait().Error(), "the job has changed")
	s.finish(s.startNode("new", nil))
	if got := s.stdout.String(); got != "new\nnew\n" {
		t.Errorf("the output is %q", got)
	}
}

func TestANodeThatIsCutOffCostsOnlyItsRunningTask(t *testing.T) {
	t.Parallel()
	const files = 6
	s := newSite(t, newArchive(t, files, 10).serve(), `[ $NODE = good ] || { `+gated+` >/dev/null; }; head -n 1 {}`)
	s.options.Server.NodeTimeout = 2 * time.Second
	s.start()
	cable := newCable(t, strings.TrimPrefix(s.access.URL, "http://"))
	cutOff := s.startNode("cut", func(o *node.Options) {
		var err error
		o.Client, err = client.New(client.Options{URL: "http://" + cable.address, Token: s.access.Token})
		must(t, err)
	})
	s.awaitStarts(1)
	cable.cut.Store(true)
	// It goes on to finish tasks that are about to be given to the other.
	s.write("go", "")
	good := s.startNode("good", nil)
	lost := s.awaitNode("cut", "is lost", func(n model.NodeStatus) bool { return n.Left })
	apitest.MustContain(t, lost.Trouble, "nothing has been heard")
	cable.cut.Store(false)
	s.finish(good, cutOff)
	wantEachOnce(t, "the output", s.stdout.String(), files)
}

func TestAnEvictedNodeCostsNoRetry(t *testing.T) {
	t.Parallel()
	const files = 4
	s := newSite(t, newArchive(t, files, 10).serve(), gated).start()
	evicted := s.startNode("evicted", nil)
	s.awaitStarts(1)
	evicted.stop()
	must(t, evicted.wait())
	s.write("go", "")
	s.finish(s.startNode("next", nil))
	wantEachOnce(t, "the output", s.stdout.String(), files)
	if starts := strings.Fields(s.read("starts")); len(starts) != files+1 {
		t.Errorf("%q have started", starts)
	}
}

func TestANodeWithAFaultSaysSoAndTheOthersDoTheWork(t *testing.T) {
	t.Parallel()
	const files = 6
	for name, fault := range map[string]struct {
		adjust func(*node.Options)
		// strike, unless it is nil, comes once the node runs a task.
		strike func(*site)
		want   string
	}{
		"an unset variable": {adjust: func(o *node.Options) { o.Dir = "$NO_SUCH_SCRATCH/x" }, want: "$NO_SUCH_SCRATCH, which is not set"},
		"no directory":      {adjust: func(o *node.Options) { o.Dir = "/dev/null/x" }, want: "not a directory"},
		"a tiny disk":       {adjust: func(o *node.Options) { o.Budget = 1000 }, want: "the task needs at least"},
		"a disk that goes": {
			adjust: func(o *node.Options) { o.Dir = filepath.Join(o.Dir, "disk") },
			strike: func(s *site) {
				must(s.t, os.Rename(filepath.Join(s.nodeDir, "disk"), filepath.Join(s.t.TempDir(), "gone")))
			},
			want: "has gone",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, newArchive(t, files, 10).serve(), gated).start()
			good := s.startNode("good", nil)
			s.awaitStarts(1)
			bad := s.startNode("bad", func(o *node.Options) {
				o.Dir = s.nodeDir
				fault.adjust(o)
			})
			if fault.strike != nil {
				s.awaitStarts(2)
				fault.strike(s)
				s.write("go", "")
			}
			if err := bad.wait(); err == nil || !strings.Contains(err.Error(), fault.want) {
				t.Errorf("the node has ended with %v", err)
			}
			shown := s.awaitNode("bad", "has left", func(n model.NodeStatus) bool { return n.Left })
			apitest.MustContain(t, shown.Trouble, fault.want)
			s.write("go", "")
			s.finish(good)
			wantEachOnce(t, "the output", s.stdout.String(), files)
		})
	}
}

func TestANodeIsBlamedOnlyForAFileThatTheSiteCanRead(t *testing.T) {
	t.Parallel()
	a := newArchive(t, 2, 10)
	var refusedOnce atomic.Bool
	a.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		// The first file is refused to the first who asks, who is a node. The second is refused to all.
		refuse := strings.HasSuffix(r.URL.Path, "f001") || refusedOnce.CompareAndSwap(false, true)
		if refuse {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return refuse
	}
	s := newSite(t, a.serve(), `head -n 1 {}`).start()
	if err := s.startNode("refused", nil).wait(); err == nil || !strings.Contains(err.Error(), "401") {
		t.Errorf("the node has ended with %v", err)
	}
	next := s.startNode("next", nil)
	if err := s.wait(); !errors.Is(err, sluice.ErrTasksFailed) || s.stdout.String() != "f000\n" {
		t.Errorf("the job has ended with %v, and printed %q", err, &s.stdout)
	}
	if err := next.wait(); !errors.Is(err, node.ErrIncomplete) {
		t.Errorf("the second node has ended with %v", err)
	}
}

func TestTheFolderOfANodeThatWentDownIsSweptAway(t *testing.T) {
	t.Parallel()
	s := newSite(t, newArchive(t, 1, 10).serve(), `true`).start()
	mark := testbed.WriteFile(t, filepath.Join(s.nodeDir, "sluice-node-1", "sluice.node"), nil, 0o600)
	must(t, os.Chtimes(mark, time.Time{}, time.Now().Add(-time.Hour)))
	stranger := testbed.WriteFile(t, filepath.Join(s.nodeDir, "sluice-node-notes", "mine"), nil, 0o600)
	must(t, s.startNode("n1", nil).wait())
	if _, err := os.Stat(stranger); err != nil {
		t.Errorf("a stranger's file has gone: %v", err)
	}
	must(t, os.RemoveAll(filepath.Dir(stranger)))
	s.finish()
}

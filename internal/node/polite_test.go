package node_test

import (
	"bytes"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func withFourSlots(o *node.Options) { o.Slots = 4 }

func TestTheCapOnConnectionsHoldsAcrossNodes(t *testing.T) {
	t.Parallel()
	const files, maxStreams = 60, 4
	a := newArchive(t, files, 10)
	var mu sync.Mutex
	var began, ended []time.Time
	a.intercept = func(_ http.ResponseWriter, r *http.Request) bool {
		start := time.Now()
		time.Sleep(20 * time.Millisecond) // This is the server's latency, which makes more connections worth having.
		end := time.Now()
		// A node hangs up when its task moves to another, and may then open a new connection while this one still sleeps.
		if r.Context().Err() == nil {
			mu.Lock()
			defer mu.Unlock()
			began = append(began, start)
			ended = append(ended, end)
		}
		return false
	}
	s := newSite(t, a.serve(), `true`)
	s.options.MaxStreams = maxStreams
	s.start()
	s.finish(s.startNode("n1", withFourSlots), s.startNode("n2", withFourSlots), s.startNode("n3", withFourSlots))
	mu.Lock()
	defer mu.Unlock()
	if most := mostAtOnce(began, ended); most > maxStreams || most < 2 {
		t.Errorf("the server had %d requests at once, with a cap of %d", most, maxStreams)
	}
}

// mostAtOnce is the largest number of some spans of time that overlap.
func mostAtOnce(began, ended []time.Time) (most int) {
	for _, moment := range began {
		count := 0
		for i := range began {
			if !began[i].After(moment) && ended[i].After(moment) {
				count++
			}
		}
		most = max(most, count)
	}
	return most
}

func TestTheCapOnRateHoldsAcrossNodes(t *testing.T) {
	t.Parallel()
	const files, size, rate = 30, 100_000, 2e6
	s := newSite(t, newArchive(t, files, size).serve(), `true`)
	s.options.MaxRate = rate
	s.start()
	began := time.Now()
	s.finish(s.startNode("n1", withFourSlots), s.startNode("n2", withFourSlots), s.startNode("n3", withFourSlots))
	// A slow machine can only make this take longer. If each node had the whole rate, it would take a third as long.
	if took, least := time.Since(began).Seconds(), 0.8*files*size/rate; took < least {
		t.Errorf("the files came in %.2f s, and the cap allows no less than %.2f", took, least)
	}
}

func TestARequestToWaitHoldsForANodeThatDidNotGetIt(t *testing.T) {
	t.Parallel()
	a := newArchive(t, 8, 10)
	var mu sync.Mutex
	var requests int
	a.intercept = func(w http.ResponseWriter, _ *http.Request) bool {
		mu.Lock()
		defer mu.Unlock()
		requests++
		w.Header().Set("Retry-After", "3600")
		w.WriteHeader(http.StatusServiceUnavailable)
		return true
	}
	count := func() int {
		mu.Lock()
		defer mu.Unlock()
		return requests
	}
	s := newSite(t, a.serve(), `true`).start()
	s.startNode("told", nil)
	s.awaitNode("told", "waits for the server", func(n model.NodeStatus) bool { return strings.Contains(n.Trouble, "503") && n.Streams == 0 })
	before := count()
	s.startNode("other", nil)
	// Its stock is reported a second after it has ordered the files.
	s.awaitNode("other", "has ordered files", func(n model.NodeStatus) bool { return n.Stock > 0 })
	if after := count(); after != before {
		t.Errorf("the server got %d more requests", after-before)
	}
}

// wantNoSecret looks at every file under dir.
func wantNoSecret(t *testing.T, dir, secret string) {
	t.Helper()
	files := 0
	must(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			files++
			if content, _ := os.ReadFile(path); bytes.Contains(content, []byte(secret)) {
				t.Errorf("%s holds %q", path, secret)
			}
		}
		return nil
	}))
	if files == 0 {
		t.Errorf("there are no files under %s", dir)
	}
}

func TestANodeGetsThePasswordAndHeadersAndWritesNeitherDown(t *testing.T) {
	t.Parallel()
	const files = 3
	a := newArchive(t, files, 10)
	a.intercept = func(w http.ResponseWriter, r *http.Request) bool {
		_, password, _ := r.BasicAuth()
		refuse := password != "hunter2x" || r.Header.Get("X-Key") != "sesame9"
		if refuse {
			w.Header().Set("WWW-Authenticate", `Basic realm="data"`)
			w.WriteHeader(http.StatusUnauthorized)
		}
		return refuse
	}
	s := newSite(t, strings.Replace(a.serve(), "://", "://ann:hunter2x@", 1), gated+`; env >"$HERE/env"`)
	s.request.Dataset.Headers = []string{"X-Key: sesame9"}
	s.start()
	w := s.startNode("n1", isolated)
	s.awaitStarts(1)
	for _, secret := range []string{"hunter2x", "sesame9", s.access.Token} {
		wantNoSecret(t, s.nodeDir, secret)
	}
	s.write("go", "")
	s.finish(w)
	wantEachOnce(t, "the output", s.stdout.String(), files)
	wantNoSecret(t, s.workDir, "hunter2x")
}

func TestADaemonsNodeGetsItsTokenAndKeysOnlyForTheJobsServers(t *testing.T) {
	t.Parallel()
	ca := testbed.NewCA(t)
	web := testbed.NginxTLS(t, ca, `if ($http_authorization != "Bearer t0ken") { return 401; }`)
	web.Write(t, "f000", []byte("f000\n"))
	store := testbed.MinIO(t)
	store.Write(t, "f001", []byte("f001\n"))
	d := apitest.New(t, `credentials:
  - {origin: "`+web.URL+`", token_file: $HERE/token, ca: "`+ca.CertFile+`"}
  - {origin: "`+store.URL+`", endpoint: "http://`+store.Address+`", user: `+testbed.S3Key+`, password: `+testbed.S3Secret+`}
`)
	d.Write("token", "t0ken\n")
	d.Start()
	d.Admin.Send(201, "POST /datasets", `{"name": "d", "sources": ["`+web.URL+`", "`+store.URL+`"]}`)
	d.Admin.NewJob("job", "d", d.Shell("cat {} >>all")+`, "fetch_on": "workers"`)
	d.Admin.Send(409, "POST /jobs/job/leases", "{}", "only to nodes")
	c, err := client.New(client.Options{URL: d.URL, Token: d.Admin.NewToken(api.Worker, "job")})
	must(t, err)
	must(t, node.Run(t.Context(), node.Options{Client: c, Job: "job", Dir: t.TempDir()}))
	wantEachOnce(t, "the output", d.Read("all"), 2)
}

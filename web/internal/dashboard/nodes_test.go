package dashboard_test

import (
	"context"
	"fmt"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/testbed/tape"
	"github.com/sluice/sluice/model"
)

func TestANodeWhoseSourceIsDownRaisesAnAlarm(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	files := newArchive(t, dataset.Spec{Files: 2000, Size: 100e3}, ftpd.Options{}, link.Shape{})
	s.addDataset("survey", files.url)
	s.run("survey", model.JobSpec{Name: "reduce", Lease: true, Cluster: model.Cluster{FetchOn: model.FetchOnWorkers}})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	options := node.Options{
		Client: s.Client, Job: "reduce", Name: "n1", Dir: t.TempDir(), Budget: 1e6,
		Work: model.JobSpec{Shell: "test -s {} && sleep 0.2", WorkDir: t.TempDir()},
	}
	running.Go(func() { _ = node.Run(ctx, options) }) // It ends only when it is stopped, which the page would show.

	s.signIn(b, s.token, "/jobs/reduce")
	b.sees("#nodes", "working")
	b.open(s.url + "/jobs/reduce/tasks?state=running")
	b.until(`[...document.querySelectorAll("tbody tr")].some(row => /running[^]*n1/.test(row.textContent))`)
	b.open(s.url)
	b.sees(".verdict", "Healthy")
	files.Close()
	b.sees(".alarm", "Job reduce has 1 node in trouble")
	b.sees("#nodes", "held up")
	b.inspect("nodes-overview")
	b.click(".alarm a")
	b.sees("h1", "Nodes")
	b.sees("tbody", "refused")
	b.inspect("nodes")
}

func TestARecallWindowIsShown(t *testing.T) {
	t.Parallel()
	s, b := newSite(t, "10MB", 2), newBrowser(t)
	library := &tape.Library{Dir: t.TempDir()}
	for i := range 12 {
		check(t, library.Add(fmt.Sprint("f", i), []byte("content"), true))
	}
	stager := httptest.NewServer(library.WLCG("", nil))
	t.Cleanup(stager.Close)
	door := httptest.NewServer(library.WLCG(stager.URL, tape.StaySilent))
	t.Cleanup(door.Close)
	s.addDataset("raw", "dav://"+door.Listener.Addr().String()+"/")
	s.run("raw", model.JobSpec{Name: "rebuild", Command: []string{"true"}})

	s.signIn(b, s.token, "/")
	b.sees("#recalls", "12 (84 B)")
	b.click("#recalls a")
	b.sees("h1", "rebuild")
	b.sees("#recalls", "12 (84 B)")
	b.inspect("recall")
}

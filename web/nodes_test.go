package web_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/node"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func TestALeaseWorkerDownloadsItsFiles(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, apitest.AllowLoopback)
	source := apitest.Source(t, 3, 100)
	ann := s.Grant(api.Author, "ann")
	ann.NewDataset("d", source+"0[01]")
	ann.NewJob("j", "d", `"lease": true, "with": {"ref": "`+source+`02"}`)
	worker := s.As(ann.NewToken(api.Worker, "j"))
	reply, err := worker.Lease(t.Context(), "j", api.LeaseRequest{Download: true})
	if err != nil {
		t.Fatal(err)
	}
	downloads := reply.Lease.Downloads
	if len(downloads) != 2 || downloads[1].With != "ref" || downloads[1].Path != "02" {
		t.Fatalf("the downloads are %+v", downloads)
	}
	for _, d := range downloads {
		part, err := worker.StagedFile(t.Context(), "j", d.File, 90, 0)
		if err != nil {
			t.Fatal(err)
		}
		text, err := io.ReadAll(part.Body)
		if err := errors.Join(err, part.Body.Close()); err != nil || string(text) != strings.Repeat(d.Path, 5) || part.Size != 100 {
			t.Errorf("the end of %s is %q of %d bytes: %v", d.Path, text, part.Size, err)
		}
	}

	// Neither another account's job nor a link that has taken a copy's place leads anywhere.
	bob := s.Grant(api.Author, "bob")
	bob.NewDataset("d", source)
	bob.NewJob("j", "d", `"lease": true`)
	if _, err := bob.StagedFile(t.Context(), "j", downloads[0].File, 0, 0); !errors.Is(err, model.ErrNotFound) {
		t.Errorf("another account's download has ended with %v", err)
	}
	bobs := bob.TakeLease("j", 0).Paths[0]
	if err := errors.Join(os.Remove(reply.Lease.Paths[0]), os.Link(bobs, reply.Lease.Paths[0])); err != nil {
		t.Fatal(err)
	}
	if _, err := worker.StagedFile(t.Context(), "j", downloads[0].File, 0, 0); !errors.Is(err, model.ErrNotFound) {
		t.Errorf("the download of a replaced copy has ended with %v", err)
	}
}

func TestANodeAndAPlainWorkerShareAnAuthorsJob(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, apitest.AllowLoopback)
	ann := s.Grant(api.Author, "ann")
	ann.NewDataset("d", apitest.Source(t, 6, 2))
	ann.NewJob("j", "d", `"lease": true`)
	plain := ann.TakeLease("j", 0)

	dir := t.TempDir()
	work := model.JobSpec{Shell: `until [ -e go ]; do sleep 0.02; done; cat {}`, Stdout: "out/{/}", WorkDir: dir}
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	ended := make(chan error, 1)
	go func() {
		ended <- node.Run(ctx, node.Options{Client: ann.Client, Job: "j", Name: "n1", Dir: t.TempDir(), Work: work})
	}()
	testbed.Await(t, "the node runs a task", func() bool {
		site, _ := ann.Site(ctx)
		return slices.ContainsFunc(site.Nodes, func(n model.NodeStatus) bool { return n.Running == 1 && n.Stock > 0 })
	})
	apitest.MustContain(t, apitest.Exchange(t, "GET", s.URL+"/metrics", "", "Authorization", "Bearer "+s.Admin.NewToken(api.Viewer, "v")).Body,
		`sluice_node_running_tasks{account="ann",id=`, `node="n1"} 1`)
	if site, _ := s.Grant(api.Author, "bob").Site(ctx); len(site.Nodes) > 0 {
		t.Errorf("another account sees %+v", site.Nodes)
	}

	testbed.WriteFile(t, filepath.Join(dir, "go"), nil, 0o600)
	if err := ann.Report(ctx, "j", plain.ID, api.Report{Result: api.Succeeded}); err != nil {
		t.Fatal(err)
	}
	ann.AwaitEnd("j", model.JobDone)
	if outputs, _ := os.ReadDir(filepath.Join(dir, "out")); <-ended != nil || len(outputs) != 5 {
		t.Errorf("the node has written %v", outputs)
	}
}

func TestAnAuthorsJobCannotHaveNodesFetch(t *testing.T) {
	t.Parallel()
	s := apitest.Serve(t, apitest.AllowLoopback+"outputs: $HERE/outputs\ntemplates:\n  far: {shell: 'cat {}', node_dir: /tmp}\n")
	ann := s.Grant(api.Author, "ann")
	ann.NewDataset("d", apitest.Source(t, 1, 2))
	ann.Refused(403, "fetch_on", "POST /jobs", `{"name": "j", "datasets": ["d"], "lease": true, "fetch_on": "workers"}`)
	ann.Refused(422, "node_dir", "POST /jobs", `{"name": "j", "datasets": ["d"], "template": "far"}`)
}

package web_test

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

const copyTemplate = apitest.AllowLoopback + `
outputs: $HERE/outputs
templates:
  copy: {shell: "cat {}; echo ran >> runs", stdout: "copies/{path}"}
`

// finishedCopy returns a site on which ann's job "j" has copied three files of a size.
func finishedCopy(t *testing.T, size int) (s *apitest.Site, ann *apitest.Caller) {
	t.Helper()
	s = apitest.Serve(t, copyTemplate)
	ann = s.Grant(api.Author, "ann")
	ann.NewDataset("d", apitest.Source(t, 3, size))
	ann.NewJob("j", "d", `"template": "copy"`)
	ann.AwaitEnd("j", model.JobDone)
	return s, ann
}

func TestAnAuthorListsDownloadsAndDeletesOutputs(t *testing.T) {
	t.Parallel()
	s, ann := finishedCopy(t, 4)
	page := apitest.Decode[api.OutputPage](t, ann.Send(200, "GET /jobs/j/outputs?limit=2", ""))
	if len(page.Items) != 2 || page.Items[1].Path != "copies/01" || page.Items[1].Size != 4 || page.Next != "copies/01" {
		t.Errorf("got %+v", page)
	}
	ann.Send(200, "GET /jobs/j/outputs?after=copies/01", "", "copies/02", "runs")
	reply := apitest.Exchange(t, "GET", s.URL+"/api/v1/jobs/j/outputs/copies/01", "",
		"Authorization", "Bearer "+ann.Token, "Range", "bytes=1-")
	if reply.Status != 206 || reply.Body != "101" || !strings.HasPrefix(reply.Header.Get("Content-Disposition"), "attachment") {
		t.Errorf("got %+v", reply)
	}

	if err := os.Symlink(s.Path("site"), s.Path("outputs/ann/j/site")); err != nil {
		t.Fatal(err)
	}
	for _, path := range []string{"site/sluice.token", "..%2F..%2F..%2Fsite.yaml", "%2E%2E/j/runs", "copies/03"} {
		ann.Send(404, "GET /jobs/j/outputs/"+path, "")
		ann.Send(404, "DELETE /jobs/j/outputs/"+path, "")
	}
	bob, viewer := s.Grant(api.Author, "bob"), s.Grant(api.Viewer, "ann")
	viewer.Send(200, "GET /jobs/j/outputs", "")
	for _, route := range []string{"GET /jobs/j/outputs/runs", "DELETE /jobs/j/outputs/runs", "DELETE /jobs/j/outputs"} {
		viewer.Send(403, route, "")
		bob.Send(404, route, "")
	}
	bob.Send(404, "GET /jobs/ann:j/outputs", "")
	bob.Send(404, "GET /jobs/..%2Fann%2Fj/outputs", "")

	ann.Send(409, "DELETE /jobs/j/outputs/copies/00?version=old", "", "has changed")
	ann.Send(204, "DELETE /jobs/j/outputs/copies", "")
	ann.Send(404, "GET /jobs/j/outputs/copies/00", "")
	ann.Send(200, "POST /jobs/j/retry", "")
	ann.AwaitEnd("j", model.JobDone)
	if runs := ann.Send(200, "GET /jobs/j/outputs/runs", ""); runs != "ran\nran\nran\n" {
		t.Errorf("tasks whose outputs were deleted ran again: %q", runs)
	}

	ann.Send(204, "DELETE /jobs/j", "")
	ann.Send(200, "GET /jobs/j/outputs", "", "runs")
	s.Admin.Send(200, "GET /jobs/ann:j/outputs", "", "runs")
	s.Admin.Send(404, "GET /jobs/..:site/outputs", "")
	bob.Send(404, "GET /jobs/j/outputs", "")
	bob.Send(404, "GET /jobs/ann:j/outputs", "")
	ann.Send(204, "DELETE /jobs/j/outputs", "")
	ann.Send(404, "GET /jobs/j/outputs", "")

	s.Admin.NewDataset("none", apitest.Source(t, 1, 2))
	s.Admin.NewJob("anywhere", "none", s.Shell("true"))
	s.Admin.Send(409, "GET /jobs/anywhere/outputs", "", "no folder of its own")
}

// cutWriter ends a reply after some of it, and then calls cut.
type cutWriter struct {
	http.ResponseWriter
	left int
	cut  func()
}

func (w *cutWriter) Write(data []byte) (int, error) {
	n, _ := w.ResponseWriter.Write(data[:min(len(data), w.left)])
	if w.left -= n; w.left > 0 {
		return n, nil
	}
	_ = http.NewResponseController(w.ResponseWriter).Flush()
	w.cut()
	return n, errors.New("cut")
}

// downloadHalf leaves in dest the first bytes of the output "copies/01", as an interrupted download does.
func downloadHalf(t *testing.T, s *apitest.Site, token, dest string, bytes int) {
	t.Helper()
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	c := behindProxy(t, s, token, func(w http.ResponseWriter, r *http.Request) http.ResponseWriter {
		if strings.HasSuffix(r.URL.Path, "01") {
			return &cutWriter{w, bytes, func() { <-ctx.Done() }}
		}
		return w
	})
	ended := make(chan error, 1)
	go func() {
		_, err := c.Download(ctx, "j", dest, client.DownloadOptions{})
		ended <- err
	}()
	testbed.Await(t, "all but the rest of one file is here", func() bool {
		parts, _ := filepath.Glob(dest + "/.sluice-get.part/*")
		whole, _ := filepath.Glob(dest + "/copies/0[02]")
		_, err := os.Stat(dest + "/runs")
		if err != nil || len(parts) != 1 || len(whole) != 2 {
			return false
		}
		info, err := os.Stat(parts[0])
		return err == nil && info.Size() == int64(bytes)
	})
	interrupt()
	if err := <-ended; !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	if _, err := os.Stat(dest + "/copies/01"); err == nil {
		t.Error("a file appeared before it was whole")
	}
}

func TestADownloadCarriesOn(t *testing.T) {
	t.Parallel()
	const size = 1_200_000 // Smaller files would come together, in an archive.
	s, ann := finishedCopy(t, size)
	download := func(dest string, options client.DownloadOptions, wantFetched model.Bytes) {
		t.Helper()
		totals, err := ann.Download(t.Context(), "j", s.Path(dest), options)
		if err != nil || totals.Fetched != wantFetched {
			t.Fatalf("got %+v, %v; want %d bytes fetched", totals, err, wantFetched)
		}
	}
	downloadHalf(t, s, ann.Token, s.Path("same"), 100_000)
	download("same", client.DownloadOptions{}, size-100_000)
	download("same", client.DownloadOptions{}, 0)
	if s.Read("same/copies/01") != strings.Repeat("01", size/2) {
		t.Error("the resumed file is wrong")
	}

	downloadHalf(t, s, ann.Token, s.Path("changed"), 100_000)
	changed := strings.Repeat("x", size)
	s.Write("outputs/ann/j/copies/01", changed)
	const oddName = "caf\xe9 100%?#/..."
	s.Write("outputs/ann/j/"+oddName, "odd")
	download("changed", client.DownloadOptions{Delete: true}, size+3)
	if s.Read("changed/copies/01") != changed || s.Read("changed/"+oddName) != "odd" {
		t.Error("a file that had changed, or one with an odd name, is wrong")
	}
	if _, err := os.Stat(s.Path("changed/.sluice-get.part")); err == nil {
		t.Error("parts were left behind")
	}
	ann.Send(200, "GET /jobs/j/outputs", "", `"items":[]`)
}

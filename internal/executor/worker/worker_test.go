package worker_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"testing"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/worker"
	"github.com/sluice/sluice/internal/testbed/apitest"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/client"
)

// fromAnotherMachine reaches a site through a proxy that moves its paths to where nothing is.
func fromAnotherMachine(t *testing.T, s *apitest.Site) *client.Client {
	target, err := url.Parse(s.URL)
	if err != nil {
		t.Fatal(err)
	}
	elsewhere := t.TempDir()
	proxy := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) },
		ModifyResponse: func(reply *http.Response) error {
			body, err := io.ReadAll(reply.Body)
			moved := bytes.ReplaceAll(body, []byte(s.Dir), []byte(elsewhere))
			reply.Body = io.NopCloser(bytes.NewReader(moved))
			reply.Header.Del("Content-Length")
			return err
		},
	})
	t.Cleanup(proxy.Close)
	return apitest.NewCaller(t, client.Options{URL: proxy.URL, Token: s.Admin.Token}).Client
}

func readInput(_ context.Context, a executor.Attempt) executor.Outcome {
	if _, err := os.ReadFile(a.Inputs[0]); err != nil {
		return executor.Outcome{Result: executor.Failed, Cause: err.Error()}
	}
	return executor.Outcome{Result: executor.Succeeded}
}

func TestAWorkerThatCannotReachTheFilesStopsAndFailsNoTask(t *testing.T) {
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", apitest.Source(t, 3, 2))
	s.Admin.NewJob("j", "d", `"lease": true`)

	far := worker.Worker{Client: fromAnotherMachine(t, s), Job: "j", Run: readInput}
	if _, err := far.Work(t.Context()); !errors.Is(err, worker.ErrNoAccess) {
		t.Errorf("the worker with no access ended with %v", err)
	}
	near := worker.Worker{Client: s.Admin.Client, Job: "j", Run: readInput}
	if state, err := near.Work(t.Context()); state != model.JobDone || err != nil {
		t.Errorf("the worker with access ended with %q, %v", state, err)
	}
}

func TestATaskThatDeletesItsInputFailsAsAnyOther(t *testing.T) {
	s := apitest.Serve(t, "")
	s.Admin.NewDataset("d", apitest.Source(t, 1, 2))
	s.Admin.NewJob("j", "d", `"lease": true`)
	w := worker.Worker{Client: s.Admin.Client, Job: "j", Run: func(ctx context.Context, a executor.Attempt) executor.Outcome {
		if err := os.Remove(a.Inputs[0]); err != nil {
			t.Error(err)
		}
		return readInput(ctx, a)
	}}
	if state, err := w.Work(t.Context()); state != model.JobFailed || err != nil {
		t.Errorf("the worker ended with %q, %v", state, err)
	}
}

package web

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humachi"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/internal/executor/dispatch"
	"github.com/sluice/sluice/internal/executor/lease"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/web/api"
)

func (s *server) registerNodes() {
	register(s, s.downloadStaged, operation{
		id: "downloadStaged", route: "GET /jobs/{name}/files/{file}", roles: workers,
		summary: "Download a leased file, or a range of it",
	})
	s.api.OpenAPI().Paths["/jobs/{name}/files/{file}"].Get.Responses["200"].Content = binaryContent(binaryType)
	register(s, s.serveNode, operation{
		id: "nodeCall", route: "POST /jobs/{name}/nodes/{call}", roles: workers, unlogged: true,
		summary: "Serve a node, in a protocol that is private to Sluice",
	})
}

// downloadsOf lists what a worker must download for an attempt.
func downloadsOf(broker *lease.Broker, a executor.Attempt) (downloads []api.Download) {
	for _, f := range a.Task.Files {
		downloads = append(downloads, api.Download{File: f.ID, Path: f.Path})
	}
	shared := broker.Shared()
	for _, placeholder := range slices.Sorted(maps.Keys(shared)) {
		for _, f := range shared[placeholder] {
			downloads = append(downloads, api.Download{File: f.ID, Path: f.Path, With: placeholder})
		}
	}
	return downloads
}

type stagedFileParams struct {
	NameParam
	File int64 `path:"file" doc:"The \"file\" of one of a lease's downloads."`
}

func (s *server) downloadStaged(_ context.Context, key auth.Key, in *stagedFileParams) (*huma.StreamResponse, error) {
	if _, err := s.jobForWorkers(key, in.Name); err != nil {
		return nil, err
	}
	file, err := s.engine.Jobs().OpenStaged(in.Name, model.FileID(in.File))
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) { serveFile(ctx, file) }}, nil
}

// jobForWorkers returns a job that the key may see, if it is one whose tasks workers take.
func (s *server) jobForWorkers(key auth.Key, name string) (model.Job, error) {
	job, err := s.visibleJob(key, name)
	if err == nil && !job.Lease && !job.UsesNodes() && job.Pilots == 0 {
		err = model.Mark(model.ErrConflict, fmt.Errorf("job %q runs its own tasks: submit one with `lease`", name))
	}
	return job, err
}

type nodeCallParams struct {
	NameParam
	Call string `path:"call" doc:"What the node asks for."`
}

func (s *server) serveNode(ctx context.Context, key auth.Key, in *nodeCallParams) (*huma.StreamResponse, error) {
	dispatcher, err := s.dispatcherOf(key, in.Name)
	if err != nil {
		return nil, err
	}
	// A node's connection outlasts this request, and must not keep all of it in memory.
	secret := callerOf(ctx).secret
	allowed := func() bool {
		_, valid := s.keys.Find(secret)
		return valid
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) {
		r, w := humachi.Unwrap(ctx)
		w.Header().Set("Content-Type", binaryType)
		if err := dispatcher.Serve(in.Call, w, r, allowed); err != nil {
			p := problemFor(err)
			writeProblem(&downloadWriter{ResponseWriter: w, ctx: ctx}, p.Status, p.Detail)
		}
	}}, nil
}

func (s *server) dispatcherOf(key auth.Key, name string) (*dispatch.Dispatcher, error) {
	job, err := s.jobForWorkers(key, name)
	if err != nil {
		return nil, err
	}
	if !job.Lease && !job.UsesNodes() {
		return nil, model.Mark(model.ErrConflict, fmt.Errorf("the pilots of job %q share its directory: give it a `node_dir`", name))
	}
	source, ok := scheduler.ExecutorAs[dispatch.Source](s.engine.Jobs(), name)
	// Another job may have taken the name since it was looked up.
	if ok && source.Dispatcher().IsOpen() && source.Dispatcher().Job().ID == job.ID {
		return source.Dispatcher(), nil
	}
	if status, err := s.engine.Jobs().Status(name); err == nil && status.State.Ended() {
		return nil, model.Mark(lease.ErrLost, fmt.Errorf("job %q is %s", name, status.State))
	}
	return nil, dispatch.ErrNotReady
}

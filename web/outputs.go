package web

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"regexp"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/internal/outputs"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *server) registerOutputs() {
	register(s, s.listOutputs, operation{
		id: "listOutputs", route: "GET /jobs/{name}/outputs", roles: readers,
		summary: "Page through the files that a job has written",
	})
	register(s, s.downloadOutput, operation{
		id: "downloadOutput", route: "GET /jobs/{name}/outputs/{path}", roles: authors,
		summary: "Download one of a job's outputs, or a range of it",
	})
	register(s, s.deleteAllOutputs, operation{
		id: "deleteOutputs", route: "DELETE /jobs/{name}/outputs", roles: authors,
		summary: "Delete all of a job's outputs",
	})
	register(s, s.deleteOutput, operation{
		id: "deleteOutput", route: "DELETE /jobs/{name}/outputs/{path}", roles: authors,
		summary: "Delete one file or folder of a job's outputs",
	})
	s.api.OpenAPI().Paths["/jobs/{name}/outputs/{path}"].Get.Responses["200"].Content = binaryContent(binaryType)
}

var outputRoute = regexp.MustCompile(`^(/jobs/[^/]+/outputs/)(.+)$`)

// joinOutputPath escapes the slashes in an output's path, because a parameter of a route cannot hold any.
func joinOutputPath(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if parts := outputRoute.FindStringSubmatch(r.URL.EscapedPath()); parts != nil {
			r.URL.RawPath = parts[1] + strings.ReplaceAll(parts[2], "/", "%2F")
		}
		next.ServeHTTP(w, r)
	})
}

// jobOutputs is the open folder of a job's outputs.
type jobOutputs struct {
	*outputs.Folder
	// job has only its WorkDir if it has been removed.
	job model.Job
}

func (o jobOutputs) jobIsRemoved() bool { return o.job.ID == 0 }

// OutputsParam names the job in a path. It is no NameParam, because the job need not exist any more.
type OutputsParam struct {
	Name string `path:"name" doc:"The name of the job, which may have been removed."`
}

// openOutputs opens the folder of a job that the key may see. The caller must Close it.
func (s *server) openOutputs(key auth.Key, name string) (jobOutputs, error) {
	fullName, err := s.fullName(key, jobName, name)
	if errors.Is(err, model.ErrNotFound) {
		if folder, isThere := s.openOutputsOfRemovedJob(key, name); isThere {
			return folder, nil
		}
	}
	if err != nil {
		return jobOutputs{}, err
	}
	job, err := s.visibleJob(key, fullName)
	if err != nil {
		return jobOutputs{}, err
	}
	// Any other working directory is an admin's choice, and may hold much that is not the job's.
	if !s.rules.Get().HasOwnFolder(job) {
		return jobOutputs{}, model.Mark(model.ErrConflict, fmt.Errorf(
			"job %q has no folder of its own under the site's `outputs`: only templates and authors' commands do", name))
	}
	folder, err := outputs.OpenFolder(job.WorkDir)
	if errors.Is(err, fs.ErrNotExist) {
		err = model.Mark(model.ErrNotFound, fmt.Errorf("the folder of job %q has been removed from the daemon's machine", name))
	}
	return jobOutputs{folder, job}, err
}

// openOutputsOfRemovedJob lets an account reach outputs that have outlasted their job.
func (s *server) openOutputsOfRemovedJob(key auth.Key, name string) (_ jobOutputs, isThere bool) {
	owner, short := model.SplitName(name)
	if short == name {
		owner = key.Owner()
	}
	owner = accountNamed(owner)
	dir, isValid := s.rules.Get().JobFolder(owner, short)
	if !isValid || !canSee(key, owner) || owner != "" && access.CheckAccountName(owner) != nil {
		return jobOutputs{}, false
	}
	folder, err := outputs.OpenFolder(dir)
	return jobOutputs{folder, model.Job{JobSpec: model.JobSpec{WorkDir: dir}}}, err == nil
}

type listOutputsParams struct {
	OutputsParam
	After string `query:"after" doc:"The \"next\" of the page before."`
	Limit int    `query:"limit" minimum:"1" maximum:"10000" default:"1000" doc:"The most items to return."`
}

func (s *server) listOutputs(_ context.Context, key auth.Key, in *listOutputsParams) (*reply[api.OutputPage], error) {
	after, err := url.PathUnescape(in.After)
	if err != nil {
		return nil, model.FieldErrorf("after", "`after` must be the `next` of the page before")
	}
	folder, err := s.openOutputs(key, in.Name)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	entries, err := folder.List(after, in.Limit+1)
	page := api.OutputPage{Items: []api.Output{}}
	for _, entry := range entries[:min(len(entries), in.Limit)] {
		page.Items = append(page.Items, api.Output{
			Path:        entry.Name,
			EscapedPath: api.EscapePath(entry.Name),
			Size:        model.Bytes(entry.Info.Size()),
			Modified:    entry.Info.ModTime(),
			Version:     outputs.Version(entry.Info),
		})
	}
	if len(entries) > in.Limit {
		page.Next = page.Items[in.Limit-1].EscapedPath
	}
	return replyWith(page, err)
}

// OutputParams names an output in a path.
type OutputParams struct {
	OutputsParam
	Path string `path:"path" doc:"The escaped_path of a file, as the list of outputs gives it. It may hold slashes."`
}

func (s *server) downloadOutput(_ context.Context, key auth.Key, in *OutputParams) (*huma.StreamResponse, error) {
	folder, err := s.openOutputs(key, in.Name)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	file, _, err := folder.Open(in.Path)
	if err != nil {
		return nil, err
	}
	return &huma.StreamResponse{Body: func(ctx huma.Context) { serveFile(ctx, file) }}, nil
}

type deleteOutputParams struct {
	OutputParams
	Version string `query:"version" doc:"Delete the file only if it still has this version."`
}

func (s *server) deleteAllOutputs(ctx context.Context, key auth.Key, in *OutputsParam) (*empty, error) {
	return s.deleteOutput(ctx, key, &deleteOutputParams{OutputParams: OutputParams{OutputsParam: *in, Path: "."}})
}

func (s *server) deleteOutput(_ context.Context, key auth.Key, in *deleteOutputParams) (*empty, error) {
	folder, err := s.openOutputs(key, in.Name)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	info, err := folder.Stat(in.Path)
	if err != nil {
		return nil, err
	}
	if in.Version != "" && in.Version != outputs.Version(info) {
		return nil, model.Mark(model.ErrConflict,
			fmt.Errorf("%q has changed since it was listed, so it stays: download it again", in.Path))
	}
	if folder.jobIsRemoved() {
		err := folder.Delete(in.Path, false)
		_ = os.Remove(folder.job.WorkDir) // A folder that is not empty stays.
		return nil, err
	}
	status, err := s.engine.Jobs().Status(folder.job.Name)
	if err != nil {
		return nil, err
	}
	if err := outputs.MarkDeleted(cleanup.JobFolder(s.engine.Dir(), folder.job.ID)); err != nil {
		return nil, err
	}
	return nil, folder.Delete(in.Path, !status.State.Ended())
}

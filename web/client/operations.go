package client

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func datasetPath(name string) string { return "/datasets/" + url.PathEscape(name) }
func jobPath(name string) string     { return "/jobs/" + url.PathEscape(name) }

// allPages follows a list from page to page. It ends after an error.
func allPages[T any](ctx context.Context, c *Client, path string, query url.Values) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		var after int64
		for {
			page, err := get[api.Page[T]](ctx, c, fmt.Sprintf("%s?limit=1000&after=%d&%s", path, after, query.Encode()))
			if err != nil {
				yield(*new(T), err)
				return
			}
			for _, item := range page.Items {
				if !yield(item, nil) {
					return
				}
			}
			if page.Next == 0 {
				return
			}
			after = page.Next
		}
	}
}

// Site returns the status of the site, and of each dataset, job and host.
func (c *Client) Site(ctx context.Context) (api.Site, error) { return get[api.Site](ctx, c, "/site") }

// Caller says what the token stands for.
func (c *Client) Caller(ctx context.Context) (api.Caller, error) {
	return get[api.Caller](ctx, c, "/me")
}

// AddDataset registers a dataset. The same request twice is harmless.
func (c *Client) AddDataset(ctx context.Context, spec model.DatasetSpec) (api.Dataset, error) {
	return call[api.Dataset](ctx, c, http.MethodPost, "/datasets", spec)
}

// Dataset returns one dataset.
func (c *Client) Dataset(ctx context.Context, name string) (api.Dataset, error) {
	return get[api.Dataset](ctx, c, datasetPath(name))
}

// SetLimits pins the limits that are not zero, and frees the others.
func (c *Client) SetLimits(ctx context.Context, name string, limits model.Limits) (api.Dataset, error) {
	return call[api.Dataset](ctx, c, http.MethodPut, datasetPath(name)+"/limits", limits)
}

// UpdateLimits changes only the limits that the update gives.
func (c *Client) UpdateLimits(ctx context.Context, name string, update api.LimitsUpdate) (api.Dataset, error) {
	return call[api.Dataset](ctx, c, http.MethodPatch, datasetPath(name)+"/limits", update)
}

// Append adds files to the end of a dataset.
func (c *Client) Append(ctx context.Context, name string, files ...api.NewFile) (api.Dataset, error) {
	return call[api.Dataset](ctx, c, http.MethodPost, datasetPath(name)+"/files", api.NewFiles{Files: files})
}

// Files yields a dataset's files in order.
func (c *Client) Files(ctx context.Context, name string) iter.Seq2[model.File, error] {
	return allPages[model.File](ctx, c, datasetPath(name)+"/files", nil)
}

// RemoveDataset forgets a dataset that no unfinished job uses.
func (c *Client) RemoveDataset(ctx context.Context, name string) error {
	return c.do(ctx, http.MethodDelete, datasetPath(name), nil)
}

// Submit adds a job. The same request twice is harmless.
func (c *Client) Submit(ctx context.Context, job api.JobRequest) (api.Job, error) {
	return call[api.Job](ctx, c, http.MethodPost, "/jobs", job)
}

// Job returns one job.
func (c *Client) Job(ctx context.Context, name string) (api.Job, error) {
	return get[api.Job](ctx, c, jobPath(name))
}

// Act pauses, resumes, cancels or retries a job.
func (c *Client) Act(ctx context.Context, name string, action api.Action) (api.Job, error) {
	return call[api.Job](ctx, c, http.MethodPost, jobPath(name)+"/"+string(action), nil)
}

// RemoveJob forgets a job, with its tasks and logs.
func (c *Client) RemoveJob(ctx context.Context, name string) error {
	return c.do(ctx, http.MethodDelete, jobPath(name), nil)
}

// Tasks yields a job's tasks by number. The empty state selects all of them.
func (c *Client) Tasks(ctx context.Context, job string, state model.TaskState) iter.Seq2[model.TaskRecord, error] {
	query := url.Values{}
	if state != "" {
		query.Set("state", string(state))
	}
	return allPages[model.TaskRecord](ctx, c, jobPath(job)+"/tasks", query)
}

// Task returns one task.
func (c *Client) Task(ctx context.Context, job string, number int64) (model.TaskRecord, error) {
	return get[model.TaskRecord](ctx, c, fmt.Sprintf("%s/tasks/%d", jobPath(job), number))
}

// Log returns the end of a task's output.
func (c *Client) Log(ctx context.Context, job string, number int64) (api.Log, error) {
	return get[api.Log](ctx, c, fmt.Sprintf("%s/tasks/%d/log", jobPath(job), number))
}

// Pipeline returns the stages and streams of a job that runs one.
func (c *Client) Pipeline(ctx context.Context, job string) (model.PipelineStatus, error) {
	return get[model.PipelineStatus](ctx, c, jobPath(job)+"/pipeline")
}

// CreateToken returns a new token, with its secret.
func (c *Client) CreateToken(ctx context.Context, r api.TokenRequest) (api.Token, error) {
	return call[api.Token](ctx, c, http.MethodPost, "/tokens", r)
}

// Tokens lists the valid tokens.
func (c *Client) Tokens(ctx context.Context) ([]api.Token, error) {
	page, err := get[api.Page[api.Token]](ctx, c, "/tokens")
	return page.Items, err
}

// RevokeToken ends a token, and every sign-in that was made with it.
func (c *Client) RevokeToken(ctx context.Context, id int64) error {
	return c.do(ctx, http.MethodDelete, "/tokens/"+strconv.FormatInt(id, 10), nil)
}

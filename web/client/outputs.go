package client

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"net/url"

	"github.com/sluice/sluice/web/api"
)

func outputsPath(job string) string { return jobPath(job) + "/outputs" }

// outputPath escapes slashes too, so that nothing on the way can take a part of the name for a step upwards.
func outputPath(job, name string) string { return outputsPath(job) + "/" + url.PathEscape(name) }

// Outputs yields the files that a job has written on the daemon's machine. It ends after an error.
// Each Path is exact, even if it is not UTF-8.
func (c *Client) Outputs(ctx context.Context, job string) iter.Seq2[api.Output, error] {
	return func(yield func(api.Output, error) bool) {
		for after := ""; ; {
			query := fmt.Sprintf("?limit=%d&after=%s", api.MaxOutputsPerPage, url.QueryEscape(after))
			page, err := get[api.OutputPage](ctx, c, outputsPath(job)+query)
			if err != nil {
				yield(api.Output{}, err)
				return
			}
			for _, output := range page.Items {
				output.Path, err = url.PathUnescape(output.EscapedPath)
				if !yield(output, err) || err != nil {
					return
				}
			}
			if page.Next == "" {
				return
			}
			after = page.Next
		}
	}
}

// DeleteOutputs deletes one file or folder of a job's outputs, or all of them if path is empty. Their tasks stay done.
func (c *Client) DeleteOutputs(ctx context.Context, job, path string) error {
	if path == "" {
		return c.do(ctx, http.MethodDelete, outputsPath(job), nil)
	}
	return c.do(ctx, http.MethodDelete, outputPath(job, path), nil)
}

// deleteVersion deletes a file unless it has changed since it was listed.
func (c *Client) deleteVersion(ctx context.Context, job string, output api.Output) error {
	return c.do(ctx, http.MethodDelete, outputPath(job, output.Path)+"?version="+url.QueryEscape(output.Version), nil)
}

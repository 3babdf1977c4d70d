package main

import (
	"context"
	"errors"
	"io/fs"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// A directory gives a site that has no daemon the methods of a daemon's client.
type directory struct{ *sluice.Directory }

func openDirectory(ctx context.Context, path string) (*directory, error) {
	opened, err := sluice.OpenDirectory(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, model.Invalidf("%w; name a site's directory with --dir, or a daemon with --server", err)
	}
	return &directory{opened}, err
}

// Close ignores errors, because nothing has been written that could be lost.
func (d *directory) Close() { _ = d.Directory.Close() }

func (d *directory) Site(ctx context.Context) (api.Site, error) {
	status, summary, err := d.Status(ctx)
	return api.Site{SiteStatus: status, Bottleneck: summary, Health: status.Health()}, err
}

func (d *directory) Job(ctx context.Context, name string) (api.Job, error) {
	spec, err := d.Directory.Job(ctx, name)
	if err != nil {
		return api.Job{}, err
	}
	site, err := d.Site(ctx)
	for _, status := range site.Jobs {
		if status.Name == name {
			return api.Job{JobStatus: status, Spec: &spec}, err
		}
	}
	return api.Job{}, err
}

func (d *directory) Log(ctx context.Context, name string, number int64) (api.Log, error) {
	command, output, err := d.Directory.Log(ctx, name, number)
	return api.Log{Command: command, Output: string(output)}, err
}

func (d *directory) RemoveJob(ctx context.Context, name string) error { return d.Remove(ctx, name) }

func (d *directory) Act(ctx context.Context, name string, action api.Action) (api.Job, error) {
	if action != api.Cancel {
		return api.Job{}, model.Invalidf(
			"no daemon serves %s, and only a daemon can %s a job; for a `sluice run`, stop it or run it again", d.Path(), action)
	}
	if err := d.Cancel(ctx, name); err != nil {
		return api.Job{}, err
	}
	job, err := d.Job(ctx, name)
	// The status may be a second old.
	job.State = model.JobCancelled
	return job, err
}

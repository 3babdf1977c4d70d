package sluice

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/executor/mirror"
	"github.com/sluice/sluice/model"
)

// A CopyRequest mirrors a dataset into a directory, over any two protocols.
type CopyRequest struct {
	Dataset Dataset
	// To is the URL or path of the directory. Each file goes under it, by its path below its source.
	To string
	// Overwrite replaces a different file even if it is not older than the source's.
	Overwrite bool
}

// A Copy is a CopyRequest that has been started. It has a task for each file that the destination lacks.
type Copy struct {
	*Run
	mirror *mirror.Executor
}

// Skipped counts the files so far that were at the destination already.
func (c *Copy) Skipped() int64 { return c.mirror.Skipped() }

// StartCopy begins a copy and returns at once. The destination alone says what has been copied.
// The journal serves to resume the files that were on their way.
func (s *Site) StartCopy(ctx context.Context, c CopyRequest) (*Copy, error) {
	r, to, err := c.resolve()
	if err != nil {
		return nil, err
	}
	s.dialer.trust([]string{to})
	started := &Copy{}
	started.Run, err = s.start(ctx, r, func(ctx context.Context, job model.Job, at executor.Site) (executor.Executor, error) {
		client := s.engine.Jobs().Client(job)
		// A wrong address or password then shows before anything is fetched.
		if err := client.Reach(ctx, model.URL(to)); err != nil {
			return nil, model.Invalidf("copy to %s: %w", model.URL(to), err)
		}
		started.mirror = mirror.New(to, c.Overwrite, client)
		// A file that was copied before may have gone since, so no task stays done.
		return started.mirror, at.Rewind(func(int64) bool { return false })
	})
	if err != nil {
		return nil, err
	}
	return started, nil
}

// resolve returns the job that does the copy, and the destination's URL.
func (c CopyRequest) resolve() (r Request, to string, err error) {
	// To the journal, this process is a worker that leases the tasks.
	r, err = Request{Dataset: c.Dataset, Job: Job{Lease: true}}.Resolve()
	if err != nil {
		return r, "", err
	}
	located, err := catalog.Locate(c.To, r.Job.WorkDir)
	if err != nil {
		return r, "", err
	}
	to = strings.TrimSuffix(string(located), "/") + "/"
	for _, source := range r.Dataset.Sources {
		if isWithin(to, source) {
			return r, "", model.Invalidf("the destination is inside the source %s, so copies would be copied again", model.URL(source))
		}
	}
	r.Job.Name = fmt.Sprintf("copy-%.6x", sha256.Sum256(fmt.Append(nil, RunID(r), model.URL(to))))
	return r, to, nil
}

// isWithin says whether a directory is another one, or lies below it.
func isWithin(inner, outer string) bool {
	plain := func(location string) string {
		if physical, local := physicalLocation(location); local {
			location = physical
		}
		return strings.TrimSuffix(model.Redact(location), "/") + "/"
	}
	return strings.HasPrefix(plain(inner), plain(outer))
}

// SiteOptions fills in a directory for the copy's sole use, which can be removed once the copy is done.
//
// For a local destination the directory is inside it, so that a file that has arrived needs only
// another name. The default budget is then all the free space, since what is staged is there to stay.
func (c CopyRequest) SiteOptions(options Options) (Options, error) {
	r, to, err := c.resolve()
	if err != nil {
		return options, err
	}
	options.Dir = DefaultDir + "-" + r.Job.Name
	destination, err := model.URL(to).Parse()
	if err != nil || destination.Scheme != "file" {
		return options, err
	}
	options.Dir = filepath.Join(destination.Path, options.Dir)
	if options.Budget == 0 {
		disk, err := nearestDisk(options.Dir)
		if err != nil {
			return options, model.Invalidf("copy to %s: %w", destination.Path, err)
		}
		options.Budget = max(disk.Block, disk.Free-disk.Margin())
	}
	return options, nil
}

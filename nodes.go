package sluice

import (
	"context"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/command"
	"github.com/sluice/sluice/internal/executor/batch"
	"github.com/sluice/sluice/internal/executor/dispatch"
	"github.com/sluice/sluice/internal/executor/local"
	"github.com/sluice/sluice/internal/hostshare"
	"github.com/sluice/sluice/internal/node/protocol"
	"github.com/sluice/sluice/internal/results"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer/remote"
)

// newNodeExecutor makes the executor of a job whose workers are, or may be, nodes with disks of their own.
func (s *Site) newNodeExecutor(ctx context.Context, job model.Job, at executor.Site) (executor.Executor, error) {
	if job.Owner != "" && job.UsesNodes() {
		// Nodes are given credentials and send files to be written here, outside the rules that bind an author.
		return nil, model.FieldErrorf("node_dir", "only an admin's jobs can have `node_dir` or `fetch_on: workers`: "+
			"submit one with `lease`, and start `sluice worker --node-dir` yourself")
	}
	job.FetchOn = s.fetcherOf(job)
	options, err := s.nodeOptions(&job, at)
	if err != nil {
		return nil, err
	}
	if job.Lease && job.FetchOn == model.FetchOnSite {
		return dispatch.NewWithLeases(job, at, options)
	}
	if !job.Remote() {
		return dispatch.New(job, at, options)
	}
	batchOptions, err := s.batchOptions(ctx, job, at)
	if err != nil {
		return nil, err
	}
	return batch.NewNodePilots(job, at, batchOptions, options)
}

// fetcherOf says who fetches a job's files.
func (s *Site) fetcherOf(job model.Job) model.Fetcher {
	if job.FetchOn != "" {
		return job.FetchOn
	}
	// The site reads a tar in order to list it, and each node would have to read a compressed one all over again.
	unpacks := slices.ContainsFunc(job.Datasets, func(name string) bool {
		dataset, err := s.engine.Datasets().Get(name)
		return err == nil && dataset.Unpack
	})
	if job.NodeDir == "" || job.Lease || unpacks {
		return model.FetchOnSite
	}
	return model.FetchOnWorkers
}

// nodeOptions also settles the job's working directory.
func (s *Site) nodeOptions(job *model.Job, at executor.Site) (dispatch.Options, error) {
	s.sharerOnce.Do(func() { s.sharer = hostshare.New(s.engine.Transfers()) })
	owner := *job
	options := dispatch.Options{
		Output: s.options.forCommands(),
		Setup: protocol.Setup{
			Landmark:   filepath.Join(s.Dir(), model.StagingPrefix+at.ID),
			MaxStreams: s.options.MaxStreams,
			Stall:      s.options.Stall,
			GiveUp:     s.options.GiveUp,
			LostAfter:  s.options.Server.NodeTimeout,
		},
		Sharer: s.sharer,
		Delegate: func(ctx context.Context, dataset model.DatasetID, server model.URL) (remote.Delegation, error) {
			return s.engine.Jobs().ClientOf(owner, dataset).Delegate(ctx, server)
		},
		Probe:  func(ctx context.Context, f model.File) error { return s.probe(ctx, owner, f) },
		Claims: s.engine.Uploads(),
		Log:    s.options.Log,
	}
	if dataset, err := s.engine.Datasets().Get(job.Datasets[0]); err == nil && job.FetchOn == model.FetchOnWorkers {
		options.Setup.Limits = dataset.Limits
		options.Setup.Cover = dataset.Cover
	}
	if !job.RunsCommand() {
		return options, nil
	}
	var err error
	if job.WorkDir, err = filepath.Abs(job.WorkDir); err != nil {
		return options, err
	}
	template, err := command.Parse(job.JobSpec)
	if err != nil {
		return options, err
	}
	// Any other program need only be installed on the nodes.
	if program := template.Program(); strings.Contains(program, "/") && !filepath.IsAbs(program) {
		if _, err := local.FindProgram(program, job.WorkDir); err != nil {
			return options, err
		}
	}
	options.Code, err = results.FindCode(job.JobSpec, s.options.Env)
	return options, err
}

// probe succeeds if this machine can begin to read a file from any of its mirrors.
func (s *Site) probe(ctx context.Context, job model.Job, f model.File) (err error) {
	for _, location := range f.Archive().URLs {
		var content io.ReadCloser
		if content, err = s.engine.Jobs().ClientOf(job, f.Dataset).Read(ctx, location); err != nil {
			continue
		}
		_, err = io.CopyN(io.Discard, content, 1)
		_ = content.Close()
		if err == nil || err == io.EOF { //nolint:errorlint // CopyN returns it bare for an empty file.
			return nil
		}
	}
	return err
}

package sluice

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/executor/batch"
	"github.com/sluice/sluice/internal/executor/pipeline"
	"github.com/sluice/sluice/model"
)

// ErrPipelineInputChanged ends a run whose pipeline has a checkpoint of files that have
// since changed or gone. The checkpoint is discarded, so the same request starts from the first file.
var ErrPipelineInputChanged = pipeline.ErrChanged

// PipelineOptions are what a request may ask of its pipeline, beyond what the journal stores.
type PipelineOptions struct {
	// Application, if set, has been loaded already. It then runs afresh each time that it is asked to.
	Application *launch.Application
	// Trace gets the value of each parameter over time, as CSV.
	Trace io.Writer
	// Started is called with the running pipeline, and with a function that
	// ends it early with the result so far. It must not block.
	Started func(run *launch.Run, stop func() error)
	// Delivered is called once the result is whole.
	Delivered func(model.PipelineStatus)
}

// LoadApplication reads a GATES application and its code, over any protocol. It needs no open site.
func LoadApplication(ctx context.Context, options Options, p model.Pipeline) (*launch.Application, error) {
	client, closeClient := standaloneClient(options)
	defer closeClient()
	return loadApplication(ctx, p, client.Read)
}

type remoteReader func(context.Context, model.URL) (io.ReadCloser, error)

func loadApplication(ctx context.Context, p model.Pipeline, read remoteReader) (*launch.Application, error) {
	open := func(ctx context.Context, location string) (io.ReadCloser, error) {
		if !isURL(location) {
			return os.Open(location)
		}
		url, err := catalog.Locate(location, "")
		if err != nil {
			return nil, err
		}
		return read(ctx, url)
	}
	return launch.Load(ctx, p.App, p.Settings, launch.Library{Open: open})
}

// locateApplication makes a relative path absolute, and leaves a URL as it is.
func locateApplication(location, workDir string) string {
	if isURL(location) || filepath.IsAbs(location) {
		return location
	}
	return filepath.Join(workDir, location)
}

func isURL(location string) bool { return strings.Contains(location, "://") }

// RunApplication runs an application whose sources are its own, and so needs no site. Its result goes
// to options.Stdout. Of job, only the working directory, the timeout and the cluster's fields are used.
// If ctx ends, the application is abandoned with no result.
func RunApplication(ctx context.Context, options Options, job model.JobSpec, asked PipelineOptions) (err error) {
	if asked.Application == nil || asked.Application.Dataset != nil {
		return model.Invalidf("RunApplication needs an application with no <dataset>: " +
			"use Site.Run for one that reads files")
	}
	dir := filepath.Join(cmp.Or(options.Dir, DefaultDir), fmt.Sprint("sluice.launch-", os.Getpid()))
	launching, err := launchOptions(options, job, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, pipeline.ClosePlacer(launching.Placer)) }()
	launching.Result = options.Stdout
	launching.Trace = asked.Trace
	launching.Timeout = job.Timeout.Std()
	run := asked.Application.Start(ctx, launching)
	if asked.Started != nil {
		asked.Started(run, func() error {
			run.Stop()
			return nil
		})
	}
	if err := run.Wait(); err != nil {
		return err
	}
	if asked.Delivered != nil {
		asked.Delivered(run.Status())
	}
	return nil
}

// launchOptions places an application's nodes where job says. A batch system keeps
// its files under dir. The caller closes the placer with pipeline.ClosePlacer.
func launchOptions(options Options, job model.JobSpec, dir string) (launch.Options, error) {
	var launching launch.Options
	launching.Programs = launch.ProcessEnv{Dir: job.WorkDir, Env: options.Env, Stderr: options.Stderr}
	if !job.Remote() {
		launching.Placer = launch.Processes(launching.Programs)
		return launching, nil
	}
	var err error
	launching.Placer, err = batch.NewPlacer(job.Cluster, filepath.Join(dir, "nodes"), options.forCommands())
	return launching, err
}

// pipelineMaker returns the maker of a request's pipeline. It holds the settings
// with their secrets, so that the journal need not.
func (s *Site) pipelineMaker(r Request) executorMaker {
	settings := r.Job.Pipeline.Settings
	return func(ctx context.Context, job model.Job, at executor.Site) (executor.Executor, error) {
		job.Pipeline = &model.Pipeline{App: job.Pipeline.App, Settings: settings}
		return s.newPipelineExecutor(ctx, job, at, r.Pipeline)
	}
}

// applicationOf returns the application that was given, or else loads the one that job names.
func applicationOf(
	ctx context.Context, job model.JobSpec, given *launch.Application, read remoteReader,
) (*launch.Application, error) {
	if given != nil {
		return given, nil
	}
	described := model.Pipeline{App: locateApplication(job.Pipeline.App, job.WorkDir), Settings: job.Pipeline.Settings}
	return loadApplication(ctx, described, read)
}

func (s *Site) newPipelineExecutor(
	ctx context.Context, job model.Job, at executor.Site, asked PipelineOptions,
) (executor.Executor, error) {
	application, err := applicationOf(ctx, job.JobSpec, asked.Application, at.Read)
	if err != nil {
		return nil, err
	}
	options := pipeline.Options{
		Stdout: s.options.Stdout,
		Once:   asked.Application != nil,
		Delivered: func(status model.PipelineStatus) {
			s.options.Log.Info("a pipeline has its result", "job", job.Name, "file", status.Result, "notes", status.Notes)
			if asked.Delivered != nil {
				asked.Delivered(status)
			}
		},
	}
	if options.Options, err = launchOptions(s.options, job.JobSpec, at.Dir); err != nil {
		return nil, err
	}
	options.Trace = asked.Trace
	x, err := pipeline.New(ctx, application, job, at, options)
	if err != nil {
		return nil, errors.Join(err, pipeline.ClosePlacer(options.Placer))
	}
	if asked.Started != nil {
		asked.Started(x.Pipeline(), x.Stop)
	}
	return x, nil
}

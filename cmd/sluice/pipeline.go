package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"

	"github.com/spf13/pflag"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/gates/app"
	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/executor/batch"
	"github.com/sluice/sluice/internal/executor/pipeline"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/transfer"
)

func (r *request) addPipelineFlags(flags *pflag.FlagSet) {
	r.job.Pipeline = &model.Pipeline{}
	flags.StringVar(&r.job.Pipeline.App, "pipeline", "", "feed the files to the GATES application `APP`, a path or URL, in place of a command")
	addSetFlag(flags, r.job.Pipeline)
}

func addSetFlag(flags *pflag.FlagSet, p *model.Pipeline) {
	flags.Var(pairsFlag{&p.Settings}, "set", "give one of the application's settings a value (repeatable)")
}

// completePipeline runs once the flags are parsed and WorkDir is set.
func (r *request) completePipeline() error {
	switch p := r.job.Pipeline; {
	case p == nil:
	case p.App != "":
		p.App = locateApp(p.App, r.job.WorkDir)
	case len(p.Settings) > 0:
		return model.Invalidf("--set is for a pipeline's settings: add --pipeline APP")
	default:
		r.job.Pipeline = nil
	}
	return nil
}

func locateApp(location, workDir string) string {
	if app.IsURL(location) || filepath.IsAbs(location) {
		return location
	}
	return filepath.Join(workDir, location)
}

// loadApp reads an application and its code over any of Sluice's protocols.
func loadApp(ctx context.Context, p model.Pipeline, read func(context.Context, model.URL) (io.ReadCloser, error)) (*launch.Application, error) {
	return launch.Load(ctx, p.App, p.Settings, launch.Library{Open: func(ctx context.Context, location string) (io.ReadCloser, error) {
		if !app.IsURL(location) {
			return os.Open(location)
		}
		url, err := catalog.Locate(location, "")
		if err != nil {
			return nil, err
		}
		return read(ctx, url)
	}})
}

// loadAlone is loadApp for when no engine is running.
func (s *site) loadAlone(ctx context.Context, p model.Pipeline) (*launch.Application, error) {
	pool := transfer.NewPool(transfer.Config{Dialer: ownDialer(), Stall: s.config.Stall})
	defer pool.Close()
	return loadApp(ctx, p, pool.Browser("").Read)
}

// checkPipeline refuses a pipeline that a run would, and starts nothing.
func (r *runner) checkPipeline(ctx context.Context) error {
	if r.job.Pipeline == nil {
		return nil
	}
	application, err := r.loadAlone(ctx, *r.job.Pipeline)
	if err != nil {
		return err
	}
	return pipeline.Check(application, r.job)
}

// pipelineOptions places an application's nodes where its job says. A batch system keeps its files in dir.
func (s *site) pipelineOptions(job model.JobSpec, dir string) (options launch.Options, err error) {
	options.Programs = launch.Surroundings{Dir: job.WorkDir, Env: s.jobs.Env, Stderr: s.jobs.Stderr}
	options.Placer = launch.Processes(options.Programs)
	if job.Remote() {
		options.Placer, err = batch.NewPlacer(job.Cluster, filepath.Join(dir, "nodes"), s.jobs)
	}
	return options, err
}

func (s *site) newPipelineExecutor(ctx context.Context, job model.Job, at executor.Site) (_ executor.Executor, err error) {
	asked := &launched{settings: job.Pipeline.Settings}
	own := job.Name == s.launched.job // and not one that came through the API
	if own {
		asked = &s.launched
	}
	application := asked.application
	if application == nil {
		described := model.Pipeline{App: locateApp(job.Pipeline.App, job.WorkDir), Settings: asked.settings}
		if application, err = loadApp(ctx, described, at.Read); err != nil {
			return nil, err
		}
	}
	options := pipeline.Options{
		Stdout: s.jobs.Stdout, Once: asked.application != nil,
		Delivered: func(status model.PipelineStatus) {
			s.config.Log.Info("a pipeline has its result", "job", job.Name, "file", status.Result, "notes", status.Notes)
			s.tell(status.Notes...)
		},
	}
	if options.Options, err = s.pipelineOptions(job.JobSpec, at.Dir); err != nil {
		return nil, err
	}
	options.Trace = asked.trace
	x, err := pipeline.New(ctx, application, job, at, options)
	if err != nil {
		return nil, errors.Join(err, pipeline.ClosePlacer(options.Placer))
	}
	if own {
		s.attend(x.Pipeline(), x.Stop)
	}
	return x, nil
}

// runAgainIfChanged is run, with a second try for a pipeline whose checkpoint turns out to be of other files.
func (r *runner) runAgainIfChanged(ctx context.Context) error {
	if p := r.job.Pipeline; p != nil { // the next run brings its secrets with it, so they need not be stored
		r.launched.job, r.launched.settings = r.job.Name, maps.Clone(p.Settings)
		for name, value := range p.Settings {
			p.Settings[name] = model.Redact(value)
		}
	}
	defer r.launched.attending.Wait()
	if err := r.run(ctx); !errors.Is(err, pipeline.ErrChanged) {
		return err
	}
	r.tell("files have changed or gone since the pipeline read them, so it starts again from the first")
	return r.run(ctx)
}

// tell says lines where the jobs' error output goes, if it goes anywhere.
func (s *site) tell(lines ...string) {
	for _, line := range lines {
		fmt.Fprintln(cmp.Or(s.jobs.Stderr, io.Discard), "sluice:", printable(line))
	}
}

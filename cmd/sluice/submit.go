package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/jobfile"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// A submission is work for a daemon, as a command line gives it.
type submission struct {
	request
	template, file, workDir string
	datasets                []string
	wait                    bool
}

func newSubmitCommand() *cobra.Command {
	s := &submission{}
	c := newClientCommand("submit --name NAME [SOURCE...] [flags] [-- COMMAND...]", "Give a daemon a dataset, a job, or a file of both", nil)
	c.Long = `Give a daemon work. Sources become a dataset, and a command, --template or --lease
becomes a job on it; both are called --name. The flags of run mean the same here.
Sending the same work twice is harmless.`
	c.Example = `  sluice submit --name scan ftp://ftp.example.org/survey/ -- ./scan {}
  sluice submit --name h1 'https://data.example.org/H1/*.hdf5'
  sluice submit --name peek --dataset h1 --template head --param lines=3 --wait
  sluice submit --file jobs.yaml`
	c.DisableFlagsInUseLine = true
	c.SetFlagErrorFunc(explainFlagError)
	work := pflag.NewFlagSet("", pflag.ContinueOnError)
	work.StringArrayVar(&s.datasets, "dataset", nil, "the `NAME` of a dataset that the daemon has, in place of sources; several are joined by --group")
	work.StringVar(&s.template, "template", "", "the `NAME` of one of the site's commands")
	work.Var(pairsFlag{&s.job.Parameters}, "param", "a value for a parameter of the template")
	work.BoolVar(&s.job.Lease, "lease", false, "run nothing, and let workers lease the tasks")
	work.Var(countFlag{&s.job.Weight}, "weight", "the job's share of slots and space (default 1)")
	work.BoolVar(&s.job.Paused, "paused", false, "hold the job until it is resumed")
	work.StringVar(&s.job.Webhook, "webhook", "", "a `URL` that is sent a signed POST when the job ends")
	s.addFlags(work)
	flags := c.Flags()
	flags.SortFlags = false
	flags.StringVarP(&s.file, "file", "f", "", "a YAML `FILE` of datasets and jobs, or - for standard input")
	flags.BoolVar(&s.wait, "wait", false, "wait for the jobs to end, and exit with 0 only if all are done")
	flags.StringVar(&s.workDir, "workdir", "", "the `DIR` on the daemon's machine in which commands run (default this one)")
	flags.AddFlagSet(work)
	return c.runs(func(daemon *client.Client, args []string) (err error) {
		read := s.fromFlags
		if s.file != "" {
			defer func() { err = model.Mark(errVerbatim, err) }()
			work.VisitAll(func(f *pflag.Flag) {
				if f.Changed {
					args = append(args, "--"+f.Name)
				}
			})
			read = s.fromFile
		}
		given, err := read(c.Command, args)
		if err != nil {
			return err
		}
		for i := range given.Jobs {
			if err := s.setWorkDir(c.Context(), daemon, &given.Jobs[i].JobSpec); err != nil {
				return err
			}
		}
		names, err := c.submit(daemon, given, s.wait)
		if err != nil || !s.wait {
			return err
		}
		return c.await(daemon, names)
	})
}

func hasOwnWork(j model.JobSpec) bool {
	return len(j.Command) > 0 || j.Shell != "" || j.Pipeline != nil
}

// setWorkDir has a command run where it would under `sluice run`, unless it is told otherwise.
// The daemon gives an author's command a folder of its own.
func (s *submission) setWorkDir(ctx context.Context, daemon *client.Client, j *model.JobSpec) error {
	if !hasOwnWork(*j) {
		return nil
	}
	dir := cmp.Or(j.WorkDir, s.workDir)
	caller, err := daemon.Caller(ctx)
	if err != nil || dir == "" && caller.Role == api.Author {
		return err
	}
	j.WorkDir, err = filepath.Abs(dir)
	return err
}

func (s *submission) fromFile(cmd *cobra.Command, others []string) (jobfile.Work, error) {
	if len(others) > 0 {
		return jobfile.Work{}, model.Invalidf("--file says all there is to say of the work: put %s in the file", model.Redact(others[0]))
	}
	if s.file == "-" {
		return jobfile.Read("standard input", cmd.InOrStdin())
	}
	file, err := os.Open(s.file)
	if err != nil {
		return jobfile.Work{}, model.Mark(model.ErrInvalid, err)
	}
	defer file.Close()
	return jobfile.Read(s.file, file)
}

func (s *submission) fromFlags(cmd *cobra.Command, args []string) (work jobfile.Work, err error) {
	if err := s.gather(cmd, args); err != nil {
		return work, err
	}
	d, j := s.dataset, s.job
	isDataset := len(d.Sources)+len(d.Lists) > 0
	isJob := hasOwnWork(j) || j.Lease || s.template != ""
	datasetFlag := givenDatasetFlag(cmd.Flags())
	switch {
	case j.Name == "":
		return work, model.Invalidf("give the work a --name, or a --file; see %s --help", cmd.CommandPath())
	case isDataset && len(s.datasets) > 0:
		return work, model.Invalidf("there are both sources and --dataset: submit the sources first, and name each with --dataset")
	case !isJob && (len(s.datasets) > 0 || s.wait):
		return work, model.Invalidf("there is nothing to run: give a command after --, --shell, --template or --lease")
	case len(s.datasets) > 0 && datasetFlag != "":
		return work, model.Invalidf("--%s belongs to a dataset: give it when you submit the dataset's sources", datasetFlag)
	case isJob && !isDataset && len(s.datasets) == 0 && !d.Follow:
		return work, model.Invalidf("there is nothing to process: give a URL, a path, --list or --dataset")
	}
	j.Datasets = s.datasets
	if len(j.Datasets) == 0 {
		d.Name = j.Name
		j.Datasets = []string{j.Name}
		work.Datasets = append(work.Datasets, d)
	}
	if isJob {
		// setWorkDir chooses this, as it does for the jobs of a file.
		j.WorkDir = ""
		work.Jobs = append(work.Jobs, api.JobRequest{JobSpec: j, Template: s.template})
	}
	return work, nil
}

// givenDatasetFlag returns the name of a flag that has been given and that describes a dataset, or "".
func givenDatasetFlag(flags *pflag.FlagSet) (name string) {
	ofDatasets := pflag.NewFlagSet("", pflag.ContinueOnError)
	addDatasetFlags(ofDatasets, &model.DatasetSpec{})
	flags.Visit(func(flag *pflag.Flag) {
		if ofDatasets.Lookup(flag.Name) != nil {
			name = flag.Name
		}
	})
	return name
}

// submit returns the jobs' names. After a refusal it removes the datasets that
// it has added and no job uses, so that the corrected request meets no conflict.
func (c *clientCommand) submit(daemon *client.Client, work jobfile.Work, quiet bool) (names []string, err error) {
	ctx := c.Context()
	var added []string
	defer func() {
		for _, name := range added {
			if err != nil {
				_ = daemon.RemoveDataset(context.WithoutCancel(ctx), name)
			}
		}
	}()
	for _, spec := range work.Datasets {
		if err := c.sendLists(daemon, &spec.Listing); err != nil {
			return nil, fmt.Errorf("dataset %s: %w", spec.Name, err)
		}
		_, lookupErr := daemon.Dataset(ctx, spec.Name)
		dataset, err := daemon.AddDataset(ctx, spec)
		if err != nil {
			return nil, fmt.Errorf("dataset %s: %w", spec.Name, err)
		}
		if errors.Is(lookupErr, model.ErrNotFound) {
			added = append(added, spec.Name)
		}
		if len(work.Jobs) == 0 {
			if err := show(c, dataset, nil, printDataset); err != nil {
				return nil, err
			}
		}
	}
	for _, request := range work.Jobs {
		job, err := daemon.Submit(ctx, request)
		if err != nil {
			return nil, fmt.Errorf("job %s: %w", request.Name, err)
		}
		added = slices.DeleteFunc(added, func(name string) bool { return slices.Contains(job.Datasets, name) })
		names = append(names, job.Name)
		if !quiet {
			if err := show(c, job, nil, printJobLine); err != nil {
				return nil, err
			}
		}
	}
	return names, nil
}

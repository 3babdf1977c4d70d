package main

import (
	"cmp"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
)

// A request is a dataset and a job on it, as a command line gives them.
type request struct {
	dataset model.DatasetSpec
	job     model.JobSpec
}

func (r *request) addFlags(flags *pflag.FlagSet) {
	j := &r.job
	flags.SortFlags = false
	flags.VarP(countFlag{&j.Slots}, "jobs", "j", "how many tasks run at once (default the CPUs that may be used)")
	flags.StringVar(&j.Shell, "shell", "", "a `SCRIPT` to run in place of a command, such as 'zcat {} | wc -l'")
	addOutputFlags(flags, j)
	flags.BoolVar(&j.Stream, "stream", false, "give the command named pipes, fed while the files arrive, so that they need not fit on disk")
	flags.Var(sizeFlag{&j.Scratch}, "scratch", "space to reserve for what each running task writes under {scratch}")
	flags.IntVar(&j.Retries, "retries", 0, "run a failed command up to `N` more times")
	flags.Var(durationFlag{&j.Timeout}, "timeout", "fail a command that runs for longer than this")
	flags.BoolVar(&j.KeepGoing, "keep-going", false, "go on even if the first five tasks fail, or twenty in a row")
	flags.StringVar(&j.Name, "name", "", "a `NAME` by which to resume this run, even if its command or sources change")
	addDatasetFlags(flags, &r.dataset)
	addGroupingFlags(flags, &j.Grouping)
	flags.Var(distinctPairsFlag{pairsFlag{&j.With}}, "with", "a file or directory that every task needs, as {NAME}")
	addUploadFlags(flags, &j.Upload)
	addClusterFlags(flags, &j.Cluster)
	r.addPipelineFlags(flags)
}

func addDatasetFlags(flags *pflag.FlagSet, d *model.DatasetSpec) {
	addListingFlags(flags, &d.Listing)
	flags.Var(sizeFlag{&d.Lower}, "lower", "start fetching when stock falls below this (default tuned)")
	flags.Var(sizeFlag{&d.Upper}, "upper", "stop fetching when stock reaches this (default tuned)")
	flags.Var(optionalDurationFlag{&d.Cover}, "cover",
		"how long an outage the jobs should survive on stock (default 60s, and more for a host that has needed it)")
}

// gather takes the sources and the command from the arguments on either side of "--".
func (r *request) gather(cmd *cobra.Command, args []string) error {
	r.dataset.Sources = args
	if dash := cmd.ArgsLenAtDash(); dash >= 0 {
		r.dataset.Sources = args[:dash]
		r.job.Command = args[dash:]
	}
	return r.normalize(cmd.Flags())
}

// normalize checks what the flags and arguments have given, and makes its paths and locations whole.
func (r *request) normalize(flags *pflag.FlagSet) error {
	if err := missingValue(flags); err != nil {
		return err
	}
	if err := r.completePipeline(); err != nil {
		return err
	}
	expandHomeInOutputs(&r.job)
	if err := r.resolve(); err != nil {
		return err
	}
	return r.completeLists(flags)
}

// complete gathers a request that must stand alone.
func (r *request) complete(cmd *cobra.Command, args []string) error {
	if err := r.gather(cmd, args); err != nil {
		return err
	}
	d, j := r.dataset, r.job
	switch {
	case len(j.Command) == 0 && j.Shell == "" && j.Pipeline == nil && !j.Lease:
		return model.Invalidf("there is no command: put it after --, as in `%s SOURCE -- wc -l {}`", cmd.CommandPath())
	case len(j.Command) > 0 && j.Shell != "":
		return model.Invalidf("there is both a command and --shell: give one of them")
	case len(d.Sources)+len(d.Lists) == 0:
		return model.Invalidf("there is nothing to process: give a URL, a path or --list before --")
	}
	return nil
}

// resolve makes every location a URL, after expanding "~/" and catching a URL that lacks its scheme.
func (r *request) resolve() error {
	var err error
	asTyped := func(location string) string {
		err = cmp.Or(err, missingScheme(location))
		return expandHome(location)
	}
	typed := sluice.Request{Dataset: r.dataset.MapLocations(asTyped), Job: r.job.MapLocations(expandHome)}
	for _, source := range r.job.With {
		err = cmp.Or(err, missingScheme(source))
	}
	resolved, failure := typed.Resolve()
	r.dataset = resolved.Dataset
	r.job = resolved.Job
	return cmp.Or(failure, err)
}

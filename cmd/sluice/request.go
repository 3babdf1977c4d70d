package main

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
)

// A request is a dataset and a job on it, as a command line gives them.
type request struct {
	dataset model.DatasetSpec
	job     model.JobSpec
}

func (r *request) addFlags(flags *pflag.FlagSet) {
	d, j := &r.dataset, &r.job
	flags.SortFlags = false
	flags.VarP(countFlag{&j.Slots}, "jobs", "j", "how many tasks run at once (default the CPUs that may be used)")
	flags.StringVar(&j.Shell, "shell", "", "a `SCRIPT` to run in place of a command, such as 'zcat {} | wc -l'")
	flags.StringVar(&j.Stdout, "stdout", "", "a `TEMPLATE` for the file that takes each task's output, such as 'out/{/.}.txt'")
	flags.Var(sizeFlag{&j.Scratch}, "scratch", "space to reserve for what each running task writes under {scratch}")
	flags.IntVar(&j.Retries, "retries", 0, "run a failed command up to `N` more times")
	flags.Var(durationFlag{&j.Timeout}, "timeout", "fail a command that runs for longer than this")
	flags.BoolVar(&j.KeepGoing, "keep-going", false, "go on even if the first five tasks fail, or twenty in a row")
	flags.StringVar(&j.Name, "name", "", "a `NAME` by which to resume this run, even if its command or sources change")
	r.addListFlags(flags)
	flags.Var(sizeFlag{&d.Lower}, "lower", "start fetching when stock falls below this (default tuned)")
	flags.Var(sizeFlag{&d.Upper}, "upper", "stop fetching when stock reaches this (default tuned)")
	d.Cover = new(model.DefaultCover)
	flags.Var(durationFlag{d.Cover}, "cover", "how long an outage the jobs should survive on stock")
	addUploadFlags(flags, &j.Upload)
	addClusterFlags(flags, &j.Cluster)
	r.addPipelineFlags(flags)
}

// gather takes the sources and the command from the arguments on either side of "--".
func (r *request) gather(cmd *cobra.Command, args []string) (err error) {
	d, j := &r.dataset, &r.job
	if d.Sources = args; cmd.ArgsLenAtDash() >= 0 {
		d.Sources, j.Command = args[:cmd.ArgsLenAtDash()], args[cmd.ArgsLenAtDash():]
	}
	if j.WorkDir, err = os.Getwd(); err != nil {
		return err
	}
	if err := valueLeftOut(cmd.Flags()); err != nil {
		return err
	}
	j.Stdout = fromHome(j.Stdout)
	return cmp.Or(r.locate(), r.completeLists(cmd.Flags()), r.completeUpload(), r.completePipeline())
}

// complete gathers a request that must stand alone, and names it.
func (r *request) complete(cmd *cobra.Command, args []string) error {
	if err := r.gather(cmd, args); err != nil {
		return err
	}
	switch d, j := r.dataset, r.job; {
	case len(j.Command) == 0 && j.Shell == "" && j.Pipeline == nil && !j.Lease:
		return model.Invalidf("there is no command: put it after --, as in `%s SOURCE -- wc -l {}`", cmd.CommandPath())
	case len(j.Command) > 0 && j.Shell != "":
		return model.Invalidf("there is both a command and --shell: give one of them")
	case len(d.Sources)+len(d.Lists) == 0:
		return model.Invalidf("there is nothing to process: give a URL, a path or --list before --")
	}
	r.name()
	return nil
}

// locate turns whatever names a file into a URL, so that it means the same from any directory.
func (r *request) locate() (err error) {
	locate := func(text string) string {
		u, failure := catalog.Locate(fromHome(text), r.job.WorkDir)
		err = cmp.Or(err, failure, schemeLeftOut(text))
		return string(u)
	}
	d := &r.dataset
	for i, source := range d.Sources {
		d.Sources[i] = locate(source)
	}
	for i, list := range d.Lists {
		if list != "-" {
			d.Lists[i] = locate(list)
		}
	}
	if d.Checksums != "" && d.Checksums != "-" {
		d.Checksums = locate(d.Checksums)
	}
	for name, source := range r.job.With {
		r.job.With[name] = locate(source)
	}
	return err
}

// name gives the dataset and the job the name by which the same run is known again.
func (r *request) name() {
	j := &r.job
	if j.Name == "" {
		j.Name = fmt.Sprintf("run-%.6x", sha256.Sum256(r.identity()))
	}
	r.dataset.Name, j.Datasets = j.Name, []string{j.Name}
}

// identity is what makes a run the same run. Changing its encoding would make
// every stored run start over. A new password or signature leaves it the same.
func (r *request) identity() []byte {
	d, j := r.dataset, r.job
	redactValues := func(texts map[string]string) map[string]model.URL {
		urls := map[string]model.URL{}
		for name, text := range texts {
			urls[name] = model.URL(text)
		}
		return urls
	}
	redact := func(texts []string) (urls []model.URL) {
		for _, text := range texts {
			urls = append(urls, model.URL(text))
		}
		return urls
	}
	var shuffle []int64
	if j.Shuffle != nil {
		shuffle = append(shuffle, *j.Shuffle)
	}
	pipeline := cmp.Or(j.Pipeline, &model.Pipeline{})
	return fmt.Appendf(nil, "%q %q %q %q\n%q %q %q %q %q %q\n%q %d %d %d %d\n%q %q",
		redact(d.Sources), redact(d.Lists), model.URL(d.Base), d.Columns,
		j.Command, j.Shell, j.WorkDir, redactValues(j.With), model.URL(pipeline.App), redactValues(pipeline.Settings),
		j.Group, j.GroupSize, j.Batch, j.Epochs, shuffle,
		j.Stdout, model.URL(j.UploadTo))
}

package main

import (
	"strings"

	"github.com/spf13/pflag"

	_ "github.com/sluice/sluice/internal/closedstdout" // so that results are never written to nowhere
	"github.com/sluice/sluice/model"
)

const outputUsage = "a file that the command writes as {output} or {NAME}, and that appears only on success: " +
	"`[NAME=]TEMPLATE` (repeatable)"

// addOutputFlags adds the flags that say where results go, and when they count as current.
func addOutputFlags(flags *pflag.FlagSet, j *model.JobSpec) {
	flags.StringArrayVar(&j.Output, "output", nil, outputUsage)
	flags.StringVar(&j.Stdout, "stdout", "",
		"a `TEMPLATE` for the file that takes what each task prints, such as 'out/{/.}.txt'")
	flags.StringVar(&j.Stderr, "stderr", "", "a `TEMPLATE` for the file that takes each task's error output")
	flags.BoolVarP(&j.KeepOrder, "keep-order", "k", false, "print the tasks' output in the order of their files")
	flags.StringVar(&j.JobLog, "joblog", "", "write a line for each task to this `FILE`, in the columns of GNU parallel")
	flags.BoolVar(&j.HashInputs, "hash-inputs", false,
		"record the SHA-256 of each input that has no listed digest, for sluice report")
	flags.StringArrayVar(&j.Depends, "depends", nil, "one more `FILE` or folder that counts as the run's code (repeatable)")
	flags.BoolVar(&j.KeepDone, "keep-done", false,
		"take done tasks as they are, though their code has changed or their outputs are gone")
}

// expandHomeInOutputs makes "~/" mean the user's home in those flags, even inside quotes or after "NAME=".
func expandHomeInOutputs(j *model.JobSpec) {
	j.Stdout = expandHome(j.Stdout)
	j.Stderr = expandHome(j.Stderr)
	j.JobLog = expandHome(j.JobLog)
	for i, path := range j.Depends {
		j.Depends[i] = expandHome(path)
	}
	for i, written := range j.Output {
		template := model.JobSpec{Output: []string{written}}.OutputTemplates()[0].Template
		j.Output[i] = strings.TrimSuffix(written, template) + expandHome(template)
	}
}

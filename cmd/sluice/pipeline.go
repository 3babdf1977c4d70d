package main

import (
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/model"
)

func (r *request) addPipelineFlags(flags *pflag.FlagSet) {
	r.job.Pipeline = &model.Pipeline{}
	flags.StringVar(&r.job.Pipeline.App, "pipeline", "",
		"feed the files to the GATES application `APP`, a path or URL, in place of a command")
	addSetFlag(flags, r.job.Pipeline)
}

func addSetFlag(flags *pflag.FlagSet, p *model.Pipeline) {
	flags.Var(pairsFlag{&p.Settings}, "set", "give one of the application's settings a value (repeatable)")
}

// completePipeline runs once the flags are parsed.
func (r *request) completePipeline() error {
	p := r.job.Pipeline
	switch {
	case p == nil || p.App != "":
	case len(p.Settings) > 0:
		return model.Invalidf("--set is for a pipeline's settings: add --pipeline APP")
	default:
		r.job.Pipeline = nil
	}
	return nil
}

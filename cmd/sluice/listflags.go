package main

import (
	"github.com/spf13/pflag"
)

func (r *request) addListFlags(flags *pflag.FlagSet) {
	flags.StringArrayVar(&r.dataset.Lists, "list", nil, "a `FILE`, URL or - with one URL a line")
	flags.Var(pairsFlag{&r.job.With}, "with", "a file or directory that every task needs, as {NAME}")
	flags.Int64Var(&r.job.First, "first", 0, "run only the first `N` tasks")
}

// completeLists runs once the flags are parsed. Sources, Lists, Checksums and With have been located.
func (r *request) completeLists(*pflag.FlagSet) error { return nil }

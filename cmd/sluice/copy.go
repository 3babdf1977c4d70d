package main

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
)

// copyFlags are those of run's flags that mean something for a copy.
var copyFlags = []string{
	"list", "base", "column", "checksums", "include", "exclude", "header",
	"dir", "budget", "max-streams", "max-rate", "stall", "give-up", "requester-pays", "quiet", "failed",
}

func newCopyCommand() *cobra.Command {
	r := &runner{}
	var overwrite bool
	cmd := &cobra.Command{
		Use:   "copy [SOURCE...] [--list FILE|URL|-] [flags] DEST",
		Short: "Mirror files into a directory, between any two protocols",
		Long: `Copy each file to DEST, under its path below its source. Files are verified, keep
their times, and appear only when whole. Those that DEST has already are skipped,
so the same command resumes a copy or brings a mirror up to date. Nothing is deleted.`,
		Example: `  sluice copy ftp://ftp.example.org/survey/ survey/
  sluice copy --budget 20GB https://data.example.org/survey/ s3://bucket/survey/`,
		DisableFlagsInUseLine: true,
		Args:                  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			last := len(args) - 1
			r.dataset.Sources = args[:last]
			if err := r.normalize(cmd.Flags()); err != nil {
				return err
			}
			if len(r.dataset.Sources)+len(r.dataset.Lists) == 0 {
				return model.Invalidf("there is nothing to copy: give a source or --list, and then the destination")
			}
			if err := missingScheme(args[last]); err != nil {
				return err
			}
			r.copyRequest = &sluice.CopyRequest{Dataset: r.dataset, To: expandHome(args[last]), Overwrite: overwrite}
			if cmd.Flags().Changed("dir") {
				return r.run(cmd.Context())
			}
			return r.runInOwnDir(cmd.Context())
		},
	}
	all := pflag.NewFlagSet("", pflag.ContinueOnError)
	r.addFlags(all)
	flags := cmd.Flags()
	flags.SortFlags = false
	for _, name := range copyFlags {
		flags.AddFlag(all.Lookup(name))
	}
	dir := flags.Lookup("dir")
	dir.Usage = "the `DIR` for files on their way (default a hidden one, which is removed at the end)"
	dir.DefValue = ""
	flags.BoolVar(&overwrite, "overwrite", false, "replace a different file even if it is not older than the source's")
	return cmd
}

// runInOwnDir runs the copy in a directory of its own, which stays only if it may hold parts of files.
func (r *runner) runInOwnDir(ctx context.Context) (err error) {
	if r.options, err = r.copyRequest.SiteOptions(r.options); err != nil {
		return err
	}
	_, statErr := os.Stat(r.options.Dir)
	isNew := errors.Is(statErr, fs.ErrNotExist)
	err = r.run(ctx)
	if err == nil || isNew && errors.Is(err, model.ErrInvalid) {
		return cmp.Or(err, os.RemoveAll(r.options.Dir))
	}
	return err
}

package main

import (
	"fmt"
	"io"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func newGetCommand() *cobra.Command {
	c := newClientCommand("get JOB [DEST]", "Download a job's outputs, or the rest of them", cobra.RangeArgs(1, 2))
	var options client.DownloadOptions
	c.Flags().BoolVar(&options.Delete, "delete", false, "delete each file from the daemon once it is here")
	return c.runs(func(daemon *client.Client, args []string) error {
		job, dest := args[0], filepath.Base(args[0])
		if len(args) == 2 {
			dest = args[1]
		}
		ctx, stop := signal.NotifyContext(c.Context(), syscall.SIGINT, syscall.SIGTERM)
		defer stop()
		// The state is read first, since a job that ends meanwhile may write more.
		before, jobErr := daemon.Job(ctx, job)
		totals, err := daemon.Download(ctx, job, dest, options)
		if ctx.Err() != nil {
			return fmt.Errorf("%w; the same command carries on", errInterrupted)
		}
		if err == nil && jobErr == nil && before.Tasks.Done < before.Tasks.Total {
			c.PrintErrf("%s is %s, with %d of %d tasks done, so these are not all of its outputs\n",
				job, before.State, before.Tasks.Done, before.Tasks.Total)
		}
		return show(c, totals, err, func(w io.Writer, totals client.DownloadTotals) {
			fmt.Fprintf(w, "%s of %v in %s; fetched %v\n",
				english.Plural(totals.Files, "file", ""), totals.Size, printable(dest), totals.Fetched)
		})
	})
}

func newOutputsCommand() *cobra.Command {
	c := newClientCommand("outputs JOB [--delete [PATH]]", "List or delete a job's outputs", nil)
	shouldDelete := c.Flags().Bool("delete", false, "delete the file or folder PATH, or without it all the outputs")
	c.Args = func(cmd *cobra.Command, args []string) error {
		if *shouldDelete {
			return cobra.RangeArgs(1, 2)(cmd, args)
		}
		return cobra.ExactArgs(1)(cmd, args)
	}
	return c.runs(func(daemon *client.Client, args []string) error {
		switch {
		case len(args) == 2:
			// An empty PATH, as from an unset variable, must not stand for everything.
			if args[1] == "" {
				return model.Invalidf("PATH is empty: name a file or folder, or leave it out to delete all the outputs")
			}
			return daemon.DeleteOutputs(c.Context(), args[0], args[1])
		case *shouldDelete:
			return daemon.DeleteOutputs(c.Context(), args[0], "")
		}
		for output, err := range daemon.Outputs(c.Context(), args[0]) {
			if err := show(c, output, err, printOutput); err != nil {
				return err
			}
		}
		return nil
	})
}

func printOutput(w io.Writer, output api.Output) {
	fmt.Fprintf(w, "%10v  %s\n", output.Size, oneLine(output.Path))
}

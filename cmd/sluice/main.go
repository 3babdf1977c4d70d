// Sluice processes remote datasets far larger than the local disk.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

const (
	exitFailed      = 1
	exitWrong       = 2
	exitInterrupted = 130
)

// errInterrupted ends a command that was stopped by a signal.
var errInterrupted = errors.New("interrupted")

func main() {
	root := newRoot()
	groupHelp(root)
	err := root.ExecuteContext(context.Background())
	if err == nil {
		return
	}
	last := newScreen(true)
	if errors.Is(err, errInterrupted) {
		last.interrupt()
	}
	if errors.Is(err, errVerbatim) {
		fmt.Fprintln(last, "sluice:", printable(err.Error()))
	} else {
		last.warn("%v", err)
	}
	os.Exit(exitCode(err))
}

func exitCode(err error) int {
	wrongRequests := []error{model.ErrInvalid, model.ErrNotFound, model.ErrConflict, api.ErrDenied}
	switch {
	case errors.Is(err, errInterrupted):
		return exitInterrupted
	case slices.ContainsFunc(wrongRequests, func(kind error) bool { return errors.Is(err, kind) }):
		return exitWrong
	default:
		return exitFailed
	}
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "sluice",
		Short:         "Process remote datasets far larger than the disk, as fast as if they were local",
		Version:       sluice.Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return model.Invalidf("%q is not a command; did you mean %q?", args[0], near[0])
			}
			return model.Invalidf("%q is not a command; see sluice --help", args[0])
		},
		SuggestionsMinimumDistance: 2,
	}
	root.SetVersionTemplate("sluice {{.Version}}\n")
	root.SetFlagErrorFunc(usageError)
	addCommands(root)
	markUsageErrors(root)
	return root
}

// markUsageErrors makes a wrong number of arguments exit as a wrong request.
func markUsageErrors(cmd *cobra.Command) {
	if check := cmd.Args; check != nil {
		cmd.Args = func(cmd *cobra.Command, args []string) error { return usageError(cmd, check(cmd, args)) }
	}
	for _, sub := range cmd.Commands() {
		markUsageErrors(sub)
	}
}

func usageError(cmd *cobra.Command, err error) error {
	if err == nil {
		return nil
	}
	return model.Invalidf("%w; see %s --help", err, cmd.CommandPath())
}

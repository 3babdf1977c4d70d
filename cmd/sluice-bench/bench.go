package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

const runsUsage = "how often to measure each figure, which is printed as the median and the range"

// A bench holds what the subcommands that time the sluice program have in common.
type bench struct {
	out    io.Writer
	sluice string // the program's absolute path
	runs   int
}

// attach gives a command the common flags, and fills b in before the command runs.
func (b *bench) attach(cmd *cobra.Command) {
	cmd.Flags().StringVar(&b.sluice, "sluice", "bin/sluice", `the program to time, which "make build" makes`)
	cmd.Flags().IntVar(&b.runs, "runs", 3, runsUsage)
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) (err error) {
		if b.runs < 1 {
			return errors.New("--runs must be at least 1")
		}
		b.out = cmd.OutOrStdout()
		b.sluice, err = filepath.Abs(b.sluice)
		return err
	}
}

// A benchCase is one experiment. The servers that it starts last until it returns.
type benchCase struct {
	name string
	run  func(context.Context, testing.TB)
}

// setCases makes a command run the cases that its arguments name, or all of them if it has no arguments.
func setCases(cmd *cobra.Command, cases ...benchCase) {
	for _, c := range cases {
		cmd.ValidArgs = append(cmd.ValidArgs, c.name)
	}
	cmd.Use += " [" + strings.Join(cmd.ValidArgs, "|") + "]..."
	cmd.Args = cobra.OnlyValidArgs
	cmd.RunE = func(cmd *cobra.Command, chosen []string) error {
		for _, c := range cases {
			if len(chosen) > 0 && !slices.Contains(chosen, c.name) {
				continue
			}
			if err := withTestbed(cmd.Context(), c.run); err != nil {
				return fmt.Errorf("%s: %w", c.name, err)
			}
		}
		return nil
	}
}

// setRun makes a command run its only experiment.
func setRun(cmd *cobra.Command, run func(context.Context, testing.TB)) {
	cmd.Args = cobra.NoArgs
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return withTestbed(cmd.Context(), run) }
}

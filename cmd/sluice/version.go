package main

import (
	"cmp"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/spf13/cobra"
	"github.com/spf13/cobra/doc"
)

func init() { commands = append(commands, newVersionCommand, newManualCommand) }

func newVersionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the version, and the commit that it was built from", Args: cobra.NoArgs,
		Run: func(cmd *cobra.Command, _ []string) { fmt.Fprintln(cmd.OutOrStdout(), "sluice", version()) },
	}
}

func version() string {
	info, _ := debug.ReadBuildInfo() // a module's binary always has it
	var commit, modified string
	for _, setting := range info.Settings {
		switch {
		case setting.Key == "vcs.revision":
			commit = setting.Value
		case setting.Key == "vcs.modified" && setting.Value == "true":
			modified = " with changes"
		}
	}
	return fmt.Sprintf("%s (commit %s%s, %s, %s/%s)",
		info.Main.Version, cmp.Or(commit, "not recorded"), modified, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// Packages make their manual pages from the same text as --help.
func newManualCommand() *cobra.Command {
	return &cobra.Command{
		Use: "manual DIR", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			root := cmd.Root()
			root.DisableAutoGenTag = true
			return doc.GenManTree(root, &doc.GenManHeader{Source: "Sluice", Manual: "Sluice manual"}, args[0])
		},
	}
}

// Sluice-bench repeats the figures in Sluice's docs, on servers that it starts on loopback.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

// commands holds a constructor from the file of each subcommand.
var commands []func() *cobra.Command

func main() {
	root := &cobra.Command{
		Use:           "sluice-bench",
		Short:         "Repeat Sluice's published figures on this machine",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sluice-bench:", err)
		os.Exit(1)
	}
}

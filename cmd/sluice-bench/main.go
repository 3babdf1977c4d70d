// Sluice-bench repeats the figures in Sluice's docs, on servers that it starts itself.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := newRootCommand().ExecuteContext(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "sluice-bench:", err)
		os.Exit(1)
	}
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "sluice-bench",
		Short:         "Repeat Sluice's published figures on this machine",
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(
		newStreamingCommand(), newCostsCommand(), newProtocolsCommand(), newTapeCommand(),
		newListsCommand(), newPipesCommand(), newArchivesCommand(), newPythonCommand(),
		newNodesCommand(), newStandInsCommand(),
		newDaemonCommand(), newLeasesCommand(), newSharesCommand(),
		newForecastCommand(), newLimitsCommand(), newTunerCommand(),
		newFigureCommand("storage", "Draw disk use under continuous transfer, with cleanup added, and on demand", 1, drawStorage),
		newFigureCommand("adapt", "Draw the stock and the streams of four datasets whose jobs differ in speed", 2, drawAdaptation),
		newGatesCommand(), newAwkCommand(),
		// The others start these three as child processes.
		newNodeCommand(), newPacedSumCommand(), newRunSiteCommand(),
	)
	return root
}

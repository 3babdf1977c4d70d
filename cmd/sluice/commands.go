package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/web/api"
)

// addCommands adds every subcommand, in the order and under the headings that --help shows.
func addCommands(root *cobra.Command) {
	addGroup(root, "Process and copy data:",
		newRunCommand(),
		newDemoCommand(),
		newLsCommand(),
		newCopyCommand(),
		newLaunchCommand(),
	)
	addGroup(root, "Watch and steer a run, or a daemon's job:",
		newStatusCommand(),
		newTasksCommand(),
		newLogsCommand(),
		newReportCommand(),
		newActionCommand(api.Cancel, "Stop a job and its running tasks"),
		newRemoveCommand(),
	)
	addGroup(root, "Work with a daemon:",
		newSubmitCommand(),
		newWaitCommand(),
		newGetCommand(),
		newOutputsCommand(),
		newEventsCommand(),
		newActionCommand(api.Pause, "Let a job's running tasks finish, and start no others"),
		newActionCommand(api.Resume, "Let a paused job go on"),
		newActionCommand(api.Retry, "Queue a job's failed tasks again, and carry on"),
		newDatasetCommand(),
		newCredentialCommand(),
		newWebhookSecretCommand(),
		newUsageCommand(),
		newWorkerCommand(),
	)
	addGroup(root, "Run a site:",
		newServeCommand(),
		newTokenCommand(),
		newAccountCommand(),
		newBackupCommand(),
		newSimulateCommand(),
		newForecastCommand(),
	)
	root.AddCommand(newVersionCommand())

	// These are hidden, because only Sluice itself and its packages start them.
	root.AddCommand(newBatchJobCommand(), newBridgeCommand(), newDemoTaskCommand(), newManualCommand(), newNodeCommand())
}

func addGroup(root *cobra.Command, title string, commands ...*cobra.Command) {
	root.AddGroup(&cobra.Group{ID: title, Title: title})
	for _, command := range commands {
		command.GroupID = title
	}
	root.AddCommand(commands...)
}

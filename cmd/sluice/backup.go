package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/daemon"
)

func newBackupCommand() *cobra.Command {
	var site connection
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Copy a site's journal to a new file, even while the site is at work",
		Long: `Copy a site's journal, with its datasets, jobs and done tasks, to a new file. The
copy has no tokens. To restore it, put it in an empty directory as sluice.db.`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return daemon.Backup(cmd.Context(), site.directory(), args[0])
		},
	}
	cmd.Flags().StringVar(&site.dir, "dir", "", "the site's `DIR` (default $SLUICE_DIR, or .sluice)")
	return cmd
}

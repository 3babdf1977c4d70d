package main

import (
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func newDatasetCommand() *cobra.Command {
	return commandGroup("dataset", "Inspect and change a daemon's datasets",
		newDatasetShow(), newDatasetLimits(), newDatasetAppend(), newDatasetRefresh(), newDatasetRemove())
}

func newDatasetShow() *cobra.Command {
	c := newClientCommand("show DATASET", "Show a dataset", cobra.ExactArgs(1))
	return c.runs(func(daemon *client.Client, args []string) error {
		dataset, err := daemon.Dataset(c.Context(), args[0])
		return show(c, dataset, err, printDataset)
	})
}

func newDatasetLimits() *cobra.Command {
	var limits model.Limits
	c := newClientCommand("limits DATASET", "Pin the limits that are given, and free the others", cobra.ExactArgs(1))
	c.Flags().Var(sizeFlag{&limits.Lower}, "lower", "start fetching when stock falls below this")
	c.Flags().Var(sizeFlag{&limits.Upper}, "upper", "stop fetching when stock reaches this")
	return c.runs(func(daemon *client.Client, args []string) error {
		dataset, err := daemon.SetLimits(c.Context(), args[0], limits)
		return show(c, dataset, err, printDataset)
	})
}

func newDatasetAppend() *cobra.Command {
	c := newClientCommand("append DATASET FILE...", "Add files, by URL or path, to the end of a dataset", cobra.MinimumNArgs(2))
	return c.runs(func(daemon *client.Client, args []string) error {
		here, err := os.Getwd()
		if err != nil {
			return err
		}
		var files []api.NewFile
		for _, location := range args[1:] {
			u, err := catalog.Locate(location, here)
			if err != nil {
				return err
			}
			files = append(files, api.NewFile{URL: string(u)})
		}
		var dataset api.Dataset
		for some := range slices.Chunk(files, api.MaxNewFiles) {
			if dataset, err = daemon.Append(c.Context(), args[0], some...); err != nil {
				break
			}
		}
		return show(c, dataset, err, printDataset)
	})
}

func newDatasetRefresh() *cobra.Command {
	var r request
	c := newClientCommand("refresh DATASET", "List a dataset again", cobra.ExactArgs(1))
	c.Flags().StringArrayVar(&r.dataset.Lists, "list", nil, "a `FILE` or URL that takes the place of its lists, or - for standard input")
	return c.runs(func(daemon *client.Client, args []string) error {
		if err := r.resolve(); err != nil {
			return err
		}
		if err := c.sendLists(daemon, &r.dataset.Listing); err != nil {
			return err
		}
		dataset, err := daemon.Refresh(c.Context(), args[0], r.dataset.Lists...)
		return show(c, dataset, err, printDataset)
	})
}

func newDatasetRemove() *cobra.Command {
	c := newClientCommand("remove DATASET...", "Forget datasets that no unfinished job uses", cobra.MinimumNArgs(1))
	return c.runs(func(daemon *client.Client, args []string) error {
		for _, name := range args {
			if err := daemon.RemoveDataset(c.Context(), name); err != nil {
				return fmt.Errorf("remove %s: %w", name, err)
			}
		}
		return nil
	})
}

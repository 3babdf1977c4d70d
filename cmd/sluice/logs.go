package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// A loggedTask is what `logs --json` prints.
type loggedTask struct {
	model.TaskRecord
	api.Log
}

func newLogsCommand() *cobra.Command {
	c := newClientCommand("logs [JOB] [TASK]", "Print the end of one task's output, or of each failed task's", cobra.MaximumNArgs(2))
	return c.runsAnywhere(func(site siteClient, args []string) error {
		ctx := c.Context()
		name, task, err := splitLogArguments(ctx, site, args)
		if err != nil {
			return err
		}
		showLog := func(task model.TaskRecord, err error) error {
			if err != nil {
				return err
			}
			log, err := site.Log(ctx, name, task.Number)
			return show(c, loggedTask{task, log}, err, printLog)
		}
		if task != "" {
			number, err := strconv.ParseInt(task, 10, 64)
			if err != nil {
				return model.Invalidf("%q is not a task's number; `sluice tasks %s` lists them", task, name)
			}
			return showLog(site.Task(ctx, name, number))
		}
		anyFailed := false
		for task, err := range site.Tasks(ctx, name, model.TaskFailed) {
			anyFailed = true
			if err := showLog(task, err); err != nil {
				return err
			}
		}
		if !anyFailed {
			c.PrintErrf("no task of %s has failed; give a task's number for its log\n", name)
		}
		return nil
	})
}

// splitLogArguments takes a lone number that is no job's name for a task of the last run.
func splitLogArguments(ctx context.Context, site siteClient, args []string) (job, task string, err error) {
	if len(args) == 2 {
		return args[0], args[1], nil
	}
	if len(args) == 1 && strings.Trim(args[0], "0123456789") == "" {
		if _, err := site.Job(ctx, args[0]); errors.Is(err, model.ErrNotFound) {
			task = args[0]
			args = nil
		}
	}
	job, err = chooseJob(ctx, site, args)
	return job, task, err
}

func printLog(w io.Writer, task loggedTask) {
	printTask(w, task.TaskRecord)
	if task.Command != "" {
		fmt.Fprintln(w, "$", oneLine(task.Command))
	}
	for line := range strings.Lines(task.Output) {
		fmt.Fprintln(w, printable(strings.TrimRight(line, "\r\n")))
	}
}

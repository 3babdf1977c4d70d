package main

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func newTasksCommand() *cobra.Command {
	var state string
	c := newClientCommand("tasks [JOB]", "List a job's tasks", cobra.MaximumNArgs(1))
	c.Flags().StringVar(&state, "state", "", "list only those that are `pending`, done or failed")
	return c.runsAnywhere(func(site siteClient, args []string) error {
		state := model.TaskState(state)
		if state != "" && state != model.TaskPending && state != model.TaskDone && state != model.TaskFailed {
			return model.Invalidf("%q is not a task's state: use pending, done or failed", state)
		}
		name, err := chooseJob(c.Context(), site, args)
		if err != nil {
			return err
		}
		for task, err := range site.Tasks(c.Context(), name, state) {
			if err := show(c, task, err, printTask); err != nil {
				return err
			}
		}
		return nil
	})
}

func newActionCommand(action api.Action, short string) *cobra.Command {
	c := newClientCommand(string(action)+" [JOB]", short, cobra.MaximumNArgs(1))
	return c.runsAnywhere(func(site siteClient, args []string) error {
		name, err := chooseJob(c.Context(), site, args)
		if err != nil {
			return err
		}
		job, err := site.Act(c.Context(), name, action)
		return show(c, job, err, printJobLine)
	})
}

func newWaitCommand() *cobra.Command {
	c := newClientCommand("wait JOB...", "Wait for jobs to end, and exit with 0 only if all are done", cobra.MinimumNArgs(1))
	return c.runs(c.await)
}

func (c *clientCommand) await(daemon *client.Client, names []string) (failures error) {
	for _, name := range names {
		// Wait alone would keep trying a wrong address.
		job, err := daemon.Job(c.Context(), name)
		if err == nil {
			job, err = daemon.Wait(c.Context(), name)
		}
		if err := show(c, job, err, printJob); err != nil {
			return err
		}
		if job.State != model.JobDone {
			failures = errors.Join(failures, fmt.Errorf("job %s ended as %s; `sluice retry %[1]s` carries on", name, job.State))
		}
	}
	return failures
}

func newRemoveCommand() *cobra.Command {
	c := newClientCommand("remove [JOB]", "Forget a job that is not running, with its done marks and logs", cobra.MaximumNArgs(1))
	return c.runsAnywhere(func(site siteClient, args []string) error {
		name, err := chooseJob(c.Context(), site, args)
		if err != nil {
			return err
		}
		if err := site.RemoveJob(c.Context(), name); err != nil {
			return err
		}
		if len(args) == 0 {
			c.PrintErrln("removed", name)
		}
		return nil
	})
}

func newEventsCommand() *cobra.Command {
	c := newClientCommand("events [JOB]", "Follow the changes of state of a site, or of one job", cobra.MaximumNArgs(1))
	return c.runs(func(daemon *client.Client, args []string) error {
		begun := false
		for event, err := range daemon.Events(c.Context(), client.EventFilter{Job: strings.Join(args, "")}) {
			// Every stream opens with a notice of a gap, which is no news.
			if !begun && err == nil {
				begun = true
				c.PrintErrln("following events; press Ctrl-C to stop")
			} else if err := show(c, event, err, printEvent); err != nil {
				return err
			}
		}
		return nil
	})
}

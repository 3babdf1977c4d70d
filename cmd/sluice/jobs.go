package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func init() {
	commands = append(commands, newStatusCommand, newTasksCommand, newLogsCommand, newWaitCommand, newRemoveCommand, newEventsCommand,
		actionCommand(api.Pause, "Let a job's running tasks finish, and start no others"),
		actionCommand(api.Resume, "Let a paused job go on"),
		actionCommand(api.Cancel, "Stop a job and its running tasks"),
		actionCommand(api.Retry, "Queue a job's failed tasks again, and carry on"))
}

// A jobKeeper is a daemon's client, or a directory that has no daemon.
type jobKeeper interface {
	Site(context.Context) (api.Site, error)
	Job(ctx context.Context, name string) (api.Job, error)
	Tasks(ctx context.Context, job string, state model.TaskState) iter.Seq2[model.TaskRecord, error]
	Task(ctx context.Context, job string, number int64) (model.TaskRecord, error)
	Log(ctx context.Context, job string, number int64) (api.Log, error)
	Act(ctx context.Context, job string, action api.Action) (api.Job, error)
	Close()
}

// runsAnywhere is runs for a command that needs no daemon.
func (c *clientCommand) runsAnywhere(run func(site jobKeeper, args []string) error) *cobra.Command {
	c.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var site jobKeeper
		if site, err = c.open(); errors.Is(err, errNoDaemon) {
			site, err = openDirectory(cmd.Context(), c.directory())
		}
		if err != nil {
			return err
		}
		defer site.Close()
		return run(site, args)
	}
	return c.Command
}

// chooseJob returns the first argument. Without one it returns the only job, or else the only one that has not ended.
func chooseJob(ctx context.Context, site jobKeeper, args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	status, err := site.Site(ctx)
	if err != nil {
		return "", err
	}
	var names []string
	for _, job := range status.Jobs {
		if len(status.Jobs) == 1 || !job.State.Ended() {
			names = append(names, job.Name)
		}
	}
	// A daemon's only job may be someone else's.
	if _, local := site.(*directory); !local || len(names) != 1 {
		return "", model.Invalidf("name the job; `sluice status` lists them")
	}
	return names[0], nil
}

func newStatusCommand() *cobra.Command {
	c := newClientCommand("status [JOB]", "Show a site or one job, and what each job is waiting for", cobra.MaximumNArgs(1))
	return c.runsAnywhere(func(site jobKeeper, args []string) error {
		if len(args) == 0 {
			status, err := site.Site(c.Context())
			return show(c, status, err, printSite)
		}
		job, err := site.Job(c.Context(), args[0])
		return show(c, job, err, printJob)
	})
}

func newTasksCommand() *cobra.Command {
	var state string
	c := newClientCommand("tasks [JOB]", "List a job's tasks", cobra.MaximumNArgs(1))
	c.Flags().StringVar(&state, "state", "", "list only those that are `pending`, done or failed")
	return c.runsAnywhere(func(site jobKeeper, args []string) error {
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

// A loggedTask is what `logs --json` prints.
type loggedTask struct {
	model.TaskRecord
	api.Log
}

func newLogsCommand() *cobra.Command {
	c := newClientCommand("logs [JOB [TASK]]", "Print the end of one task's output, or of each failed task's", cobra.MaximumNArgs(2))
	return c.runsAnywhere(func(site jobKeeper, args []string) error {
		ctx := c.Context()
		name, err := chooseJob(ctx, site, args)
		if err != nil {
			return err
		}
		tasks := site.Tasks(ctx, name, model.TaskFailed)
		if len(args) == 2 {
			number, err := strconv.ParseInt(args[1], 10, 64)
			if err != nil {
				return model.Invalidf("%q is not a task's number; `sluice tasks %s` lists them", args[1], name)
			}
			tasks = func(yield func(model.TaskRecord, error) bool) { yield(site.Task(ctx, name, number)) }
		}
		shown := 0
		for task, err := range tasks {
			var log api.Log
			if shown++; err == nil {
				log, err = site.Log(ctx, name, task.Number)
			}
			if err := show(c, loggedTask{task, log}, err, printLog); err != nil {
				return err
			}
		}
		if shown == 0 {
			c.PrintErrf("no task of %s has failed; give a task's number for its log\n", name)
		}
		return nil
	})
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

func actionCommand(action api.Action, short string) func() *cobra.Command {
	return func() *cobra.Command {
		c := newClientCommand(string(action)+" [JOB]", short, cobra.MaximumNArgs(1))
		return c.runsAnywhere(func(site jobKeeper, args []string) error {
			name, err := chooseJob(c.Context(), site, args)
			if err != nil {
				return err
			}
			job, err := site.Act(c.Context(), name, action)
			return show(c, job, err, printJobLine)
		})
	}
}

func newWaitCommand() *cobra.Command {
	c := newClientCommand("wait JOB...", "Wait for jobs to end, and exit with 0 only if all are done", cobra.MinimumNArgs(1))
	return c.runs(c.await)
}

func (c *clientCommand) await(daemon *client.Client, names []string) (failures error) {
	for _, name := range names {
		job, err := daemon.Job(c.Context(), name) // Wait would be patient with a wrong address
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
	c := newClientCommand("remove JOB", "Forget a job that has ended, with its done marks and logs", cobra.ExactArgs(1))
	return c.runs(func(daemon *client.Client, args []string) error { return daemon.RemoveJob(c.Context(), args[0]) })
}

func newEventsCommand() *cobra.Command {
	c := newClientCommand("events [JOB]", "Follow the changes of state of a site, or of one job", cobra.MaximumNArgs(1))
	return c.runs(func(daemon *client.Client, args []string) error {
		begun := false
		for event, err := range daemon.Events(c.Context(), client.EventFilter{Job: strings.Join(args, "")}) {
			if !begun && err == nil { // every stream opens with a gap
				begun = true
				c.PrintErrln("following events; press Ctrl-C to stop")
			} else if err := show(c, event, err, printEvent); err != nil {
				return err
			}
		}
		return nil
	})
}

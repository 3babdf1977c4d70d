package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// A clientCommand is a subcommand that talks to a daemon, and prints for people or for scripts.
type clientCommand struct {
	*cobra.Command
	connection
	json bool
}

func newClientCommand(use, short string, args cobra.PositionalArgs) *clientCommand {
	c := &clientCommand{Command: &cobra.Command{Use: use, Short: short, Args: args}}
	c.addFlags(c.Command)
	c.Flags().BoolVar(&c.json, "json", false, "print the API's replies, one a line")
	return c
}

// runs makes the command connect, and then call run.
func (c *clientCommand) runs(run func(daemon *client.Client, args []string) error) *cobra.Command {
	c.RunE = func(_ *cobra.Command, args []string) error {
		daemon, err := c.open()
		if err != nil {
			return err
		}
		defer daemon.Close()
		return run(daemon, args)
	}
	return c.Command
}

// show prints a reply as JSON if that was asked for, and otherwise with forPeople.
func show[T any](c *clientCommand, reply T, err error, forPeople func(io.Writer, T)) error {
	if err != nil {
		return err
	}
	if c.json {
		return json.NewEncoder(c.OutOrStdout()).Encode(reply)
	}
	var text strings.Builder
	forPeople(&text, reply)
	_, err = fmt.Fprint(c.OutOrStdout(), text.String())
	return err
}

// A siteClient is a daemon's client, or a directory that has no daemon.
type siteClient interface {
	Site(context.Context) (api.Site, error)
	Job(ctx context.Context, name string) (api.Job, error)
	Tasks(ctx context.Context, job string, state model.TaskState) iter.Seq2[model.TaskRecord, error]
	Task(ctx context.Context, job string, number int64) (model.TaskRecord, error)
	Log(ctx context.Context, job string, number int64) (api.Log, error)
	Act(ctx context.Context, job string, action api.Action) (api.Job, error)
	RemoveJob(ctx context.Context, job string) error
	Close()
}

// runsAnywhere is like runs, but falls back on the site's directory if no daemon serves it.
func (c *clientCommand) runsAnywhere(run func(site siteClient, args []string) error) *cobra.Command {
	c.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var site siteClient
		site, err = c.open()
		if errors.Is(err, errNoDaemon) {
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

// chooseJob returns the first argument. Without one, it returns the run that was last started in a directory.
func chooseJob(ctx context.Context, site siteClient, args []string) (string, error) {
	if len(args) > 0 {
		return args[0], nil
	}
	// A daemon's last job may be someone else's.
	if _, local := site.(*directory); !local {
		return "", model.Invalidf("name the job; `sluice status` lists them")
	}
	status, err := site.Site(ctx)
	if err != nil {
		return "", err
	}
	if len(status.Jobs) == 0 {
		return "", model.Mark(model.ErrNotFound, errors.New("this directory has no runs"))
	}
	return slices.MaxFunc(status.Jobs, byStart).Name, nil
}

func byStart(a, b model.JobStatus) int { return a.Started.Compare(b.Started) }

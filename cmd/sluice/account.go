package main

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func newAccountCommand() *cobra.Command {
	return commandGroup("account", "Suspend and resume a daemon's accounts",
		newAccountAction("suspend", "Refuse an account's tokens, and stop its work", (*client.Client).SuspendAccount),
		newAccountAction("resume", "End an account's suspension", (*client.Client).ResumeAccount))
}

func newAccountAction(verb, short string, act func(*client.Client, context.Context, string) (model.Usage, error)) *cobra.Command {
	c := newClientCommand(verb+" ACCOUNT", short, cobra.ExactArgs(1))
	return c.runs(func(daemon *client.Client, args []string) error {
		usage, err := act(daemon, c.Context(), args[0])
		return show(c, usage, err, func(w io.Writer, usage model.Usage) { printUsage(w, []model.Usage{usage}) })
	})
}

func newUsageCommand() *cobra.Command {
	c := newClientCommand("usage", "Show what each account has used, and its limits", cobra.NoArgs)
	return c.runs(func(daemon *client.Client, _ []string) error {
		usage, err := daemon.Usage(c.Context())
		return show(c, usage, err, printUsage)
	})
}

func printUsage(w io.Writer, usage []model.Usage) {
	const header = "ACCOUNT,JOBS,RUNNING,HELD,FILES,DONE,FAILED,SLOT TIME,CONSUMED,FETCHED"
	printTable(w, header, usage, func(u model.Usage) []string {
		if u.Suspended {
			u.Account += " (suspended)"
		}
		return []string{
			u.Account, outOf(u.Jobs, u.Limits.MaxJobs), outOf(u.Running, u.Limits.Slots), outOf(u.Held, u.Limits.Quota),
			outOf(u.Files, u.Limits.MaxFiles), decimal(u.TasksDone), decimal(u.TasksFailed),
			(time.Duration(u.BusySeconds) * time.Second).String(), u.Consumed.String(), u.Fetched.String(),
		}
	})
}

// outOf shows an amount beside its limit, if it has one.
func outOf[N int | int64 | model.Bytes](amount, limit N) string {
	if limit == 0 {
		return fmt.Sprint(amount)
	}
	return fmt.Sprintf("%v/%v", amount, limit)
}

func newWebhookSecretCommand() *cobra.Command {
	c := newClientCommand("webhook-secret", "Print a new secret that signs your webhooks from now on", cobra.NoArgs)
	return c.runs(func(daemon *client.Client, _ []string) error {
		made, err := daemon.NewWebhookSecret(c.Context())
		return show(c, made, err, func(w io.Writer, made api.WebhookSecret) { fmt.Fprintln(w, made.Secret) })
	})
}

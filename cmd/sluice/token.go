package main

import (
	"cmp"
	"fmt"
	"io"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

func newTokenCommand() *cobra.Command {
	return commandGroup("token", "Make, list and revoke a daemon's tokens",
		newTokenCreate(), newTokenList(), newTokenRevoke())
}

// commandGroup returns a command that refuses a word which is none of its subcommands.
func commandGroup(use, short string, subcommands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use:   use,
		Short: short,
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(subcommands...)
	return cmd
}

func newTokenCreate() *cobra.Command {
	var request api.TokenRequest
	var link bool
	c := newClientCommand("create ROLE ACCOUNT|JOB", "Print a new token, which is never shown again", cobra.ExactArgs(2))
	c.Example = `  sluice token create author imaging
  sluice token create viewer operators --link
  sluice token create worker train --lifetime 7d`
	c.Flags().Var(durationFlag{&request.Lifetime}, "lifetime", "how long it lasts (default: until it is revoked)")
	c.Flags().BoolVar(&link, "link", false, "print it as a link that signs in to the dashboard")
	c.Flags().BoolVar(&request.NewAccount, "new-account", false,
		"make a new account although its name is much like another's")
	return c.runs(func(daemon *client.Client, args []string) error {
		request.Role = api.Role(args[0])
		if request.Role == api.Worker {
			request.Job = args[1]
		} else {
			request.Account = args[1]
		}
		token, err := daemon.CreateToken(c.Context(), request)
		return show(c, token, err, func(w io.Writer, token api.Token) {
			if link {
				token.Secret = api.SignInLink(daemon.URL(), token.Secret)
			}
			fmt.Fprintln(w, token.Secret)
		})
	})
}

func newTokenList() *cobra.Command {
	c := newClientCommand("list", "List the tokens in force", cobra.NoArgs)
	return c.runs(func(daemon *client.Client, _ []string) error {
		tokens, err := daemon.Tokens(c.Context())
		return show(c, tokens, err, func(w io.Writer, tokens []api.Token) {
			printTable(w, "ID,ROLE,ACCOUNT,JOB,CREATED,EXPIRES", tokens, func(t api.Token) []string {
				return []string{
					decimal(t.ID), string(t.Role), cmp.Or(t.Account, "-"), cmp.Or(t.Job, "-"),
					clockTime(t.Created), cmp.Or(clockTime(t.Expires), "never"),
				}
			})
		})
	})
}

func newTokenRevoke() *cobra.Command {
	c := newClientCommand("revoke ID", "Revoke a token, with its sign-ins and its workers' tokens", cobra.ExactArgs(1))
	return c.runs(func(daemon *client.Client, args []string) error {
		id, err := strconv.ParseInt(args[0], 10, 64)
		if err != nil {
			// The argument may be the secret itself, so it is not repeated.
			return model.Invalidf("give the token's ID, which `sluice token list` shows")
		}
		return daemon.RevokeToken(c.Context(), id)
	})
}

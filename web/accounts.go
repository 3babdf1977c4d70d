package web

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *server) registerAccounts() {
	register(s, s.listUsage, operation{
		id: "listUsage", route: "GET /usage", roles: readers,
		summary: "Show what each account has used, and its limits",
	})
	register(s, s.suspender(true), operation{
		id: "suspendAccount", route: "POST /accounts/{account}/suspend", roles: admins,
		summary: "Refuse an account's tokens, and stop its work",
	})
	register(s, s.suspender(false), operation{
		id: "resumeAccount", route: "POST /accounts/{account}/resume", roles: admins,
		summary: "End an account's suspension",
	})
}

// usage returns the usage of every account, with the site's own under its written name.
func (s *server) usage(ctx context.Context) ([]model.Usage, error) {
	all, err := s.engine.Accounts().Usage(ctx, s.knownAccounts()...)
	for i := range all {
		all[i].Account = cmp.Or(all[i].Account, model.SiteAccount)
	}
	return all, err
}

func (s *server) listUsage(ctx context.Context, key auth.Key, _ *empty) (*pageReply[model.Usage], error) {
	all, err := s.usage(ctx)
	return wholeList(slices.DeleteFunc(all, func(u model.Usage) bool { return !canSee(key, u.Account) })), err
}

type accountParams struct {
	Account string `path:"account" doc:"The name of an account."`
}

func (s *server) suspender(suspend bool) func(context.Context, auth.Key, *accountParams) (*reply[model.Usage], error) {
	return func(ctx context.Context, _ auth.Key, in *accountParams) (*reply[model.Usage], error) {
		if _, err := s.usageOf(ctx, in.Account); err != nil {
			return nil, err
		}
		if err := s.engine.Accounts().SetSuspended(ctx, in.Account, suspend); err != nil {
			return nil, err
		}
		return replyWith(s.usageOf(ctx, in.Account))
	}
}

// usageOf finds an authors' account.
func (s *server) usageOf(ctx context.Context, account string) (model.Usage, error) {
	all, err := s.usage(ctx)
	if err != nil {
		return model.Usage{}, err
	}
	i := slices.IndexFunc(all, func(u model.Usage) bool { return u.Account == account })
	if i < 0 || account == model.SiteAccount {
		return model.Usage{}, model.Mark(model.ErrNotFound,
			fmt.Errorf("there is no authors' account %q; `sluice usage` lists them", account))
	}
	return all[i], nil
}

// isSuspended says whether a key acts for an account that is suspended. An admin's or a viewer's account is only a label.
func (s *server) isSuspended(key auth.Key) bool {
	return (key.Role == api.Author || key.Role == api.Worker) && s.engine.Accounts().IsSuspended(key.Account)
}

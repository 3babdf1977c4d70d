package web

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *server) registerTokens() {
	register(s, s.listTokens, operation{
		id: "listTokens", route: "GET /tokens", roles: authors,
		summary: "List tokens",
	})
	register(s, s.createToken, operation{
		id: "createToken", route: "POST /tokens", roles: authors, status: http.StatusCreated,
		summary: "Make a token",
	})
	register(s, s.revokeToken, operation{
		id: "revokeToken", route: "DELETE /tokens/{id}", roles: authors,
		summary: "Revoke a token",
	})
}

// visibleTokens returns all tokens for an admin, and the account's own for an author.
func (s *server) visibleTokens(key auth.Key) (tokens []api.Token) {
	for _, k := range s.keys.Keys() {
		own := k.Account == key.Account && (k.Role == api.Author || k.Role == api.Worker)
		if !k.Session && (own || key.Role == api.Admin) {
			k.Grant = s.shownGrant(key, k.Grant)
			tokens = append(tokens, k.Token)
		}
	}
	return tokens
}

func (s *server) listTokens(_ context.Context, key auth.Key, in *optionalPageParams) (*pageReply[api.Token], error) {
	return selectPage(s.visibleTokens(key), *in, func(t api.Token) int64 { return t.ID }), nil
}

func (s *server) createToken(ctx context.Context, key auth.Key, in *request[api.TokenRequest]) (*reply[api.Token], error) {
	newKey := s.newAccountKey
	if in.Body.Role == api.Worker {
		newKey = s.newWorkerKey
	}
	made, err := newKey(key, in.Body)
	if err != nil {
		return nil, err
	}
	made, err = s.keys.Add(ctx, made)
	made.Grant = s.shownGrant(key, made.Grant)
	return replyWith(made.Token, err)
}

func (s *server) newWorkerKey(by auth.Key, r api.TokenRequest) (auth.Key, error) {
	if r.Job == "" || r.Account != "" {
		return auth.Key{}, model.FieldErrorf("job", "a worker's token names a job, and no account")
	}
	name, err := s.fullName(by, jobName, r.Job)
	if err != nil {
		return auth.Key{}, err
	}
	job, err := s.visibleJob(by, name)
	if err != nil {
		return auth.Key{}, err
	}
	r.Account = job.Owner
	r.Job = job.Name
	var made auth.Key
	if by.Role == api.Author {
		made = by.NewChild(r)
	} else {
		made = auth.NewKey(r)
	}
	made.JobID = job.ID
	return made, nil
}

func (s *server) newAccountKey(by auth.Key, r api.TokenRequest) (auth.Key, error) {
	if r.Job != "" {
		return auth.Key{}, model.FieldErrorf("job", "only a worker's token names a job; any other names an account")
	}
	if by.Role != api.Admin {
		return auth.Key{}, access.Denyf("an author may make tokens only for the workers of their own jobs")
	}
	if err := access.CheckAccountName(r.Account); err != nil {
		return auth.Key{}, &model.FieldError{Field: "account", Err: err}
	}
	if r.Role == api.Author && !r.NewAccount {
		if meant, isTypo := access.MistypedAccount(r.Account, s.knownAccounts()); isTypo {
			return auth.Key{}, model.FieldErrorf("account",
				"there is no account %q: did you mean %q? To make a new one, add `new_account`", r.Account, meant)
		}
	}
	return auth.NewKey(r), nil
}

// knownAccounts lists the accounts that the rules name, and those that have an author's token.
func (s *server) knownAccounts() []string {
	accounts := slices.Sorted(maps.Keys(s.rules.Get().Accounts))
	for _, k := range s.keys.Keys() {
		if k.Role == api.Author {
			accounts = append(accounts, k.Account)
		}
	}
	return accounts
}

type tokenParams struct {
	ID int64 `path:"id" doc:"The token's ID."`
}

func (s *server) revokeToken(ctx context.Context, key auth.Key, in *tokenParams) (*empty, error) {
	if !slices.ContainsFunc(s.visibleTokens(key), func(t api.Token) bool { return t.ID == in.ID }) {
		return nil, model.Mark(model.ErrNotFound, fmt.Errorf("there is no token %d; `sluice token list` shows them", in.ID))
	}
	return nil, s.keys.Revoke(ctx, in.ID)
}

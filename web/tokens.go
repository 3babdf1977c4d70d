package web

import (
	"context"
	"fmt"
	"net/http"
	"slices"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *Server) addTokens() {
	register(s, operation{id: "getCaller", route: "GET /me", summary: "Say what the token stands for", roles: everyone}, s.getCaller)
	register(s, operation{id: "listTokens", route: "GET /tokens", summary: "List tokens", roles: authors}, s.listTokens)
	register(s, operation{id: "createToken", route: "POST /tokens", summary: "Make a token", roles: authors, status: http.StatusCreated}, s.createToken)
	register(s, operation{id: "revokeToken", route: "DELETE /tokens/{id}", summary: "Revoke a token", roles: authors}, s.revokeToken)
}

func (s *Server) getCaller(_ context.Context, key access.Key, _ *nothing) (*reply[api.Caller], error) {
	rules := s.Warden.Rules()
	caller := api.Caller{Grant: key.Grant, Templates: rules.Offered(), Fixed: s.Fixed}
	if key.Role == api.Author {
		caller.Quota = rules.Quota(key.Account, s.Engine.Status().Budget)
	}
	return answer(caller, nil)
}

// tokensOf returns all tokens for an admin, and for an author the account's own.
func (s *Server) tokensOf(key access.Key) (tokens []api.Token) {
	for _, k := range s.keys.Keys() {
		own := k.Account == key.Account && (k.Role == api.Author || k.Role == api.Worker)
		if !k.Session && (own || key.Role == api.Admin) {
			tokens = append(tokens, k.Token)
		}
	}
	return tokens
}

func (s *Server) listTokens(_ context.Context, key access.Key, _ *nothing) (*reply[api.Page[api.Token]], error) {
	return list(s.tokensOf(key), nil)
}

func (s *Server) createToken(ctx context.Context, key access.Key, in *struct{ Body api.TokenRequest }) (*reply[api.Token], error) {
	made, err := s.draftKey(key, in.Body)
	if err == nil {
		made, err = s.keys.Add(ctx, made)
	}
	return answer(made.Token, err)
}

func (s *Server) draftKey(by access.Key, r api.TokenRequest) (made access.Key, err error) {
	switch {
	case (r.Role == api.Worker) == (r.Job == "") || r.Role == api.Worker && r.Account != "":
		return made, model.Invalidf("a worker's token names a job, and any other names an account")
	case r.Role == api.Worker:
		job, err := s.ownJob(by, r.Job)
		r.Account = job.Owner
		if made = access.NewKey(r); by.Role == api.Author {
			made = by.Child(r)
		}
		made.JobID = job.ID
		return made, err
	case by.Role != api.Admin:
		return made, access.Denyf("an author may make tokens only for the workers of their own jobs")
	}
	return access.NewKey(r), access.CheckAccount(r.Account)
}

type tokenPath struct {
	ID int64 `path:"id"`
}

func (s *Server) revokeToken(ctx context.Context, key access.Key, in *tokenPath) (*nothing, error) {
	if !slices.ContainsFunc(s.tokensOf(key), func(t api.Token) bool { return t.ID == in.ID }) {
		return nil, model.Mark(model.ErrNotFound, fmt.Errorf("there is no token %d; `sluice token list` shows them", in.ID))
	}
	return nil, s.keys.Revoke(ctx, in.ID)
}

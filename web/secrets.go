package web

import (
	"context"
	"net/http"

	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/internal/webhook"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func (s *server) registerSecrets() {
	register(s, s.listCredentials, operation{
		id: "listCredentials", route: "GET /credentials", roles: authors,
		summary: "List the account's own credentials, without their values",
	})
	register(s, s.putCredential, operation{
		id: "putCredential", route: "PUT /credentials", roles: authors,
		summary: "Store a credential for one server, in place of any other",
	})
	register(s, s.deleteCredential, operation{
		id: "deleteCredential", route: "DELETE /credentials", roles: authors,
		summary: "Delete a credential",
	})
	register(s, s.newWebhookSecret, operation{
		id: "newWebhookSecret", route: "POST /webhook-secret", roles: authors, status: http.StatusCreated,
		summary: "Replace the secret that signs the account's webhooks",
	})
}

func (s *server) listCredentials(_ context.Context, key auth.Key, _ *empty) (*pageReply[api.Credential], error) {
	if err := s.checkAcceptsWork(); err != nil {
		return nil, err
	}
	return wholeList(s.vault.Describe(key.Owner())), nil
}

func (s *server) putCredential(
	_ context.Context, key auth.Key, in *request[api.CredentialRequest],
) (*reply[api.Credential], error) {
	if err := s.checkAcceptsWork(); err != nil {
		return nil, err
	}
	if err := s.rules.Get().CheckStored(key.Owner(), in.Body.Origin); err != nil {
		return nil, &model.FieldError{Field: "origin", Err: err}
	}
	// Even a change that fails may have been made in part.
	defer s.credentialsChanged(key.Owner())
	return replyWith(s.vault.Put(key.Owner(), in.Body))
}

type originParams struct {
	Origin string `query:"origin" required:"true" doc:"The server, such as https://data.example.org."`
}

func (s *server) deleteCredential(_ context.Context, key auth.Key, in *originParams) (*empty, error) {
	if err := s.checkAcceptsWork(); err != nil {
		return nil, err
	}
	defer s.credentialsChanged(key.Owner())
	return nil, s.vault.Delete(key.Owner(), in.Origin)
}

func (s *server) newWebhookSecret(_ context.Context, key auth.Key, _ *empty) (*reply[api.WebhookSecret], error) {
	if err := s.checkAcceptsWork(); err != nil {
		return nil, err
	}
	signingKey, err := s.vault.NewWebhookKey(key.Owner())
	return replyWith(api.WebhookSecret{Secret: webhook.Secret(signingKey)}, err)
}

package client

import (
	"context"
	"io"
	"net/http"
	"net/url"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// SendList sends a list or a sample sheet, and returns what to call it in a dataset's Lists or Checksums.
// Path may be empty. It names the list in messages, and relative paths in the list are looked for beside it.
func (c *Client) SendList(ctx context.Context, path string, content io.Reader) (string, error) {
	sent, err := call[api.SentList](ctx, c, http.MethodPost, "/lists?path="+url.QueryEscape(path), content)
	return sent.List, err
}

// Refresh lists a dataset again, and returns once that has begun. Any lists take the place of those that it has.
func (c *Client) Refresh(ctx context.Context, name string, lists ...string) (api.Dataset, error) {
	return call[api.Dataset](ctx, c, http.MethodPost, datasetPath(name)+"/refresh", api.RefreshRequest{Lists: lists})
}

// PutCredential stores the account's credential for one server, in place of any other.
func (c *Client) PutCredential(ctx context.Context, r api.CredentialRequest) (api.Credential, error) {
	return call[api.Credential](ctx, c, http.MethodPut, "/credentials", r)
}

// Credentials lists the account's own credentials, without their values.
func (c *Client) Credentials(ctx context.Context) ([]api.Credential, error) {
	page, err := get[api.Page[api.Credential]](ctx, c, "/credentials")
	return page.Items, err
}

// DeleteCredential deletes the account's credential for one server.
func (c *Client) DeleteCredential(ctx context.Context, origin string) error {
	return c.do(ctx, http.MethodDelete, "/credentials?origin="+url.QueryEscape(model.Redact(origin)), nil)
}

// NewWebhookSecret replaces the secret that signs the account's webhooks, and returns the new one.
func (c *Client) NewWebhookSecret(ctx context.Context) (api.WebhookSecret, error) {
	return call[api.WebhookSecret](ctx, c, http.MethodPost, "/webhook-secret", nil)
}

// Usage returns what each account that the token may see has used, and its limits.
func (c *Client) Usage(ctx context.Context) ([]model.Usage, error) {
	page, err := get[api.Page[model.Usage]](ctx, c, "/usage")
	return page.Items, err
}

// SuspendAccount refuses an account's tokens and stops its work, until ResumeAccount.
func (c *Client) SuspendAccount(ctx context.Context, account string) (model.Usage, error) {
	return call[model.Usage](ctx, c, http.MethodPost, "/accounts/"+url.PathEscape(account)+"/suspend", nil)
}

// ResumeAccount ends an account's suspension.
func (c *Client) ResumeAccount(ctx context.Context, account string) (model.Usage, error) {
	return call[model.Usage](ctx, c, http.MethodPost, "/accounts/"+url.PathEscape(account)+"/resume", nil)
}

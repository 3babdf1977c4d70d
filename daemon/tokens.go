package daemon

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/internal/auth"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
	"github.com/sluice/sluice/web/client"
)

// workerTokenFile is in a job's own folder.
const workerTokenFile = "worker.token"

// linkLifetime bounds the use of a sign-in link if the process is killed before it can revoke it.
const linkLifetime = model.Duration(7 * 24 * time.Hour)

// openKeyring reads the site's tokens, and sees that the token file holds an admin's.
// Any token that the file held before is revoked, so deleting the file replaces a token that has leaked.
func (e *Endpoint) openKeyring(ctx context.Context) (err error) {
	e.keys, err = auth.OpenKeyring(ctx, e.site.Engine().Tokens())
	if err != nil {
		return fmt.Errorf("read the tokens: %w", err)
	}
	// No other token has this grant, because the API makes none without an account.
	grant := api.Grant{Role: api.Admin}
	current, err := e.ensureTokenFile(ctx, e.path(tokenFile), auth.NewKey(api.TokenRequest{Grant: grant}))
	if err != nil {
		return err
	}
	for _, key := range e.keys.Keys() {
		if key.Grant == grant && !key.Session && key.ID != current.ID {
			if err := e.keys.Revoke(ctx, key.ID); err != nil {
				return err
			}
		}
	}
	return nil
}

// ensureTokenFile returns the key in a file, with its secret. Unless the
// file holds a valid key that grants the same as fresh, fresh is put there first.
func (e *Endpoint) ensureTokenFile(ctx context.Context, path string, fresh auth.Key) (auth.Key, error) {
	e.tokenFileMu.Lock()
	defer e.tokenFileMu.Unlock()
	secret := readFirstLine(path)
	if old, valid := e.keys.Find(secret); valid && old.Grant == fresh.Grant && old.JobID == fresh.JobID {
		old.Secret = secret
		return old, nil
	}
	added, err := e.keys.Add(ctx, fresh)
	if err != nil {
		return added, err
	}
	return added, writeFile(path, added.Secret+"\n", privateMode)
}

// workerAccess returns what a job's pilots need to reach the endpoint. It is the same after a restart.
func (e *Endpoint) workerAccess(ctx context.Context, job model.Job, site executor.Site) (client.Options, error) {
	if err := os.MkdirAll(site.Dir, 0o700); err != nil {
		return client.Options{}, err
	}
	fresh := auth.NewKey(api.TokenRequest{Grant: api.Grant{Role: api.Worker, Account: job.Owner, Job: job.Name}})
	fresh.JobID = job.ID
	key, err := e.ensureTokenFile(ctx, filepath.Join(site.Dir, workerTokenFile), fresh)
	return client.Options{URL: e.url, Token: key.Secret, CertificatePEM: e.certificatePEM()}, err
}

// InviteWorkers returns the arguments by which `sluice worker` reaches a job from another machine.
// The files that they name must be copied there.
func (e *Endpoint) InviteWorkers(ctx context.Context, name string) (args []string, err error) {
	job, err := e.site.Engine().Jobs().Get(name)
	if err != nil {
		return nil, err
	}
	dir := cleanup.JobFolder(e.site.Dir(), job.ID)
	access, err := e.workerAccess(ctx, job, executor.Site{Dir: dir})
	args = []string{name, "--server", access.URL, "--token-file", filepath.Join(dir, workerTokenFile)}
	if access.CertificatePEM != "" {
		args = append(args, "--ca-file", e.path(certificateFile))
	}
	return args, err
}

// NewSignInLink returns a link that signs in to the dashboard as an admin, until the endpoint is closed.
func (e *Endpoint) NewSignInLink(ctx context.Context) (string, error) {
	request := api.TokenRequest{Grant: api.Grant{Role: api.Admin, Account: "run"}, Lifetime: linkLifetime}
	key, err := e.keys.Add(ctx, auth.NewKey(request))
	if err != nil {
		return "", err
	}
	e.linkKeys = append(e.linkKeys, key.ID)
	return api.SignInLink(e.url, key.Secret), nil
}

package daemon

import (
	"context"
	"errors"

	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/webhook"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

// vaultFolder holds the secrets that accounts store through the API.
const vaultFolder = model.BookkeepingPrefix + "secrets"

// credentialsChanged makes an account's later requests use what it has stored now.
func (d *daemon) credentialsChanged(account string) {
	d.dialers.Forget(account)
	d.endpoint.site.Engine().Accounts().Reconnect(account)
	d.pauseForbiddenJobs()
}

// pauseForbiddenJobs holds the jobs that read another owner's dataset, and may no longer.
// That dataset is fetched as its owner, so nothing else would keep them from its credentials.
func (d *daemon) pauseForbiddenJobs() {
	engine, rules := d.endpoint.site.Engine(), d.rules.Get()
	for _, job := range engine.Status().Jobs {
		if job.State != model.JobRunning {
			continue
		}
		refusal := checkUses(engine, rules, job)
		if refusal == nil {
			continue
		}
		err := engine.Jobs().Pause(context.Background(), job.Name)
		switch {
		case err == nil:
			d.log.Warn("a job is paused because the rules no longer allow it", "job", job.Name, "reason", refusal)
		case !errors.Is(err, model.ErrConflict) && !errors.Is(err, model.ErrNotFound): // Those two say that it has just ended.
			d.log.Error("a job that the rules no longer allow could not be paused", "job", job.Name, "error", err)
		}
	}
}

func checkUses(engine *scheduler.Engine, rules *access.Rules, job model.JobStatus) error {
	for _, name := range job.Datasets {
		if owner, _ := model.SplitName(name); owner == job.Owner {
			continue
		}
		if dataset, err := engine.Datasets().Get(name); err == nil {
			if err := rules.CheckUse(job.Owner, dataset); err != nil {
				return err
			}
		}
	}
	return nil
}

// noteJobEnd wakes the sender of webhooks. It does not block.
func (d *daemon) noteJobEnd(event scheduler.Event) {
	if event.Kind == scheduler.JobChanged && event.State.Ended() {
		select {
		case d.jobEnded <- struct{}{}:
		default:
		}
	}
}

// sendWebhooks returns when ctx ends.
func (d *daemon) sendWebhooks(ctx context.Context) {
	webhook.Sender{
		Queue:     d.endpoint.site.Engine().Webhooks(),
		Key:       d.vault.WebhookKey,
		Transport: d.dialers.Transport,
		Queued:    d.jobEnded,
		Log:       d.log,
	}.Run(ctx)
}

package daemon

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/internal/confine"
	"github.com/sluice/sluice/internal/vault"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
)

// start opens the site as the configuration describes it, and restores its datasets and jobs.
func (d *daemon) start(ctx context.Context) error {
	c := d.config
	dir := cmp.Or(string(c.Dir), sluice.DefaultDir)
	// Staged files may have been fetched with credentials, so other users see them only if the admin allows it.
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return model.FieldErrorf("dir", "%w: choose another `dir`", err)
	}
	disk, err := cleanup.DiskAt(dir)
	if err != nil {
		return err
	}
	d.defaultBudget = disk.Free / 2
	if d.vault, err = vault.Open(filepath.Join(dir, vaultFolder)); err != nil {
		return err
	}

	capacity := d.applyConfig()
	options := sluice.Options{
		Dir:        dir,
		Budget:     capacity.Budget,
		Slots:      capacity.Slots,
		MaxRate:    capacity.MaxRate,
		MaxStreams: c.MaxStreams,
		Stall:      c.Stall.Std(),
		GiveUp:     c.GiveUp.Std(),
		Tuner:      c.Tuner,
		Env:        c.JobEnvironment(),
		Log:        d.log,
		Server:     sluice.ServerOptions{Daemon: true, Dialer: d.dialers.For, Observe: d.noteJobEnd, Limits: capacity.Limits},
	}
	options.Server.Confine = func(job model.Job) func() (confine.Policy, error) { return d.confiner.forJob(job) }
	options.Server.MaxOutput = func(account string) model.Bytes { return d.rules.Get().TasksFor(account).MaxOutput }
	d.endpoint, err = openEndpoint(ctx, options, endpointOptions{
		address:            c.Listen,
		certificate:        c.TLS.Certificate,
		rules:              &d.rules,
		vault:              d.vault,
		credentialsChanged: d.credentialsChanged,
	})
	if err != nil {
		return err
	}
	// This ends the tasks that an earlier daemon has left, so it must wait until the site is locked.
	if d.confiner, err = newConfiner(c, &d.rules, d.authorAccounts); err != nil {
		return err
	}
	d.confiner.configure(c, d.log)
	if err := d.endpoint.site.Engine().Restore(ctx); err != nil {
		return err
	}
	d.pauseForbiddenJobs()
	return nil
}

// reload applies what a running daemon can of a new configuration.
func (d *daemon) reload() {
	config, err := d.options.Load()
	if err != nil {
		d.log.Error("the configuration is wrong, so the old one stays in force", "error", err)
		return
	}
	if keys := config.KeepFixed(d.config); len(keys) > 0 {
		d.log.Warn("these settings change only at a restart", "keys", keys)
	}
	if err := d.endpoint.setCertificate(config.TLS.Certificate); err != nil {
		d.log.Error("the new certificate could not be saved for local clients", "error", err)
	}
	d.config = config
	d.confiner.configure(config, d.log)
	engine := d.endpoint.site.Engine()
	engine.Reconfigure(d.applyConfig())
	d.pauseForbiddenJobs()
	status := engine.Status()
	d.log.Info("reloaded", "budget", status.Budget.String(), "slots", status.Slots)
}

// applyConfig applies the rules and the level of the log, and returns the settings that the engine must apply.
func (d *daemon) applyConfig() scheduler.Capacity {
	c := d.config
	c.Stored = d.vault.Credentials
	d.rules.Set(c.Rules)
	d.logLevel.Set(slog.Level(c.Log.Level))
	if c.Missing != nil {
		d.log.Warn("jobs that need these files will fail", "error", c.Missing)
	}
	budget := cmp.Or(c.Budget, d.defaultBudget)
	return scheduler.Capacity{
		Budget:  c.Budget,
		Slots:   c.Slots,
		MaxRate: model.Rate(c.MaxRate),
		Limits:  func(account string) model.AccountLimits { return c.Limits(account, budget) },
	}
}

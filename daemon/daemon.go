// Package daemon keeps a site open for whoever has a token. It owns the listener
// and its certificate, the files by which local clients find it, reloading,
// draining and retention. The requests themselves are answered by package web.
package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"sync"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"

	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/internal/access/dialers"
	"github.com/sluice/sluice/internal/vault"
	"github.com/sluice/sluice/model"
)

// closeTimeout is how long systemd is asked to wait after the drain, for tasks to be stopped and the journal closed.
const closeTimeout = time.Minute

// Options connect a daemon to the process that runs it. All are required.
type Options struct {
	// Load returns the configuration. It is called at the start, and again for each SIGHUP.
	Load func() (configs.Site, error)
	// Signals delivers SIGHUP, which reloads, and the signals that stop the
	// daemon. The first of those lets running tasks finish, and the second does not.
	Signals <-chan os.Signal
	// Log gets the log, in the format that the configuration chooses.
	Log io.Writer
}

type daemon struct {
	options  Options
	config   configs.Site // as it applies now
	rules    access.RuleStore
	logLevel slog.LevelVar
	log      *slog.Logger
	// defaultBudget is half the space that was free at the start.
	defaultBudget model.Bytes
	endpoint      *Endpoint
	confiner      *confiner
	dialers       *dialers.Cache
	vault         *vault.Vault
	jobEnded      chan struct{}
}

// Run serves a site until a signal stops it, ctx ends, or the site fails. Only the last is an error.
func Run(ctx context.Context, options Options) (err error) {
	config, err := options.Load()
	if err != nil {
		return err
	}
	d := &daemon{options: options, config: config, jobEnded: make(chan struct{}, 1)}
	d.dialers = dialers.NewCache(&d.rules)
	d.log = newLogger(options.Log, config.Log.JSON, &d.logLevel)
	defer func() {
		if d.endpoint != nil {
			err = cmp.Or(d.endpoint.Close(), err)
		}
	}()

	// Migrating and restoring a large journal take a while, and signals must work meanwhile.
	starting, cancelStart := context.WithCancel(ctx)
	defer cancelStart()
	started := make(chan error, 1)
	go func() { started <- d.start(starting) }()
	reloadWanted := false
	for {
		select {
		case signal := <-options.Signals:
			if signal == syscall.SIGHUP {
				reloadWanted = true
			} else {
				cancelStart()
			}
		case err := <-started:
			if starting.Err() != nil {
				d.log.Info("stopped while starting")
				return nil
			}
			if err != nil {
				return err
			}
			if reloadWanted {
				d.reload()
			}
			return d.serve(ctx)
		}
	}
}

func newLogger(to io.Writer, asJSON bool, level slog.Leveler) *slog.Logger {
	options := &slog.HandlerOptions{Level: level}
	if asJSON {
		return slog.New(slog.NewJSONHandler(to, options))
	}
	return slog.New(slog.NewTextHandler(to, options))
}

// serve answers requests, and returns when it is time to close.
func (d *daemon) serve(ctx context.Context) error {
	e := d.endpoint
	ctx, cancel := context.WithCancel(ctx)
	var background sync.WaitGroup
	defer background.Wait()
	defer cancel()

	retention := newRetainer(e, d.log)
	keep := d.config.Retention
	background.Go(func() { d.sendWebhooks(ctx) })
	background.Go(func() { retention.run(ctx, keep) })
	background.Go(func() { e.feed.LogChanges(ctx, d.log) })

	e.Serve()
	status := e.site.Status()
	d.log.Info("serving", "url", e.url, "token_file", e.path(tokenFile),
		"budget", status.Budget.String(), "slots", status.Slots, "datasets", len(status.Datasets), "jobs", len(status.Jobs))
	d.notifySystemd(systemd.SdNotifyReady)

	// These two are nil until the drain begins.
	var drained <-chan struct{}
	var drainTimeout <-chan time.Time
	for {
		select {
		case signal := <-d.options.Signals:
			switch {
			case signal == syscall.SIGHUP:
				d.reload()
				retention.update(d.config.Retention)
			case drained == nil:
				drained = d.drain()
				drainTimeout = time.After(d.config.Drain.Std())
			default:
				return nil
			}
		case <-drained:
			return nil
		case <-drainTimeout:
			d.log.Warn("stopping the tasks that still run; they will run again after a restart")
			return nil
		case <-ctx.Done():
			return nil
		case <-e.site.Engine().Broken():
			return errors.New("the engine has stopped") // Closing the site gives the cause.
		case err := <-e.failed:
			return fmt.Errorf("serve %s: %w", e.url, err)
		}
	}
}

// drain starts no more tasks. The channel is closed once those that run have ended.
func (d *daemon) drain() <-chan struct{} {
	d.log.Info("draining; another signal stops at once", "at_most", d.config.Drain.String())
	stopTimeout := d.config.Drain.Std() + closeTimeout
	d.notifySystemd(fmt.Sprintf("%s\nEXTEND_TIMEOUT_USEC=%d", systemd.SdNotifyStopping, stopTimeout.Microseconds()))
	// Site.Drain would also withdraw queued batch jobs, which a daemon finds again after its restart.
	return d.endpoint.site.Engine().Drain()
}

// notifySystemd does nothing unless systemd has started the daemon.
func (d *daemon) notifySystemd(state string) {
	if _, err := systemd.SdNotify(false, state); err != nil {
		d.log.Warn("could not tell systemd of the daemon's state", "error", err)
	}
}

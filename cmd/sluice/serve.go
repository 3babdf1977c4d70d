package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"runtime/debug"
	"sync"
	"syscall"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/cleanup"
	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/internal/access"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler"
	"github.com/sluice/sluice/web"
)

func init() { commands = append(commands, newServeCommand) }

// closingTime is how long systemd is asked to wait after the drain, for tasks to be stopped and the journal closed.
const closingTime = time.Minute

// gcPercent trades a little CPU for a fifth of a busy site's memory, which at Go's 100 passes 200 MB.
const gcPercent = 50

// A daemon keeps a site open for whoever has a token.
type daemon struct {
	hostedSite
	configFile string
	// flags holds the settings that the command line overrides.
	flags configs.Site
	// settings are those in force.
	settings configs.Site
	warden   access.Warden
	level    slog.LevelVar
	// halfFree is the budget of a site that has none in its settings.
	halfFree model.Bytes
}

func newServeCommand() *cobra.Command {
	d := &daemon{}
	var check bool
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon, on which many datasets and jobs share one disk, one link and one set of slots",
		Long: `Run the daemon. The first start writes an admin's token to DIR/sluice.token.
SIGHUP reads the configuration again. SIGTERM lets running tasks finish, and stops.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if d.settings, err = d.load(); err != nil {
				return err
			}
			if check {
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "the configuration is valid")
				return err
			}
			return d.run(cmd.Context())
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&d.configFile, "config", "", "the YAML `FILE` of settings; the flags below override it")
	flags.BoolVar(&check, "check", false, "check the configuration, and start nothing")
	flags.StringVar((*string)(&d.flags.Dir), "dir", "", "the `DIR` for staged files and the journal (default .sluice)")
	flags.Var(sizeFlag{&d.flags.Budget}, "budget", "the most disk to use (default half the free space)")
	flags.Var(countFlag{&d.flags.Slots}, "slots", "how many commands run at once (default the CPUs that may be used)")
	flags.Var(addressFlag{&d.flags.Listen}, "listen", fmt.Sprintf("where to listen (default %s)", configs.Defaults().Listen))
	return cmd
}

func (d *daemon) load() (s configs.Site, err error) {
	if s = configs.Defaults(); d.configFile != "" {
		if s, err = configs.LoadSite(d.configFile); err != nil {
			return s, err
		}
	}
	f := d.flags
	s.Dir, s.Budget, s.Slots, s.Listen = cmp.Or(f.Dir, s.Dir, sluice.DefaultDir), cmp.Or(f.Budget, s.Budget), cmp.Or(f.Slots, s.Slots), cmp.Or(f.Listen, s.Listen)
	_, err = s.Check()
	return s, model.Mark(model.ErrInvalid, err)
}

func (d *daemon) run(ctx context.Context) (err error) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // losing the log's reader must not end the work

	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}

	if err := d.start(ctx); err != nil {
		return err
	}
	defer func() { err = cmp.Or(d.site.Close(), err) }()
	if err := d.bind(ctx, web.Options{Warden: &d.warden}, d.settings.Listen, d.settings.TLS.Certificate); err != nil {
		return err
	}
	defer d.endpoint.close()
	if err := d.site.Engine().Restore(ctx); err != nil {
		return err
	}
	d.endpoint.serve()
	status := d.site.Engine().Status()
	d.options.Log.Info("serving", "url", d.endpoint.url, "token_file", d.endpoint.path(tokenFile),
		"budget", status.Budget.String(), "slots", status.Slots, "datasets", len(status.Datasets), "jobs", len(status.Jobs))
	d.notify(systemd.SdNotifyReady)
	return d.supervise(ctx, signals)
}

// notify does nothing unless systemd has started the daemon.
func (d *daemon) notify(state string) {
	if _, err := systemd.SdNotify(false, state); err != nil {
		d.options.Log.Warn("could not tell systemd of the daemon's state", "error", err)
	}
}

// start opens the engine.
func (d *daemon) start(ctx context.Context) error {
	s := d.settings
	// Staged files may have been fetched with credentials, so other users see them only if the admin opens the directory up.
	if err := os.MkdirAll(string(s.Dir), 0o700); err != nil {
		return model.Invalidf("%w: choose another --dir", err)
	}
	disk, err := cleanup.DiskAt(string(s.Dir))
	if err != nil {
		return err
	}
	d.halfFree = disk.Free / 2
	options := &slog.HandlerOptions{Level: &d.level}
	log := slog.New(slog.NewTextHandler(os.Stderr, options))
	if s.Log.JSON {
		log = slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	capacity := d.apply(s)
	d.options = sluice.Options{
		Dir: string(s.Dir), Budget: capacity.Budget, Slots: capacity.Slots, MaxRate: capacity.MaxRate,
		MaxStreams: s.MaxStreams, Stall: s.Stall.Std(), Tuner: s.Tuner, Env: s.JobEnvironment(), Log: log,
		Server: sluice.ServerOptions{Daemon: true, Dialer: d.warden.Dialer, Quota: capacity.Quota},
	}
	return d.open(ctx)
}

// apply puts in force the settings that can change, and returns the engine's part of them.
func (d *daemon) apply(s configs.Site) scheduler.Capacity {
	d.warden.Enforce(s.Rules)
	d.level.Set(slog.Level(s.Log.Level))
	budget := cmp.Or(s.Budget, d.halfFree)
	return scheduler.Capacity{Budget: s.Budget, Slots: s.Slots, MaxRate: model.Rate(s.MaxRate),
		Quota: func(account string) model.Bytes { return s.Quota(account, budget) }}
}

// supervise returns when it is time to close.
func (d *daemon) supervise(ctx context.Context, signals <-chan os.Signal) error {
	log := d.options.Log
	ctx, cancel := context.WithCancel(ctx)
	var helpers sync.WaitGroup
	defer helpers.Wait()
	defer cancel()
	helpers.Go(func() { d.feed.Narrate(ctx, log) })
	var drained <-chan struct{}
	var overdue <-chan time.Time
	nextTidy := func() <-chan time.Time {
		keep := d.settings.Retention
		return time.After(max(time.Second, min(keep.Jobs, keep.Logs, keep.Events).Std()/100))
	}
	date := calendar{looked: time.Now()}
	for tidy := nextTidy(); ; { // not at once, since a machine may start with its clock wrong
		select {
		case <-tidy:
			if !date.trusted(time.Now()) {
				log.Warn("the clock has jumped, so old records are kept for a day: check it")
			} else if err := d.endpoint.Forget(ctx, d.settings.Retention); err != nil {
				log.Error("old records could not be removed", "error", err)
			}
			tidy = nextTidy()
		case s := <-signals:
			switch {
			case s == syscall.SIGHUP:
				d.reload()
				tidy = time.After(0)
			case drained == nil:
				log.Info("draining; another signal stops at once", "at_most", d.settings.Drain.String())
				d.notify(fmt.Sprintf("%s\nEXTEND_TIMEOUT_USEC=%d", systemd.SdNotifyStopping, (d.settings.Drain.Std() + closingTime).Microseconds()))
				drained, overdue = d.site.Engine().Drain(), time.After(d.settings.Drain.Std())
			default:
				return nil
			}
		case <-drained:
			return nil
		case <-overdue:
			log.Warn("stopping the tasks that still run; they will run again after a restart")
			return nil
		case <-d.site.Engine().Broken():
			return errors.New("the engine has stopped")
		case err := <-d.endpoint.failed:
			return fmt.Errorf("serve %s: %w", d.endpoint.url, err)
		}
	}
}

func (d *daemon) reload() {
	log := d.options.Log
	s, err := d.load()
	if err != nil {
		log.Error("the configuration is wrong, so the old one stays in force", "error", err)
		return
	}
	if keys := s.KeepFixed(d.settings); len(keys) > 0 {
		log.Warn("these settings change only at a restart", "keys", keys)
	}
	if err := d.endpoint.present(s.TLS.Certificate); err != nil {
		log.Error("the new certificate could not be saved for local clients", "error", err)
	}
	d.settings = s
	d.site.Engine().Reconfigure(d.apply(s))
	status := d.site.Engine().Status()
	log.Info("reloaded", "budget", status.Budget.String(), "slots", status.Slots)
}

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/daemon"
	"github.com/sluice/sluice/model"
)

// gcPercent trades a little CPU for a fifth of a busy site's memory, which at Go's 100 passes 200 MB.
const gcPercent = 50

type serveFlags struct {
	configFile string
	check      bool
	// overrides holds the settings that take the place of the file's.
	overrides configs.Site
}

func newServeCommand() *cobra.Command {
	f := &serveFlags{}
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the daemon, on which many datasets and jobs share one disk, one link and one set of slots",
		Long: `Run the daemon. The first start writes an admin's token to DIR/sluice.token.
SIGHUP reads the configuration again. SIGTERM lets running tasks finish, and stops.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !f.check {
				return runDaemon(cmd.Context(), f.loadConfig)
			}
			config, err := f.loadConfig()
			if err != nil {
				return err
			}
			if config.Missing != nil {
				return model.Mark(errVerbatim, config.Missing)
			}
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "the configuration is valid")
			return err
		},
	}
	flags, o := cmd.Flags(), &f.overrides
	flags.StringVar(&f.configFile, "config", "", "the YAML `FILE` of settings; the flags below override it")
	flags.BoolVar(&f.check, "check", false, "check the configuration, and start nothing")
	flags.StringVar((*string)(&o.Dir), "dir", "", "the `DIR` for staged files and the journal (default .sluice)")
	flags.Var(sizeFlag{&o.Budget}, "budget", "the most disk to use (default half the free space)")
	flags.Var(countFlag{&o.Slots}, "slots", "how many commands run at once (default the CPUs that may be used)")
	flags.Var(addressFlag{&o.Listen}, "listen", fmt.Sprintf("where to listen (default %s)", configs.Defaults().Listen))
	return cmd
}

func (f *serveFlags) loadConfig() (configs.Site, error) {
	config := configs.Defaults()
	if f.configFile != "" {
		var err error
		if config, err = configs.LoadSite(f.configFile); err != nil {
			return config, model.Mark(errVerbatim, err)
		}
	}
	config.Dir = cmp.Or(f.overrides.Dir, config.Dir, sluice.DefaultDir)
	config.Budget = cmp.Or(f.overrides.Budget, config.Budget)
	config.Slots = cmp.Or(f.overrides.Slots, config.Slots)
	config.Listen = cmp.Or(f.overrides.Listen, config.Listen)
	return config, config.CheckListen()
}

// runDaemon sets up what belongs to the whole process, and runs the daemon in it.
func runDaemon(ctx context.Context, loadConfig func() (configs.Site, error)) error {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(signals)
	// Losing the reader of the log must not end the work.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	// A panic would exit with 2, which tells systemd that the configuration is
	// wrong and that a restart is of no use. This makes it die of SIGABRT instead.
	debug.SetTraceback("crash")
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	return daemon.Run(ctx, daemon.Options{Load: loadConfig, Signals: signals, Log: os.Stderr})
}

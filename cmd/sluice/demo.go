package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/demo/ftpd"
	"github.com/sluice/sluice/internal/demo/link"
	"github.com/sluice/sluice/model"
)

const (
	demoSlots    = 4
	demoFileSize = 1e6
	demoTaskRate = 4e6 // bytes a second
)

// One stream on this link carries an eighth of what the slots consume.
var demoLink = link.Shape{RTT: 80 * time.Millisecond, Window: 160e3, Rate: 30e6}

func newDemoCommand() *cobra.Command {
	files := 300
	var serve bool
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Process a generated dataset ten times the budget, from an embedded server behind a slow link",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if serve {
				return serveTutorial(cmd.Context(), cmd.OutOrStdout())
			}
			return demo(cmd.Context(), files)
		},
	}
	cmd.Flags().BoolVar(&serve, "serve", false, "run nothing, and serve the tutorial's data until Ctrl-C")
	cmd.Flags().Var(countFlag{&files}, "files", "how many files to generate; more make it last longer")
	return cmd
}

// serveBehindLink serves files by FTP on loopback, as if from far away, until stop is called.
func serveBehindLink(files fs.FS) (url string, stop func(), err error) {
	server, err := ftpd.Start(files, ftpd.Options{})
	if err != nil {
		return "", nil, err
	}
	wan := link.New(demoLink)
	stop = func() {
		wan.Close()
		server.Close()
	}
	address, err := wan.ForwardFTP(server.Address)
	if err != nil {
		stop()
		return "", nil, err
	}
	return "ftp://" + address + "/", stop, nil
}

func serveTutorial(ctx context.Context, out io.Writer) error {
	ctx, stopSignals := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer stopSignals()
	url, stop, err := serveBehindLink(dataset.Weather())
	if err != nil {
		return err
	}
	defer stop()
	fmt.Fprintf(out, "The tutorial's data is served until you press Ctrl-C. In another terminal, enter:\n\n  export DATA=%s\n", url)
	<-ctx.Done()
	return nil
}

func demo(ctx context.Context, files int) error {
	data := dataset.New(dataset.Spec{Files: files, Size: demoFileSize, Spread: 0.3, Seed: 1})
	url, stop, err := serveBehindLink(data)
	if err != nil {
		return err
	}
	defer stop()
	self, err := os.Executable()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp("", "sluice-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)

	r := &runner{address: "127.0.0.1:0"}
	r.options.Dir = dir
	r.options.Budget = min(30e6, max(10e6, data.Total()/10))
	r.dataset.Sources = []string{url}
	r.job = model.JobSpec{Name: "demo", Command: []string{self, "demo-task", "{}"}, Slots: demoSlots, WorkDir: dir}
	r.options.Stdout = io.Discard
	local := time.Duration(float64(data.Total()) / (demoSlots * demoTaskRate) * float64(time.Second))
	fmt.Fprintf(os.Stderr, `An FTP server has %s, %v in all, at the far end of an emulated link
(%v round trip, %v a stream). On local files, %d jobs at once would take %v.

  sluice run %s --budget %.0fMB --jobs %d -- checksum {}

`, plural(int64(files), "file"), data.Total(), demoLink.RTT, model.Rate(float64(demoLink.Window)/demoLink.RTT.Seconds()),
		demoSlots, roundTime(local), r.dataset.Sources[0], float64(r.options.Budget)/1e6, demoSlots)
	return r.run(ctx)
}

// The demo's job is this program, so that it needs nothing installed.
func newDemoTaskCommand() *cobra.Command {
	return &cobra.Command{
		Use: "demo-task FILE", Hidden: true, Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			began := time.Now()
			content, err := os.ReadFile(args[0])
			if err != nil {
				return err
			}
			fmt.Printf("%x  %s\n", sha256.Sum256(content), filepath.Base(args[0]))
			// It sleeps for the rest of its time, so that a small machine can stand for a large one.
			time.Sleep(time.Duration(float64(len(content))/demoTaskRate*float64(time.Second)) - time.Since(began))
			return nil
		},
	}
}

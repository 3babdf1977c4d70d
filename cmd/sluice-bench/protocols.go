package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/testbed/dataset"
	"github.com/sluice/sluice/internal/testbed/link"
	"github.com/sluice/sluice/model"
)

func init() { commands = append(commands, newProtocolsCommand) }

// A contest is one protocol's server, filled and behind a link, and the tools that usually fetch from it.
type contest struct {
	source string   // the URL that sluice is given
	env    []string // for every tool
	rivals []rival
}

// A rival is a command that copies all the files into its working directory, which "{dir}" stands for.
type rival struct {
	name    string
	command []string
}

// contests holds a constructor from the file of each family of protocols.
var contests = map[string]func(t testing.TB, files fs.FS, l *link.Link) contest{}

var protocolWorkloads = map[string]dataset.Spec{
	"small": {Files: 1500, Size: 64_000, Spread: 0.7},
	"large": {Files: 4, Size: 80_000_000, Spread: 0.1},
}

// A protocolsRun holds the flags of the command.
type protocolsRun struct {
	out       io.Writer
	sluice    string
	workloads []string
	only      string
	seed      uint64
	patience  float64
	shape     link.Shape
}

func newProtocolsCommand() *cobra.Command {
	r, names := &protocolsRun{}, slices.Sorted(maps.Keys(contests))
	cmd := &cobra.Command{
		Use:   "protocols [" + strings.Join(names, "|") + "]...",
		Short: "Time each protocol against its usual tools, over an emulated link",
		Long: `Time each protocol against its usual tools, over an emulated link to a real server.
Every tool copies the same files, and each copy is checked. Sluice is given no flags,
and also runs a command on each file. "make servers" installs the servers; tools
that are not on the PATH are left out.`,
		ValidArgs: names, Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, chosen []string) error {
			if r.out = cmd.OutOrStdout(); len(chosen) == 0 {
				chosen = names
			}
			for _, protocol := range chosen {
				for _, workload := range r.workloads {
					if err := withTestbed(func(t testing.TB) { r.hold(cmd.Context(), t, protocol, workload) }); err != nil {
						return fmt.Errorf("%s, %s files: %w", protocol, workload, err)
					}
				}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	addProgramFlag(flags, &r.sluice)
	flags.StringSliceVar(&r.workloads, "files", []string{"small", "large"}, "many small files, a few large ones, or both")
	flags.StringVar(&r.only, "rivals", "", "time only the rivals whose names hold this")
	flags.Uint64Var(&r.seed, "seed", 1, "of the files")
	flags.Float64Var(&r.patience, "patience", 2.1, "stop a rival at this multiple of Sluice's time")
	flags.DurationVar(&r.shape.RTT, "rtt", 50*time.Millisecond, "the link's round trip")
	flags.Int64Var((*int64)(&r.shape.Window), "window", 250_000, "the bytes that one stream may have in flight")
	flags.Float64Var((*float64)(&r.shape.Rate), "rate", 80e6, "the link's bytes a second")
	return cmd
}

func (r *protocolsRun) hold(ctx context.Context, t testing.TB, protocol, workload string) {
	spec, known := protocolWorkloads[workload]
	if !known {
		t.Fatal("--files takes small or large")
	}
	spec.Seed = r.seed
	files, l := dataset.New(spec), link.New(r.shape)
	defer l.Close()
	c := contests[protocol](t, files, l)
	fmt.Fprintf(r.out, "%s: %d files, %v; the link alone needs %.1f s\n", protocol, spec.Files, files.Total(), float64(files.Total())/float64(r.shape.Rate))

	program, err := filepath.Abs(r.sluice)
	if err != nil {
		t.Fatal(err)
	}
	ours, err := timeCopy(ctx, t, files, c.env, []string{program, "run", c.source, "--", "ln", "{}", "{/}"})
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprintf(r.out, "  %-44s %6.1f s\n", "sluice", ours.Seconds())
	for _, rival := range c.rivals {
		if !strings.Contains(rival.name, r.only) {
			continue
		}
		l.Reset() // nothing of the last tool's stays on the link
		limited, cancel := context.WithTimeout(ctx, time.Duration(r.patience*float64(ours)))
		took, err := timeCopy(limited, t, files, c.env, rival.command)
		cancel()
		result := fmt.Sprintf("%6.1f s  %.2fx", took.Seconds(), took.Seconds()/ours.Seconds())
		switch {
		case ctx.Err() != nil:
			t.Fatal(ctx.Err())
		case errors.Is(err, context.DeadlineExceeded):
			result = fmt.Sprintf("stopped  >%.1fx", r.patience)
		case err != nil:
			result = err.Error()
		}
		fmt.Fprintf(r.out, "  %-44s %s\n", rival.name, result)
	}
}

// timeCopy times a command, and checks that it leaves every file in its directory.
func timeCopy(ctx context.Context, t testing.TB, files fs.FS, env, command []string) (time.Duration, error) {
	u, err := measure(ctx, t, env, func(dir string) error {
		entries, err := fs.ReadDir(files, ".")
		for _, entry := range entries {
			want, _ := fs.ReadFile(files, entry.Name())
			if got, _ := os.ReadFile(filepath.Join(dir, entry.Name())); !bytes.Equal(got, want) {
				return fmt.Errorf("its copy of %s is wrong: %v of %v", entry.Name(), model.Bytes(len(got)), model.Bytes(len(want)))
			}
		}
		return err
	}, command...)
	return u.took, err
}

// rcloneRivals returns rclone with its defaults, and tuned by hand, for a source and the flags that reach it.
func rcloneRivals(source string, flags ...string) []rival {
	rivals := []rival{{name: "rclone"}}
	for _, streams := range []string{"64", "128"} {
		rivals = append(rivals, rival{"rclone, tuned: " + streams + " transfers", []string{
			"--transfers", streams, "--checkers", streams, "--no-check-dest", "--inplace", "--ignore-checksum",
			"--multi-thread-streams", "16", "--multi-thread-cutoff", "8M", "--multi-thread-chunk-size", "8M",
		}})
	}
	for i, r := range rivals {
		rivals[i].command = slices.Concat([]string{"rclone", "copy", source, "{dir}"}, flags, r.command)
	}
	return rivals
}

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/demo/link"
)

func init() { commands = append(commands, newProtocolsCommand) }

// A contest is one protocol's server behind a link, and the tools that usually work with it.
type contest struct {
	url string   // of the server's folder, as sluice is given it
	env []string // for every tool
	// write and read reach that folder without the link.
	write func(t testing.TB, name string, content []byte)
	read  func(name string) ([]byte, error)
	// fetchers copy all the files into their working directory, which "{dir}" stands for.
	fetchers []rival
	// senders copy the files in "{from}" to the new subfolder "{to}".
	senders []rival
}

// A rival is a command that does the work, and what the report calls it.
type rival struct {
	name    string
	command []string
}

// contests holds a constructor from the file of each family of protocols. Some rivals must be told the files' names.
var contests = map[string]func(t testing.TB, names []string, l *link.Link) contest{}

var protocolWorkloads = map[string]dataset.Spec{
	"tiny":  {Files: 4000, Size: 4000, Spread: 0.7},
	"small": {Files: 1500, Size: 64_000, Spread: 0.7},
	"large": {Files: 4, Size: 80_000_000, Spread: 0.1},
}

// A protocolsRun holds the flags of the command.
type protocolsRun struct {
	out       io.Writer
	sluice    string
	workloads []string
	only      string
	upload    bool
	runs      int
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
Every tool copies the same files, and each copy is checked. Sluice runs "sluice copy", with
no flags. "make servers" installs the servers; rclone, s5cmd and curl must be on the PATH.`,
		ValidArgs: names, Args: cobra.OnlyValidArgs,
		RunE: func(cmd *cobra.Command, chosen []string) error {
			r.out = cmd.OutOrStdout()
			if len(chosen) == 0 {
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
	r.addRaceFlags(flags)
	flags.BoolVar(&r.upload, "upload", false, "send the files to the server")
	flags.DurationVar(&r.shape.RTT, "rtt", 50*time.Millisecond, "the link's round trip")
	flags.Int64Var((*int64)(&r.shape.Window), "window", 250_000, "the bytes that one stream may have in flight")
	flags.Float64Var((*float64)(&r.shape.Rate), "rate", 80e6, "the link's bytes a second")
	return cmd
}

func (r *protocolsRun) addRaceFlags(flags *pflag.FlagSet) {
	addProgramFlag(flags, &r.sluice)
	flags.StringSliceVar(&r.workloads, "files", []string{"small", "large"}, "tiny, small or large files")
	flags.StringVar(&r.only, "rivals", "", "time only the rivals whose names match this regular expression")
	flags.IntVar(&r.runs, "runs", 1, "report the median of this many runs")
	flags.Uint64Var(&r.seed, "seed", 1, "of the files")
	flags.Float64Var(&r.patience, "patience", 2.1, "stop a rival at this multiple of Sluice's time")
}

func (r *protocolsRun) workload(t testing.TB, name string) dataset.Spec {
	spec, known := protocolWorkloads[name]
	if !known {
		t.Fatal("--files takes tiny, small or large")
	}
	spec.Seed = r.seed
	return spec
}

func (r *protocolsRun) hold(ctx context.Context, t testing.TB, protocol, workload string) {
	spec := r.workload(t, workload)
	files, l := dataset.New(spec), link.New(r.shape)
	defer l.Close()
	names, _ := fs.Glob(files, "*")
	h := heat{contest: contests[protocol](t, names, l), t: t, link: l, files: files, names: names}
	if r.upload && len(h.senders) == 0 {
		return
	}
	fmt.Fprintf(r.out, "%s: %d files, %v; the link alone needs %.1f s\n", protocol, spec.Files, files.Total(), float64(files.Total())/float64(r.shape.Rate))
	r.race(ctx, h)
}

// race times Sluice and then each rival, and prints a line for each.
func (r *protocolsRun) race(ctx context.Context, h heat) {
	t := h.t
	program, err := filepath.Abs(r.sluice)
	only, badPattern := regexp.Compile(r.only)
	if err := cmp.Or(err, badPattern); err != nil {
		t.Fatal(err)
	}
	ours := rival{"sluice copy", []string{program, "copy", h.url, "{dir}"}}
	rivals := h.fetchers
	if r.upload {
		h.from = t.TempDir()
		ours.command = []string{program, "copy", "{from}", h.url + "{to}"}
		rivals = h.senders
	}
	h.lay()
	rivals = slices.DeleteFunc(rivals, func(other rival) bool { return !only.MatchString(other.name) })
	var pace time.Duration
	for i, tool := range slices.Insert(rivals, 0, ours) {
		limit := cmp.Or(time.Duration(r.patience*float64(pace)), time.Hour)
		u, err := h.median(ctx, tool, r.runs, limit)
		pace = cmp.Or(pace, u.took)
		result := fmt.Sprintf("%6.2f s  %.2fx  %5.2f s of CPU", u.took.Seconds(), u.took.Seconds()/pace.Seconds(), u.cpu.Seconds())
		switch {
		case ctx.Err() != nil || err != nil && i == 0:
			t.Fatal(cmp.Or(ctx.Err(), err))
		case errors.Is(err, context.DeadlineExceeded):
			result = fmt.Sprintf("stopped  >%.1fx", r.patience)
		case err != nil:
			result = err.Error()
		}
		fmt.Fprintf(r.out, "  %-44s %s\n", tool.name, result)
	}
}

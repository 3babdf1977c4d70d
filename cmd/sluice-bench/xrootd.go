package main

import (
	"context"
	"fmt"
	"io/fs"
	"slices"
	"testing"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/demo/dataset"
	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/internal/testbed/wire"
)

func init() { commands = append(commands, newXRootDCommand) }

func newXRootDCommand() *cobra.Command {
	r, path := &protocolsRun{}, wire.Config{Congestion: "cubic"}
	cmd := &cobra.Command{
		Use:   "xrootd",
		Short: "Time root:// against xrdcp, on real TCP",
		Long: `Time root:// against xrdcp, from a real XRootD over a wide-area path of real TCP. It needs root.
Both copy the same files, and each copy is checked. Sluice runs "sluice copy", with no flags.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			r.out = cmd.OutOrStdout()
			for _, workload := range r.workloads {
				if err := withTestbed(func(t testing.TB) { r.raceXrdcp(cmd.Context(), t, workload, path) }); err != nil {
					return fmt.Errorf("%s files: %w", workload, err)
				}
			}
			return nil
		},
	}
	flags := cmd.Flags()
	r.addRaceFlags(flags)
	flags.DurationVar(&path.RTT, "rtt", 50*time.Millisecond, "the path's round trip")
	flags.Float64Var((*float64)(&path.Rate), "rate", 40e6, "the path's bytes a second")
	flags.Float64Var(&path.Loss, "loss", 0.0001, "the share of packets that are lost")
	return cmd
}

func (r *protocolsRun) raceXrdcp(ctx context.Context, t testing.TB, workload string, path wire.Config) {
	files := dataset.New(r.workload(t, workload))
	names, _ := fs.Glob(files, "*")
	w := testbed.Wire(t, path)
	server := testbed.XRootDAt(t, w.Far)
	c := onDisk("root://"+server.Address+"//data/", server)
	xrdcp := []string{"xrdcp", "--silent"}
	// It is told the names, which spares it the listing.
	var sources []string
	for _, name := range names {
		sources = append(sources, c.url+name)
	}
	enter := func(name string, flags ...string) {
		c.fetchers = append(c.fetchers, rival{name, slices.Concat(xrdcp, flags, sources, []string{"{dir}/"})})
	}
	enter("xrdcp")
	enter("xrdcp, tuned: 128 at once, 15 streams", "--parallel", "128", "--streams", "15")
	// One xrdcp shares its connections among all its files, so several can do better.
	perProcess := (len(names) + 15) / 16
	script := fmt.Sprintf(`printf '%%s\n' "$@" | xargs -P 16 -n %d sh -c 'xrdcp --silent --parallel 16 --streams 8 "$@" .' -`, perProcess)
	c.fetchers = append(c.fetchers, rival{"xrdcp, tuned: 16 processes, 8 streams each", append([]string{"sh", "-c", script, "-"}, sources...)})
	fmt.Fprintf(r.out, "%d files, %v; the path alone needs %.1f s\n", len(names), files.Total(), float64(files.Total())/float64(path.Rate))
	testbed.At(t, w.Near, func() bool {
		r.race(ctx, heat{contest: c, t: t, files: files, names: names})
		return true
	})
}

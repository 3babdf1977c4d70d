package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"text/tabwriter"

	"github.com/spf13/cobra"

	examples "github.com/sluice/sluice/configs/gates"
	"github.com/sluice/sluice/gates"
	"github.com/sluice/sluice/gates/launch"
	"github.com/sluice/sluice/internal/chart"
)

// A paperRun repeats the experiments of the GATES paper, with each node in a process of its own.
type paperRun struct {
	out     io.Writer
	figures string
}

func newGatesCommand() *cobra.Command {
	p := &paperRun{}
	cmd := &cobra.Command{
		Use:   "gates",
		Short: "Repeat figures 5 to 9 of the GATES paper, and set the results beside the paper's",
	}
	newCase := func(name string, run func(context.Context) error) benchCase {
		return benchCase{name, func(ctx context.Context, t testing.TB) {
			p.out = cmd.OutOrStdout()
			must(t, run(ctx))
		}}
	}
	setCases(cmd, newCase("count-samps", p.countSamps), newCase("comp-steer", p.compSteer))
	cmd.Flags().StringVar(&p.figures, "figures", "", "write the charts to `DIR`, as SVG")
	return cmd
}

// newNodeCommand is what [launch.Processes] runs.
func newNodeCommand() *cobra.Command {
	return &cobra.Command{
		Use: "node -", Hidden: true,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ticket, err := io.ReadAll(os.Stdin)
			if err != nil {
				return err
			}
			return launch.Join(cmd.Context(), ticket, launch.Library{})
		},
	}
}

// loadExample loads one of the applications that ship, or one whose description is given in full.
func loadExample(
	ctx context.Context, description string, settings map[string]string, stages map[string]gates.Maker,
) (*launch.Application, error) {
	open := func(_ context.Context, name string) (io.ReadCloser, error) {
		if strings.HasPrefix(name, "<") {
			return io.NopCloser(strings.NewReader(name)), nil
		}
		return examples.Files.Open(name)
	}
	return launch.Load(ctx, description, settings, launch.Library{Stages: stages, Open: open})
}

// table prints rows whose cells are separated by tabs.
func (p *paperRun) table(title string, rows ...string) error {
	w := tabwriter.NewWriter(p.out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "%s\n%s\n\n", title, strings.Join(rows, "\n"))
	return w.Flush()
}

func (p *paperRun) draw(name string, charts ...chart.Chart) error {
	if p.figures == "" {
		return nil
	}
	if err := os.MkdirAll(p.figures, 0o755); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(p.figures, name), chart.SVG(2, charts...), 0o644)
}

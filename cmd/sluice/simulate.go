package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/configs"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/sim"
)

func newSimulateCommand() *cobra.Command {
	var asJSON bool
	var nodes int
	cmd := &cobra.Command{
		Use:   "simulate SCENARIO.yaml",
		Short: "Say how long some work would take, and how much disk it needs",
		Long: `Simulate runs Sluice's own policy and tuner on a virtual clock. It fetches and
runs nothing. A scenario is like this; - reads it from standard input.

  budget: 50GB
  slots: 16
  hosts: [{bandwidth: 200MB/s, stream: 6MB/s, latency: 180ms}]
  datasets: [{files: 10000, size: 200MB}]
  jobs: [{rate: 8MB/s}]`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			scenario, err := readInput(cmd, args[0], configs.ReadScenario)
			if err != nil {
				return err
			}
			scenario.Nodes = cmp.Or(nodes, scenario.Nodes)
			advice, err := sim.Advise(cmd.Context(), scenario)
			if err != nil {
				return model.Invalidf("%s: %w", args[0], err)
			}
			if asJSON {
				err = json.NewEncoder(cmd.OutOrStdout()).Encode(advice)
			} else {
				if scenario.Nodes > 0 {
					fmt.Fprintf(cmd.OutOrStdout(), "On %s; the disk and the limits are those of each.\n", plural(int64(scenario.Nodes), "node"))
				}
				printAdvice(cmd.OutOrStdout(), scenario.Budget, advice)
			}
			for _, j := range advice.Jobs {
				if j.Tasks.Failed > 0 {
					return fmt.Errorf("%s of the job %q would fail: %s", plural(j.Tasks.Failed, "task"), j.Name, j.Cause)
				}
			}
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the outcome as JSON")
	cmd.Flags().Var(countFlag{&nodes}, "nodes", "how many nodes share the work, each with the scenario's budget and slots")
	return cmd
}

func printAdvice(w io.Writer, budget model.Bytes, a sim.Advice) {
	duration := func(seconds float64) string {
		return roundTime(time.Duration(seconds * float64(time.Second))).String()
	}
	percent := func(share float64) string { return fmt.Sprintf("%.1f%%", 100*share) }
	summarize := func(disk string, o sim.Outcome) {
		fmt.Fprintf(w, "With %s it takes %s and at most %v of disk. ", disk, duration(o.Seconds), o.Peak)
		fmt.Fprintf(w, "It fetches %v, and slots wait for data %s of the time.\n", o.Fetched, percent(o.Idle))
	}
	if budget > 0 && a.Failed() == 0 {
		summarize("a budget of "+budget.String(), a.Outcome)
	}
	if budget == 0 || a.Failed() > 0 || a.Ample.Peak > budget {
		summarize("ample disk", a.Ample)
	}
	fmt.Fprintf(w, "A budget of %v is enough to finish within %.0f%% of the time on ample disk.\n\n",
		a.Enough, 100*sim.Tolerance)
	printTable(w, "JOB,DONE,FAILED,ENDS AFTER,WAITS FOR DATA", a.Jobs, func(j sim.JobOutcome) []string {
		return []string{j.Name, decimal(j.Tasks.Done), decimal(j.Tasks.Failed), duration(j.Seconds), percent(j.Idle)}
	})
	fmt.Fprintln(w)
	printTable(w, "DATASET,FETCHED,LOWER,UPPER", a.Datasets, func(d sim.DatasetOutcome) []string {
		return []string{d.Name, d.Fetched.String(), d.Lower.String(), d.Upper.String()}
	})
}

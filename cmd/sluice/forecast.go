package main

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/trace"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/predictor"
)

type forecastOptions struct {
	horizon int
	score   bool
	column  string
}

func newForecastCommand() *cobra.Command {
	var o forecastOptions
	cmd := &cobra.Command{
		Use:   "forecast TRACE.csv",
		Short: "Run the predictor on a trace",
		Long: `Forecast prints the CSV columns t,mean,low,high. Row t is the forecast of the
mean of the next H samples after seeing the first t, with its 10-90% interval.

A trace has one sample a line, in order of time; - reads standard input.`,
		Example: "  sluice forecast link.csv --horizon 10\n  sluice forecast link.csv --horizon 10 --score",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return o.run(cmd, args[0]) },
	}
	cmd.Flags().IntVar(&o.horizon, "horizon", 1, "forecast the mean of the next `H` samples")
	cmd.Flags().BoolVar(&o.score, "score", false, "compare with LAST, MEAN, EWMA and AR, and print the Hurst exponent")
	cmd.Flags().StringVar(&o.column, "column", "", "the `NAME` of the column that holds the samples (default value)")
	return cmd
}

func (o forecastOptions) run(cmd *cobra.Command, path string) error {
	if o.horizon < 1 || o.horizon > predictor.MaxHorizon {
		return model.Invalidf("--horizon is %d: give a number of samples from 1 to %d", o.horizon, predictor.MaxHorizon)
	}
	samples, err := readInput(cmd, path, o.readTrace)
	if err != nil {
		return err
	}
	if !o.score {
		return printForecasts(cmd.OutOrStdout(), samples, o.horizon)
	}
	if need := predictor.Warmup + o.horizon; len(samples) < need {
		return model.Invalidf("%s has %d samples, and --score needs %d: %d to warm up, and one horizon",
			path, len(samples), need, predictor.Warmup)
	}
	return printScores(cmd.OutOrStdout(), samples, o.horizon)
}

func (o forecastOptions) readTrace(name string, in io.Reader) ([]float64, error) {
	samples, err := trace.Read(in, o.column)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return samples, nil
}

// readInput parses a file, or standard input if the path is "-". Any failure is a wrong request.
func readInput[T any](cmd *cobra.Command, path string, parse func(name string, in io.Reader) (T, error)) (T, error) {
	name, in := "standard input", cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return *new(T), model.Mark(model.ErrInvalid, err)
		}
		defer file.Close()
		name, in = path, file
	}
	parsed, err := parse(name, in)
	return parsed, model.Mark(model.ErrInvalid, err)
}

func printForecasts(to io.Writer, samples []float64, horizon int) error {
	out := bufio.NewWriter(to)
	forecaster := predictor.New(horizon)
	fmt.Fprintln(out, "t,mean,low,high")
	for i, x := range samples {
		f := forecaster.Observe(x)
		fmt.Fprintf(out, "%d,%.12g,%.12g,%.12g\n", i+1, f.Mean, f.Low, f.High)
	}
	return out.Flush()
}

func printScores(to io.Writer, samples []float64, horizon int) error {
	scores := predictor.Compare(samples, horizon)
	out := tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "method\tRMSE\tover LAST\t10-90% covers")
	for _, s := range scores {
		ratio := "-"
		if scores[0].RMSE > 0 {
			ratio = fmt.Sprintf("%.3f", s.RMSE/scores[0].RMSE)
		}
		fmt.Fprintf(out, "%s\t%.6g\t%s\t%.1f%%\n", s.Method, s.RMSE, ratio, 100*s.Coverage)
	}
	if h, ok := predictor.Hurst(samples); ok {
		fmt.Fprintf(out, "\nHurst exponent H = %.2f\n", h)
	} else {
		fmt.Fprintln(out, "\nThe trace is too flat to have a Hurst exponent.")
	}
	return out.Flush()
}

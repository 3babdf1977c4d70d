package main

import (
	"fmt"
	"math"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/trace"
	"github.com/sluice/sluice/predictor"
)

func newForecastCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "forecast TRACE.csv...",
		Short: "Score the predictor on traces: its error over LAST's, its coverage, and its speed",
		Args:  cobra.MinimumNArgs(1),
		RunE: func(cmd *cobra.Command, paths []string) error {
			horizons := []int{1, 10, 30}
			traces, err := readTraces(paths, predictor.Warmup+30)
			if err != nil {
				return err
			}
			for _, horizon := range horizons {
				fmt.Fprintf(cmd.OutOrStdout(), "horizon %2d: %s\n", horizon, scoreForecasts(traces, horizon))
			}
			return nil
		},
	}
}

func readTraces(paths []string, minSamples int) (traces [][]float64, err error) {
	for _, path := range paths {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		samples, err := trace.Read(file, "")
		file.Close()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if len(samples) < minSamples {
			return nil, fmt.Errorf("%s has %d samples: give traces of at least %d", path, len(samples), minSamples)
		}
		traces = append(traces, samples)
	}
	return traces, nil
}

func scoreForecasts(traces [][]float64, horizon int) (line string) {
	var scores []predictor.Score
	var coverage, worst, samples float64
	var took time.Duration
	logRatios := map[string]float64{}
	share := 1 / float64(len(traces))
	for _, series := range traces {
		scores = predictor.Compare(series, horizon)
		for _, s := range scores {
			logRatios[s.Method] += share * math.Log(s.RMSE/scores[0].RMSE)
		}
		own := scores[len(scores)-1]
		coverage += share * own.Coverage
		worst = max(worst, own.RMSE/scores[0].RMSE)

		began := time.Now()
		forecaster := predictor.New(horizon)
		for _, x := range series {
			forecaster.Observe(x)
		}
		took += time.Since(began)
		samples += float64(len(series))
	}
	for _, s := range scores[1:] {
		line += fmt.Sprintf("%s %.3f, ", s.Method, math.Exp(logRatios[s.Method]))
	}
	return line + fmt.Sprintf("worst trace %.2f, covers %.1f%%, %.2f µs a sample",
		worst, 100*coverage, took.Seconds()*1e6/samples)
}

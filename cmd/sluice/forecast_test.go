package main

import (
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
)

func waveTrace(samples int) string {
	var text strings.Builder
	text.WriteString("value\n")
	for i := range samples {
		fmt.Fprintf(&text, "%.4f\n", 50+10*math.Sin(float64(i)/3)+float64(i*i%7))
	}
	return text.String()
}

func TestForecastRowsDependOnlyOnTheSamplesBeforeThem(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("long.csv", waveTrace(300)+"9000\n")
	long := u.run(0, "forecast", "long.csv", "--horizon", "10").stdout.String()
	u.stdin = waveTrace(300)
	short := u.run(0, "forecast", "-", "--horizon", "10").stdout.String()
	if !strings.HasPrefix(short, "t,mean,low,high\n1,50,50,50\n2,") || !strings.HasPrefix(long, short+"301,") {
		t.Errorf("the forecasts of a trace and of its first 300 samples:\n%s\n%s", long, short)
	}
}

func TestForecastScores(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("wave.csv", waveTrace(600))
	got := u.run(0, "forecast", "wave.csv", "--score").stdout.String()
	for _, want := range []string{"\nLAST ", " 1.000 ", "\nMEAN ", "\nEWMA ", "\nAR ", "\nfractal ", "H = "} {
		if !strings.Contains(got, want) {
			t.Errorf("the scores lack %q:\n%s", want, got)
		}
	}
}

func TestForecastRefusesWrongRequests(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("short.csv", waveTrace(20))
	u.write("bad.csv", "value\n1\nn/a\n")
	u.run(2, "forecast", "short.csv", "--score").says("has 20 samples", "needs 257")
	u.run(2, "forecast", "bad.csv").says("bad.csv: line 3", `"n/a"`)
	u.write("two.csv", "in,out\n1,2\n")
	u.run(2, "forecast", "two.csv").says("name one with --column")
	u.run(2, "forecast", "absent.csv").says("absent.csv", "no such file")
}

func TestTracesPastALimitAreRefused(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.runCapped(2, "forecast", "-", "--horizon", "10001").says("from 1 to 10000")
	for _, tc := range []struct{ trace, says string }{
		{strings.Repeat("1", 64<<10+1) + "\n", "longer than 64 KiB"},
		{strings.Repeat("a title\n", 101) + "value\n1\n", "at most 100 lines of title"},
		{"1\n1.1e100\n", "up to 1e+100"},
	} {
		u.stdin = tc.trace
		u.runCapped(2, "forecast", "-").says(tc.says)
	}
	t.Run("samples", func(t *testing.T) {
		testbed.Slow(t)
		u := newUser(t)
		u.stdin = strings.Repeat(".5\n", 5_000_001)
		u.runCapped(2, "forecast", "-").says("more than 5000000 samples")
	})
}

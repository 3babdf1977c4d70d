package main

import (
	"fmt"
	"math"
	"strings"
	"testing"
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
	u.run(2, "forecast", "short.csv", "--horizon", "10001").says("from 1 to 10000")
	u.run(2, "forecast", "bad.csv").says("bad.csv: line 3", `"n/a"`)
	u.run(2, "forecast", "absent.csv").says("absent.csv", "no such file")
}

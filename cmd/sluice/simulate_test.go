package main

import (
	"encoding/json"
	"math"
	"os"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testbed"
	"github.com/sluice/sluice/scheduler/sim"
)

const smallScenario = `
budget: 1GB
slots: 4
seed: 7
hosts: [{bandwidth: 100MB/s, latency: 50ms}]
datasets: [{files: 200, size: 10MB, spread: 0.01}]
jobs: [{name: scan, rate: 5MB/s}]
`

func TestSimulateSaysHowLongAndHowMuchDisk(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.stdin = smallScenario
	var advice sim.Advice
	if err := json.Unmarshal([]byte(u.run(0, "simulate", "-", "--json").stdout.String()), &advice); err != nil {
		t.Fatal(err)
	}
	if math.Abs(advice.Seconds-100) > 2 || advice.Peak > 1e9 || advice.Enough < 40e6 || advice.Enough > 100e6 {
		t.Errorf("%+v", advice)
	}
	if got := u.run(0, "simulate", "-").stdout.String(); !strings.Contains(got, "takes 1m41s") || !strings.Contains(got, advice.Enough.String()+" is enough") {
		t.Errorf("it says:\n%s", got)
	}
}

func TestSimulateRunsTheExampleInTheDocs(t *testing.T) {
	t.Parallel()
	testbed.Slow(t)
	example, err := os.ReadFile("../../configs/scenario.yaml")
	if err != nil {
		t.Fatal(err)
	}
	u := newUser(t)
	u.stdin = string(example)
	docs, err := os.ReadFile("../../docs/tuning.md")
	if got := u.run(0, "simulate", "-").stdout.String(); err != nil || !strings.Contains(string(docs), "it takes "+strings.Fields(got)[8]) {
		t.Errorf("the docs do not show this (%v):\n%s", err, got)
	}
}

func TestSimulateNamesWhatIsWrong(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, tc := range []struct {
		from, to string
		code     int
		says     string
	}{
		{"bandwidth", "speed", 2, `line 5: hosts: unknown key "speed"`},
		{"100MB/s", "800Mbit/s", 2, "divide by 8"},
		{"files: 200", "files: 2000001", 2, "at most 2000000"},
		{"1GB", "0", 2, "more than zero"},
		{"1GB", "5MB", 1, `200 tasks of the job "scan" would fail`},
	} {
		u.write("site.yaml", strings.Replace(smallScenario, tc.from, tc.to, 1))
		u.run(tc.code, "simulate", "site.yaml").says(tc.says)
	}
}

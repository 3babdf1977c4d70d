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
	printed := u.run(0, "simulate", "-", "--json").stdout.String()
	if err := json.Unmarshal([]byte(printed), &advice); err != nil {
		t.Fatal(err)
	}
	if math.Abs(advice.Seconds-100) > 2 || advice.Peak > 1e9 || advice.Enough < 40e6 || advice.Enough > 100e6 {
		t.Errorf("%+v", advice)
	}
	got := u.run(0, "simulate", "-").stdout.String()
	if !strings.Contains(got, "takes 1m41s") || !strings.Contains(got, advice.Enough.String()+" is enough") {
		t.Errorf("it says:\n%s", got)
	}
}

func TestTheExamplesOfTuning(t *testing.T) {
	t.Parallel()
	testbed.Slow(t)
	testExamples(t, "docs/tuning.md", exampleTests{
		"Forecasts": func(t *testing.T, u *user, ex []example) {
			u.write("link.csv", waveTrace(300))
			got := u.follow(ex[0]).wait(0).stdout.String()
			if !strings.HasPrefix(got, "t,mean,low,high\n") || !strings.Contains(got, "H = ") {
				t.Errorf("it says:\n%s", got)
			}
		},
		"Simulating a site": func(t *testing.T, u *user, ex []example) {
			scenario, err := os.ReadFile("../../configs/scenario.yaml")
			if err != nil {
				t.Fatal(err)
			}
			u.write("configs/scenario.yaml", string(scenario))
			_, shown, _ := strings.Cut(ex[0].text, "\n")
			wantResult(u.follow(ex[0].line("$ sluice").with("$ ", "")).wait(0), shown)
		},
	})
}

func TestScenariosPastALimitAreRefused(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	for _, tc := range []struct{ from, to, says string }{
		{"files: 200", "files: 2000001", "at most 2000000"},
		{"slots: 4", "slots: 100001", "from 1 to 100000"},
		{"size: 10MB", "size: 1099511627777", "up to 1TiB"},
		{"name: scan", "weight: 100001", "from 1 to 100000"},
		{"hosts: [", "hosts: [" + strings.Repeat("{bandwidth: 1MB}, ", 200), "201 hosts"},
		{"rate: 5MB/s", "time: 1753h", "more than ten years"},
		{"latency: 50ms", "outages: [{for: 10us, every: 495us}]", "200000 outages"},
	} {
		u.stdin = strings.Replace(smallScenario, tc.from, tc.to, 1)
		u.runCapped(2, "simulate", "-").says(tc.says)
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
		{"bandwidth", "speed", 2, `line 5: unknown key "speed"`},
		{"100MB/s", "800Mbit/s", 2, "divide by 8"},
		{"spread: 0.01", "spread: 30", 2, `line 6: datasets: dataset "dataset1": spread is 30`},
		{"latency: 50ms", "profile: [1, -1]", 2, "from 0 to a million"},
		{"1GB", "0", 2, "more than zero"},
		{"1GB", "5MB", 1, `200 tasks of the job "scan" would fail`},
	} {
		u.write("site.yaml", strings.Replace(smallScenario, tc.from, tc.to, 1))
		u.run(tc.code, "simulate", "site.yaml").says(tc.says)
	}
}

package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"text/template"

	"github.com/sluice/sluice/scheduler/sim"
)

// scenarioYAML writes the keys that a siteFamily sets.
var scenarioYAML = template.Must(template.New("").Parse(`
budget: {{printf "%d" .Budget}}
slots: {{.Slots}}
seed: {{.Seed}}
tuner: {{.Tuner}}
hosts:
{{- range .Hosts}}
  - name: {{.Name}}
    bandwidth: {{printf "%d" .Bandwidth}}B/s
    latency: {{.Latency.Std}}
    outages: [{{range .Outages}}{at: {{.At.Std}}, for: {{.For.Std}}, every: {{.Every.Std}}}, {{end}}]
    {{with .Profile}}profile: [{{range .}}{{.}}, {{end}}]{{end}}
{{- end}}
datasets:
{{- range .Datasets}}
  - {name: {{.Name}}, host: {{.Host}}, files: {{.Files}}, size: {{printf "%d" .Size}}, spread: {{.Spread}}}
{{- end}}
jobs:
{{- range .Jobs}}
  - {name: {{.Name}}, datasets: {{.Datasets}}, rate: {{printf "%d" .Rate}}B/s, slots: {{.Slots}}}
{{- end}}
`))

// simulateWith has another sluice binary simulate a site.
func simulateWith(ctx context.Context, binary string, site sim.Scenario) (outcome sim.Outcome, err error) {
	var scenario bytes.Buffer
	if err := scenarioYAML.Execute(&scenario, site); err != nil {
		return outcome, err
	}
	cmd := exec.CommandContext(ctx, binary, "simulate", "--json", "-")
	cmd.Stdin = &scenario
	cmd.Stderr = os.Stderr
	printed, err := cmd.Output()
	if err != nil {
		return outcome, fmt.Errorf("run %q, which --other names: %w", binary, err)
	}
	err = json.Unmarshal(printed, &outcome)
	return outcome, err
}

package configs

import (
	"io"

	"github.com/sluice/sluice/internal/yamlfile"
	"github.com/sluice/sluice/scheduler/sim"
)

// ReadScenario reads a what-if for `sluice simulate`, which its errors call name.
func ReadScenario(name string, from io.Reader) (sim.Scenario, error) {
	var scenario sim.Scenario
	file, err := yamlfile.Decode(name, from, &scenario)
	if err != nil {
		return scenario, err
	}
	if err := checkPositive(file, "budget", int64(scenario.Budget)); err != nil {
		return scenario, err
	}
	key, err := scenario.Check()
	return scenario, file.Fault(key, err)
}

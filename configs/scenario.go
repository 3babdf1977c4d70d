package configs

import (
	"io"

	"github.com/sluice/sluice/scheduler/sim"
)

// ReadScenario reads a what-if for `sluice simulate`, which its errors call name.
func ReadScenario(name string, from io.Reader) (s sim.Scenario, err error) {
	err = decode(name, from, &s)
	return s, err
}

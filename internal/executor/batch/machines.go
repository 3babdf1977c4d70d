package batch

import (
	"errors"
	"fmt"
	"strings"

	"github.com/sluice/sluice/model"
)

type machine struct {
	name   string
	cpus   int
	memory model.Bytes
}

// parseMachines reads lines of a name, CPUs and mebibytes.
func parseMachines(listed string) (machines []machine) {
	for line := range strings.Lines(listed) {
		var m machine
		if _, err := fmt.Sscan(line, &m.name, &m.cpus, &m.memory); err == nil {
			m.memory <<= 20
			machines = append(machines, m)
		}
	}
	return machines
}

// findMachine returns the pool's name for one that meets the needs. Host may be empty, or lack its domain.
func findMachine(machines []machine, host string, cpus int, memory model.Bytes) (string, error) {
	var largest machine
	for _, m := range machines {
		if host != "" && m.name != host && !strings.HasPrefix(m.name, host+".") {
			continue
		}
		if m.cpus >= cpus && m.memory >= memory {
			return m.name, nil
		}
		largest.cpus = max(largest.cpus, m.cpus)
		largest.memory = max(largest.memory, m.memory)
	}
	switch {
	case len(machines) == 0:
		return "", errors.New("the pool has no machines")
	case largest.cpus == 0:
		return "", fmt.Errorf("the pool has no machine called %q; it has %d, such as %s",
			host, len(machines), machines[0].name)
	}
	return "", fmt.Errorf("no machine has %d CPUs and %s of memory; the most on offer is %d and %s",
		max(cpus, 1), memory, largest.cpus, largest.memory)
}

// Package sensors measures a site: the machine that it runs on, and the rates
// of its links and jobs. Rates are per busy second, since a link that was left
// idle is not a slow link, and a starved job is not a slow job.
package sensors

import (
	"context"
	"errors"
	"maps"
	"os"
	"time"

	"github.com/sluice/sluice/model"
)

// readTimeout is how long a reading waits for its sensors, since a dead network mount never answers.
const readTimeout = 500 * time.Millisecond

var errNoAnswer = errors.New("it gives no answer")

// Readings are the values of some metrics at one moment.
type Readings map[model.Metric]float64

// A Sensor reads one part of the machine. A sensor of rates returns nothing the first time.
type Sensor struct {
	Name string
	Read func(now time.Time) (Readings, error)
}

// Standard returns the sensors of this machine, and of the disk under dir.
func Standard(dir string) []Sensor {
	group := &cgroup{root: os.DirFS("/")}
	return []Sensor{
		{Name: "cpu", Read: cpuSensor(group)},
		{Name: "memory", Read: memorySensor(group)},
		{Name: "network", Read: networkSensor(group.root)},
		{Name: "disk space", Read: spaceSensor(dir)},
		{Name: "disk I/O", Read: diskSensor()},
	}
}

// A Machine reads sensors so that one which fails or hangs does not stop the rest.
// It is not safe for concurrent use.
type Machine struct{ probes []probe }

// A probe is a sensor and the state of its latest Read.
type probe struct {
	Sensor
	answer       chan answer // not nil while a Read is under way
	failingSince time.Time
}

type answer struct {
	readings Readings
	err      error
}

// NewMachine returns a Machine with those sensors. It does not read them yet.
func NewMachine(sensors []Sensor) *Machine {
	m := new(Machine)
	for _, s := range sensors {
		m.probes = append(m.probes, probe{Sensor: s})
	}
	return m
}

// Read returns what the sensors say now, and which of them say nothing.
func (m *Machine) Read(ctx context.Context, now time.Time) (all Readings, failing []model.SensorFailure) {
	for i := range m.probes {
		m.probes[i].start(now)
	}
	waiting, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	all = Readings{}
	for i := range m.probes {
		p := &m.probes[i]
		a := p.await(waiting)
		maps.Copy(all, a.readings)
		if a.err == nil || ctx.Err() != nil {
			p.failingSince = time.Time{}
			continue
		}
		if p.failingSince.IsZero() {
			p.failingSince = now
		}
		failing = append(failing, model.SensorFailure{Sensor: p.Name, Cause: a.err.Error(), Since: p.failingSince})
	}
	return all, failing
}

// start begins a Read, unless the last one has yet to return.
func (p *probe) start(now time.Time) {
	if p.answer != nil {
		return
	}
	result := make(chan answer, 1)
	p.answer = result
	go func() {
		readings, err := p.Read(now)
		result <- answer{readings: readings, err: err}
	}()
}

func (p *probe) await(ctx context.Context) (a answer) {
	select {
	case a = <-p.answer:
	case <-ctx.Done():
		if len(p.answer) == 0 {
			return answer{err: errNoAnswer}
		}
		a = <-p.answer
	}
	p.answer = nil
	return a
}

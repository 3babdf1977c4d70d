package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune"
)

// MaxReads bounds a scenario's size, as the files that all its tasks read.
const MaxReads = 2_000_000

const (
	maxEntries  = 200 // of hosts, of datasets and of jobs
	maxSlots    = 100_000
	largestSize = 1 << 40
)

// A Scenario is a site and its work.
type Scenario struct {
	Budget   model.Bytes `yaml:"budget" min:"1"` // zero means as much as the limits ask for
	Slots    int         `yaml:"slots"`
	Tuner    tune.Method `yaml:"tuner"`
	Seed     uint64      `yaml:"seed"`
	Hosts    []Host      `yaml:"hosts"`
	Datasets []Dataset   `yaml:"datasets"`
	Jobs     []Job       `yaml:"jobs"`
}

// A Host is a server and the link to it.
type Host struct {
	Name      string            `yaml:"name"`
	Bandwidth model.WrittenRate `yaml:"bandwidth"`
	Stream    model.WrittenRate `yaml:"stream"`  // the most that one connection carries; zero means the bandwidth
	Streams   int               `yaml:"streams"` // the most connections; zero means 64
	// Latency is the wait from a request to its first byte.
	Latency model.Duration `yaml:"latency"`
	Outages []Outage       `yaml:"outages"`
}

// An Outage is a time when a host sends nothing. It recurs if Every is set.
type Outage struct {
	At    model.Duration `yaml:"at"`
	For   model.Duration `yaml:"for"`
	Every model.Duration `yaml:"every"`
}

// A Dataset is files of about one size on one host.
type Dataset struct {
	Name  string      `yaml:"name"`
	Host  string      `yaml:"host"` // may be left out if there is only one
	Files int         `yaml:"files"`
	Size  model.Bytes `yaml:"size"`
	// Spread is how far sizes range either side of Size, as a share of it.
	Spread       float64 `yaml:"spread"`
	model.Limits `yaml:",inline"`
	Cover        *model.Duration `yaml:"cover"`
}

// A Job's tasks each take Group files from every one of its datasets.
type Job struct {
	Name     string   `yaml:"name"`
	Datasets []string `yaml:"datasets"` // may be left out if there is only one
	Group    int      `yaml:"group"`
	// A task takes Time, and then its bytes at Rate.
	Time    model.Duration    `yaml:"time"`
	Rate    model.WrittenRate `yaml:"rate"`
	Slots   int               `yaml:"slots"`
	Weight  int               `yaml:"weight"`
	Scratch model.Bytes       `yaml:"scratch"`
	Epochs  int               `yaml:"epochs"`
}

// Check names the key under which something is wrong, if anything is.
func (s Scenario) Check() (key string, err error) { return s.complete() }

// complete fills in the defaults, and leaves alone the lists that s was made with.
func (s *Scenario) complete() (key string, err error) {
	s.Hosts, s.Datasets, s.Jobs = slices.Clone(s.Hosts), slices.Clone(s.Datasets), slices.Clone(s.Jobs)
	if s.Slots < 1 || s.Slots > maxSlots {
		return "slots", fmt.Errorf("slots is %d: say how many tasks can run at once, from 1 to %d", s.Slots, maxSlots)
	}
	if err := completeEach("host", s.Hosts, func(h *Host) *string { return &h.Name }, (*Host).complete); err != nil {
		return "hosts", err
	}
	if err := completeEach("dataset", s.Datasets, func(d *Dataset) *string { return &d.Name }, s.completeDataset); err != nil {
		return "datasets", err
	}
	if err := completeEach("job", s.Jobs, func(j *Job) *string { return &j.Name }, s.completeJob); err != nil {
		return "jobs", err
	}
	reads := 0.0
	for _, j := range s.Jobs {
		reads += float64(s.filesOf(j)) * float64(len(j.Datasets)) * float64(j.Epochs)
	}
	if reads > MaxReads {
		return "jobs", fmt.Errorf("their tasks read %.0f files, and at most %d can be simulated: try a share of the files, and scale up the time", reads, MaxReads)
	}
	return "", nil
}

func completeEach[T any](kind string, all []T, nameOf func(*T) *string, complete func(*T) error) error {
	if len(all) == 0 || len(all) > maxEntries {
		return fmt.Errorf("it has %d %ss: list from 1 to %d", len(all), kind, maxEntries)
	}
	seen := map[string]bool{}
	for i := range all {
		name := nameOf(&all[i])
		if *name = cmp.Or(*name, fmt.Sprintf("%s%d", kind, i+1)); seen[*name] {
			return fmt.Errorf("two %ss are named %q: rename one", kind, *name)
		}
		seen[*name] = true
		if err := complete(&all[i]); err != nil {
			return fmt.Errorf("%s %q: %w", kind, *name, err)
		}
	}
	return nil
}

func (h *Host) complete() error {
	h.Stream, h.Streams = cmp.Or(h.Stream, h.Bandwidth), cmp.Or(h.Streams, 64)
	switch {
	case h.Bandwidth <= 0:
		return errors.New("give its bandwidth, like 80MB/s")
	case h.Streams < 0:
		return errors.New("streams must be at least 1")
	case slices.ContainsFunc(h.Outages, func(o Outage) bool { return o.For <= 0 || o.Every != 0 && o.Every <= o.For }):
		return errors.New("an outage needs a length (for), and one that recurs must leave a gap (every)")
	}
	return nil
}

func (s Scenario) completeDataset(d *Dataset) error {
	if d.Cover = cmp.Or(d.Cover, new(model.DefaultCover)); d.Host == "" && len(s.Hosts) == 1 {
		d.Host = s.Hosts[0].Name
	}
	switch {
	case s.host(d.Host) < 0:
		return fmt.Errorf("no host is named %q: name one of those under hosts", d.Host)
	case d.Files < 1 || d.Size < 1 || d.Size > largestSize:
		return errors.New("give the number of its files, and their size, up to 1TiB")
	case !(d.Spread >= 0 && d.Spread <= 1):
		return fmt.Errorf("spread is %v: give a share of the size, from 0 to 1", d.Spread)
	case d.Upper > 0 && d.Lower > d.Upper:
		return fmt.Errorf("lower (%v) is above upper (%v): swap them", d.Lower, d.Upper)
	}
	return nil
}

func (s Scenario) completeJob(j *Job) error {
	if j.Group, j.Epochs = cmp.Or(j.Group, 1), cmp.Or(j.Epochs, 1); len(j.Datasets) == 0 && len(s.Datasets) == 1 {
		j.Datasets = []string{s.Datasets[0].Name}
	}
	for i, name := range j.Datasets {
		if s.dataset(name) < 0 || slices.Index(j.Datasets, name) != i {
			return fmt.Errorf("no dataset is named %q, or it is given twice: name those under datasets, once each", name)
		}
	}
	switch {
	case len(j.Datasets) == 0:
		return errors.New("say which datasets it reads")
	case j.Rate <= 0 && j.Time <= 0:
		return errors.New("give the rate of one task, like 8MB/s, or its time, like 30s")
	case min(j.Group, j.Epochs, j.Slots, j.Weight) < 0 || max(j.Group, j.Slots, j.Weight) > maxSlots:
		return fmt.Errorf("group, epochs, slots and weight must be from 1 to %d", maxSlots)
	}
	return nil
}

func (s Scenario) host(name string) int {
	return slices.IndexFunc(s.Hosts, func(h Host) bool { return h.Name == name })
}

func (s Scenario) dataset(name string) int {
	return slices.IndexFunc(s.Datasets, func(d Dataset) bool { return d.Name == name })
}

// filesOf is how many files a job reads from each of its datasets: as many as the shortest has.
func (s Scenario) filesOf(j Job) int {
	files := s.Datasets[s.dataset(j.Datasets[0])].Files
	for _, name := range j.Datasets {
		files = min(files, s.Datasets[s.dataset(name)].Files)
	}
	return files
}

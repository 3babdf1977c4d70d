package sim

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
)

// MaxReads bounds a scenario's size, as the files that all its tasks read.
const MaxReads = 2_000_000

const (
	maxEntries     = 200 // of hosts, of datasets and of jobs
	maxSlots       = 100_000
	maxFileSize    = 1 << 40
	maxMultiplier  = 1e6 // in a profile
	defaultStreams = 64
)

// Check names the key under which something is wrong, if anything is.
func (s Scenario) Check() (key string, err error) { return s.complete() }

// complete checks the scenario and fills in its defaults. It changes copies of the lists, not the caller's.
func (s *Scenario) complete() (key string, err error) {
	s.Hosts = slices.Clone(s.Hosts)
	s.Datasets = slices.Clone(s.Datasets)
	s.Jobs = slices.Clone(s.Jobs)
	if s.Slots < 1 || s.Slots > maxSlots {
		return "slots", fmt.Errorf("slots is %d: say how many tasks can run at once, from 1 to %d", s.Slots, maxSlots)
	}
	if err := completeEach("host", s.Hosts, (*Host).name, (*Host).complete); err != nil {
		return "hosts", err
	}
	if err := completeEach("dataset", s.Datasets, (*Dataset).name, s.completeDataset); err != nil {
		return "datasets", err
	}
	if err := completeEach("job", s.Jobs, (*Job).name, s.completeJob); err != nil {
		return "jobs", err
	}
	if key, err := s.checkNodes(); err != nil {
		return key, err
	}
	reads := 0.0
	for _, j := range s.Jobs {
		reads += float64(s.oneNode().filesOf(j)) * float64(len(j.Datasets)) * float64(j.Epochs)
	}
	if reads > MaxReads {
		return "jobs", fmt.Errorf("their tasks read %.0f files, and at most %d can be simulated: "+
			"try a share of the files, and scale up the time", reads, MaxReads)
	}
	return "", nil
}

func (h *Host) name() *string    { return &h.Name }
func (d *Dataset) name() *string { return &d.Name }
func (j *Job) name() *string     { return &j.Name }

// completeEach gives every entry of a list a name of its own, and then completes it.
func completeEach[T any](kind string, all []T, nameOf func(*T) *string, complete func(*T) error) error {
	if len(all) == 0 || len(all) > maxEntries {
		return fmt.Errorf("it has %d %ss: list from 1 to %d", len(all), kind, maxEntries)
	}
	seen := map[string]bool{}
	for i := range all {
		name := nameOf(&all[i])
		*name = cmp.Or(*name, fmt.Sprintf("%s%d", kind, i+1))
		if seen[*name] {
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
	h.Stream = cmp.Or(h.Stream, h.Bandwidth)
	h.Streams = cmp.Or(h.Streams, defaultStreams)
	badOutage := func(o Outage) bool { return o.For <= 0 || o.Every != 0 && o.Every <= o.For }
	badMultiplier := func(x float64) bool { return !(x >= 0 && x <= maxMultiplier) }
	switch {
	case h.Bandwidth <= 0:
		return errors.New("give its bandwidth, like 80MB/s")
	case h.Streams < 0:
		return errors.New("streams must be at least 1")
	case slices.ContainsFunc(h.Outages, badOutage):
		return errors.New("an outage needs a length (for), and one that recurs must leave a gap (every)")
	case slices.ContainsFunc(h.Profile, badMultiplier), len(h.Profile) > 0 && slices.Max(h.Profile) == 0:
		return errors.New("a profile multiplies the bandwidth: give numbers from 0 to a million, not all zero")
	}
	return nil
}

func (s Scenario) completeDataset(d *Dataset) error {
	if d.Host == "" && len(s.Hosts) == 1 {
		d.Host = s.Hosts[0].Name
	}
	switch {
	case s.hostIndex(d.Host) < 0:
		return fmt.Errorf("no host is named %q: name one of those under hosts", d.Host)
	case d.Files < 1 || d.Size < 1 || d.Size > maxFileSize:
		return errors.New("give the number of its files, and their size, up to 1TiB")
	case !(d.Spread >= 0 && d.Spread <= 1):
		return fmt.Errorf("spread is %v: give a share of the size, from 0 to 1", d.Spread)
	case !(d.Online >= 0 && d.Online <= 1):
		return fmt.Errorf("online is %v: give a share of the files, from 0 to 1", d.Online)
	case d.Upper > 0 && d.Lower > d.Upper:
		return fmt.Errorf("lower (%v) is above upper (%v): swap them", d.Lower, d.Upper)
	}
	return nil
}

func (s Scenario) completeJob(j *Job) error {
	j.Group = cmp.Or(j.Group, 1)
	j.Epochs = cmp.Or(j.Epochs, 1)
	if len(j.Datasets) == 0 && len(s.Datasets) == 1 {
		j.Datasets = []string{s.Datasets[0].Name}
	}
	for i, name := range j.Datasets {
		if s.datasetIndex(name) < 0 || slices.Index(j.Datasets, name) != i {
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

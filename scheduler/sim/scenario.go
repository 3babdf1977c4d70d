package sim

import (
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/tune"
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

	// Nodes, unless it is zero, is how many machines share the work. Each fetches for itself, and has the Budget and the Slots.
	Nodes int `yaml:"nodes"`
	// NodeBandwidth is the link of each node. Zero means that only the hosts' links limit them.
	NodeBandwidth model.WrittenRate `yaml:"node_bandwidth"`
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
	// Profile multiplies the bandwidth, by one number for each second. It repeats.
	Profile []float64 `yaml:"profile"`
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
	// Recall, if it is set, puts the files on tape. It is the mean time that one takes to come online.
	Recall model.Duration `yaml:"recall"`
	// Online is the share of those files that are on the server's disk all the same.
	Online float64 `yaml:"online"`
}

// A Job is a series of tasks, each of which takes Group files from every one of its datasets.
type Job struct {
	Name     string   `yaml:"name"`
	Datasets []string `yaml:"datasets"` // may be left out if there is only one
	Group    int      `yaml:"group"`
	// A task lasts for Time, plus as long as its bytes take at Rate.
	Time    model.Duration    `yaml:"time"`
	Rate    model.WrittenRate `yaml:"rate"`
	Slots   int               `yaml:"slots"`
	Weight  int               `yaml:"weight"`
	Scratch model.Bytes       `yaml:"scratch"`
	Epochs  int               `yaml:"epochs"`
}

func (s Scenario) hostIndex(name string) int {
	return slices.IndexFunc(s.Hosts, func(h Host) bool { return h.Name == name })
}

func (s Scenario) datasetIndex(name string) int {
	return slices.IndexFunc(s.Datasets, func(d Dataset) bool { return d.Name == name })
}

// filesOf is how many files a job reads from each of its datasets: as many as the shortest has.
func (s Scenario) filesOf(j Job) int {
	files := s.Datasets[s.datasetIndex(j.Datasets[0])].Files
	for _, name := range j.Datasets {
		files = min(files, s.Datasets[s.datasetIndex(name)].Files)
	}
	return files
}

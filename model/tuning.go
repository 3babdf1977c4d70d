package model

import "time"

// A Scope is the kind of thing that a series measures.
type Scope string

// A series of the site has no subject. The subject of a host is its origin, and that of a dataset or job is its name.
const (
	OfSite    Scope = "site"
	OfHost    Scope = "host"
	OfDataset Scope = "dataset"
	OfJob     Scope = "job"
)

// A Metric is a quantity that is sampled once a second.
type Metric string

// The metrics of the site, of a host, of a dataset and of a job, in that order.
const (
	MetricCPU        Metric = "cpu"
	MetricMemory     Metric = "memory"
	MetricNetworkIn  Metric = "network_in"
	MetricNetworkOut Metric = "network_out"
	MetricDiskFree   Metric = "disk_free"
	MetricDiskRoom   Metric = "disk_room"
	MetricDiskRead   Metric = "disk_read"
	MetricDiskWrite  Metric = "disk_write"
	MetricUsed       Metric = "used"
	MetricBusySlots  Metric = "busy_slots"
	MetricThroughput Metric = "throughput"

	MetricBandwidth Metric = "bandwidth"

	MetricStock   Metric = "stock"
	MetricLower   Metric = "lower"
	MetricUpper   Metric = "upper"
	MetricStreams Metric = "streams"
	MetricDemand  Metric = "demand"

	MetricConsumption Metric = "consumption"
	MetricQueued      Metric = "queued"
)

// A Unit is what the values of a metric count.
type Unit string

// Percentages run from 0 to 100.
const (
	UnitBytes   Unit = "bytes"
	UnitRate    Unit = "bytes/s"
	UnitPercent Unit = "percent"
	UnitCount   Unit = "count"
)

var metrics = map[Metric]struct {
	title string
	unit  Unit
}{
	MetricCPU:         {"CPU in use", UnitPercent},
	MetricMemory:      {"Memory in use", UnitPercent},
	MetricNetworkIn:   {"Network in", UnitRate},
	MetricNetworkOut:  {"Network out", UnitRate},
	MetricDiskFree:    {"Free disk", UnitBytes},
	MetricDiskRoom:    {"Disk that Sluice could hold", UnitBytes},
	MetricDiskRead:    {"Disk reads", UnitRate},
	MetricDiskWrite:   {"Disk writes", UnitRate},
	MetricUsed:        {"Budget in use", UnitBytes},
	MetricBusySlots:   {"Busy slots", UnitCount},
	MetricThroughput:  {"Throughput", UnitRate},
	MetricBandwidth:   {"Bandwidth while busy", UnitRate},
	MetricStock:       {"Stock", UnitBytes},
	MetricLower:       {"Lower limit", UnitBytes},
	MetricUpper:       {"Upper limit", UnitBytes},
	MetricStreams:     {"Streams", UnitCount},
	MetricDemand:      {"Demand", UnitRate},
	MetricConsumption: {"Consumption of a busy slot", UnitRate},
	MetricQueued:      {"Slot time in a batch queue", UnitPercent},
}

// A SeriesID names one metric of one thing.
type SeriesID struct {
	Scope   Scope  `json:"scope"`
	Subject string `json:"subject,omitempty"`
	Owner   string `json:"owner,omitempty"` // as in the subject's status
	Metric  Metric `json:"metric"`
}

// Describe adds the title and the unit, which are empty if there is no such metric.
func (id SeriesID) Describe() Series {
	about := metrics[id.Metric]
	return Series{SeriesID: id, Title: about.title, Unit: about.unit}
}

// A Series is a SeriesID and how to show it.
type Series struct {
	SeriesID
	Title string `json:"title"`
	Unit  Unit   `json:"unit"`
}

// A Sample is one measurement.
type Sample struct {
	SeriesID
	Time  time.Time
	Value float64
}

// LongestHistory is how long samples are kept, at their coarsest.
const LongestHistory = Duration(366 * 24 * time.Hour)

// A HistoryQuery asks for the latest part of a series.
type HistoryQuery struct {
	SeriesID
	Span     Duration // zero means five minutes; at most a year
	Points   int      // the most to return; zero means 300
	Forecast bool     // whether to work out the forecasts and the Hurst exponent
}

// A Point is the mean and the range of a series over the step that begins at Time.
type Point struct {
	Time time.Time `json:"time"`
	Mean float64   `json:"mean"`
	Low  float64   `json:"low"`
	High float64   `json:"high"`
}

// A History is part of a series. Steps in which nothing was measured have no point.
type History struct {
	Series
	Step   Duration `json:"step"`
	Points []Point  `json:"points"`
	// Past holds what was forecast for each point from those before it, and
	// Future the steps to come. Their ranges are 10-90% intervals.
	Past   []Point `json:"past,omitempty"`
	Future []Point `json:"future,omitempty"`
	// Hurst is zero while the series is too short or too flat to have one.
	Hurst float64 `json:"hurst,omitempty"`
}

// A Dip is a time when a host delivered less than its jobs consume. In an
// outage it delivers nothing, so Shortfall equals Length. Times are in seconds,
// on the clock of the DipHistory.
type Dip struct {
	Start  float64 `json:"start"`
	Length float64 `json:"length"`
	// Shortfall is how far the host fell behind: the cover that would have kept the jobs busy.
	Shortfall float64 `json:"shortfall"`
}

// A DipHistory is what is remembered of a host's dips. Its clock runs only
// while the host is in use, so it carries on from one run to the next.
type DipHistory struct {
	Watched float64 // the seconds on that clock
	Dips    []Dip   // oldest first
}

// HostDips is the history of one host, as one account has seen it.
type HostDips struct {
	Origin, Owner string
	DipHistory
}

// A LimitChange is a change of a dataset's limits, by the tuner or by a pin.
type LimitChange struct {
	Time    time.Time `json:"time"`
	Dataset DatasetID `json:"dataset"`
	Limits
	Reason string `json:"reason"`
}

// A Search is one run of the genetic algorithm. Its costs are the shares of
// slot time that are expected to be idle, so lower is better.
type Search struct {
	Time     time.Time `json:"time"`
	Took     Duration  `json:"took"`
	Datasets int       `json:"datasets"`
	// ClosedForm is the closed form's cost on the trials that Generations were scored on.
	ClosedForm  float64      `json:"closed_form"`
	Generations []Generation `json:"generations"`
	// Gain is the share of the cost of the limits in force that the winner saved, on trials that it had not seen.
	Gain float64 `json:"gain"`
	// Adopted says that the winner replaced those limits.
	Adopted bool `json:"adopted"`
}

// A Generation is the costs of one round of a search.
type Generation struct {
	Best float64 `json:"best"`
	Mean float64 `json:"mean"`
}

// A SensorFailure is a sensor that gives no readings just now.
type SensorFailure struct {
	Sensor string    `json:"sensor"`
	Cause  string    `json:"cause"`
	Since  time.Time `json:"since"`
}

// TunerStatus is a snapshot of the tuner.
type TunerStatus struct {
	Method string  `json:"method"`
	Search *Search `json:"search,omitempty"` // the last one
	// Note says why no search is running, when none is needed.
	Note    string          `json:"note,omitempty"`
	Failing []SensorFailure `json:"failing,omitempty"`
}

// TimeLeft is how much longer a job will take, with a 10-90% interval.
type TimeLeft struct {
	Expected Duration `json:"expected"`
	Low      Duration `json:"low"`
	High     Duration `json:"high"`
}

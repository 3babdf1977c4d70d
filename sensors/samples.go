package sensors

import (
	"time"

	"github.com/sluice/sluice/model"
)

// minBusy is the busy time, in seconds, below which a host's rate would be mostly rounding error.
const minBusy = 0.01

// OfSite names a series of the site.
func OfSite(m model.Metric) model.SeriesID { return model.SeriesID{Scope: model.OfSite, Metric: m} }

// OfHost names a series of a host.
func OfHost(origin, owner string, m model.Metric) model.SeriesID {
	return model.SeriesID{Scope: model.OfHost, Subject: origin, Owner: owner, Metric: m}
}

// OfDataset names a series of a dataset.
func OfDataset(d model.DatasetStatus, m model.Metric) model.SeriesID {
	return model.SeriesID{Scope: model.OfDataset, Subject: d.Name, Owner: d.Owner, Metric: m}
}

// OfJob names a series of a job.
func OfJob(j model.JobStatus, m model.Metric) model.SeriesID {
	return model.SeriesID{Scope: model.OfJob, Subject: j.Name, Owner: j.Owner, Metric: m}
}

// Samples returns what a site and its hosts did between two snapshots, along
// with the machine's readings. A host, dataset or job that did nothing has no sample.
func Samples(before, now model.SiteStatus, hosts map[Host]Activity, machine Readings) []model.Sample {
	s := sampler{time: now.Time}
	for metric, value := range machine {
		s.add(OfSite(metric), value)
	}
	s.add(OfSite(model.MetricUsed), float64(now.Used))
	s.add(OfSite(model.MetricBusySlots), float64(now.BusySlots))
	if free, ok := machine[model.MetricDiskFree]; ok {
		s.add(OfSite(model.MetricDiskRoom), free+float64(staged(now.Datasets)))
	}
	s.addHosts(hosts, now.Time.Sub(before.Time))
	s.addDatasets(now.Datasets)
	s.addJobs(before, now.Jobs)
	return s.samples
}

func staged(datasets []model.DatasetStatus) (total model.Bytes) {
	for _, d := range datasets {
		total += d.Waiting + d.InUse
	}
	return total
}

// A sampler collects the samples of one moment.
type sampler struct {
	time    time.Time
	samples []model.Sample
}

func (s *sampler) add(id model.SeriesID, value float64) {
	s.samples = append(s.samples, model.Sample{SeriesID: id, Time: s.time, Value: value})
}

func (s *sampler) addHosts(hosts map[Host]Activity, elapsed time.Duration) {
	var received model.Bytes
	for host, a := range hosts {
		received += a.Received
		if a.BusySeconds >= minBusy {
			s.add(OfHost(host.Origin, host.Owner, model.MetricBandwidth), float64(a.Received)/a.BusySeconds)
		}
	}
	s.add(OfSite(model.MetricThroughput), float64(received)/elapsed.Seconds())
}

func (s *sampler) addDatasets(datasets []model.DatasetStatus) {
	for _, d := range datasets {
		if d.Slots == 0 && d.Stock == 0 {
			continue
		}
		s.add(OfDataset(d, model.MetricStock), float64(d.Stock))
		s.add(OfDataset(d, model.MetricStreams), float64(d.Streams))
		if d.Upper > 0 {
			s.add(OfDataset(d, model.MetricLower), float64(d.Lower))
			s.add(OfDataset(d, model.MetricUpper), float64(d.Upper))
		}
		if d.Demand > 0 {
			s.add(OfDataset(d, model.MetricDemand), float64(d.Demand))
		}
	}
}

func (s *sampler) addJobs(before model.SiteStatus, now []model.JobStatus) {
	earlier := make(map[model.JobID]model.JobStatus, len(before.Jobs))
	for _, j := range before.Jobs {
		earlier[j.ID] = j
	}
	for _, j := range now {
		was, known := earlier[j.ID]
		if !known && !j.Started.IsZero() && j.Started.Before(before.Time) {
			continue // It has just been restored, with the totals of an earlier process.
		}
		busy := j.BusySeconds - was.BusySeconds
		if busy <= 0 {
			continue
		}
		s.add(OfJob(j, model.MetricConsumption), float64(j.Consumed-was.Consumed)/busy)
		if j.QueuedSeconds > 0 {
			s.add(OfJob(j, model.MetricQueued), min(100, 100*(j.QueuedSeconds-was.QueuedSeconds)/busy))
		}
	}
}

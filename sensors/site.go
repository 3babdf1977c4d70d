package sensors

import (
	"github.com/sluice/sluice/model"
)

// leastBusy is the busy time, in seconds, below which a host's rate would be mostly rounding.
const leastBusy = 0.01

// OfSite, OfHost, OfDataset and OfJob name a series.
func OfSite(m model.Metric) model.SeriesID { return model.SeriesID{Scope: model.OfSite, Metric: m} }

func OfHost(origin, owner string, m model.Metric) model.SeriesID {
	return model.SeriesID{Scope: model.OfHost, Subject: origin, Owner: owner, Metric: m}
}

func OfDataset(d model.DatasetStatus, m model.Metric) model.SeriesID {
	return model.SeriesID{Scope: model.OfDataset, Subject: d.Name, Owner: d.Owner, Metric: m}
}

func OfJob(j model.JobStatus, m model.Metric) model.SeriesID {
	return model.SeriesID{Scope: model.OfJob, Subject: j.Name, Owner: j.Owner, Metric: m}
}

// Samples returns what a site did between two snapshots, along with the
// machine's readings. A host, dataset or job that did nothing has no sample.
func Samples(before, now model.SiteStatus, machine Readings) (samples []model.Sample) {
	add := func(id model.SeriesID, value float64) {
		samples = append(samples, model.Sample{SeriesID: id, Time: now.Time, Value: value})
	}
	for metric, value := range machine {
		add(OfSite(metric), value)
	}
	add(OfSite(model.MetricUsed), float64(now.Used))
	add(OfSite(model.MetricBusySlots), float64(now.BusySlots))
	add(OfSite(model.MetricThroughput), float64(sampleHosts(before.Hosts, now.Hosts, add))/now.Time.Sub(before.Time).Seconds())
	staged := sampleDatasets(now.Datasets, add)
	if free, ok := machine[model.MetricDiskFree]; ok {
		add(OfSite(model.MetricDiskRoom), free+float64(staged))
	}
	sampleJobs(before.Jobs, now.Jobs, add)
	return samples
}

func sampleHosts(before, now []model.HostStatus, add func(model.SeriesID, float64)) (received model.Bytes) {
	earlier := make(map[model.SeriesID]model.HostStatus, len(before))
	for _, h := range before {
		earlier[OfHost(h.Origin, h.Owner, model.MetricBandwidth)] = h
	}
	for _, h := range now {
		id := OfHost(h.Origin, h.Owner, model.MetricBandwidth)
		bytes, busy := max(0, h.Received-earlier[id].Received), h.BusySeconds-earlier[id].BusySeconds
		received += bytes
		if busy >= leastBusy {
			add(id, float64(bytes)/busy)
		}
	}
	return received
}

func sampleDatasets(datasets []model.DatasetStatus, add func(model.SeriesID, float64)) (staged model.Bytes) {
	for _, d := range datasets {
		staged += d.Waiting + d.InUse
		if d.Slots == 0 && d.Stock == 0 {
			continue
		}
		add(OfDataset(d, model.MetricStock), float64(d.Stock))
		add(OfDataset(d, model.MetricStreams), float64(d.Streams))
		if d.Upper > 0 {
			add(OfDataset(d, model.MetricLower), float64(d.Lower))
			add(OfDataset(d, model.MetricUpper), float64(d.Upper))
		}
		if d.Demand > 0 {
			add(OfDataset(d, model.MetricDemand), float64(d.Demand))
		}
	}
	return staged
}

func sampleJobs(before, now []model.JobStatus, add func(model.SeriesID, float64)) {
	earlier := make(map[model.JobID]model.JobStatus, len(before))
	for _, j := range before {
		earlier[j.ID] = j
	}
	for _, j := range now {
		was := earlier[j.ID]
		if busy := j.BusySeconds - was.BusySeconds; busy > 0 {
			add(OfJob(j, model.MetricConsumption), float64(j.Consumed-was.Consumed)/busy)
			if j.QueuedSeconds > 0 {
				add(OfJob(j, model.MetricQueued), min(100, 100*(j.QueuedSeconds-was.QueuedSeconds)/busy))
			}
		}
	}
}

package main

import "github.com/sluice/sluice/model"

// A fetchCounter says how much has been fetched since a run started, by the site or by its nodes.
type fetchCounter struct {
	// earlier is what had been fetched for the datasets by then, in earlier runs too.
	earlier model.Bytes
}

func newFetchCounter(site model.SiteStatus) fetchCounter {
	return fetchCounter{earlier: fetchedForDatasets(site)}
}

// fetched takes the larger of two counts. That of the hosts leaves out what nodes
// have fetched, and that of the datasets what the site had before the counter was made.
func (c fetchCounter) fetched(site model.SiteStatus) model.Bytes {
	var fromHosts model.Bytes
	for _, host := range site.Hosts {
		fromHosts += host.Received
	}
	return max(fromHosts, fetchedForDatasets(site)-c.earlier)
}

func fetchedForDatasets(site model.SiteStatus) (total model.Bytes) {
	for _, dataset := range site.Datasets {
		total += dataset.Fetched
	}
	return total
}

package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/sluice/sluice"
	"github.com/sluice/sluice/model"
)

// rateWindow is how many snapshots a rate is taken over.
const rateWindow = 12

// A progressLine is what is shown of a run at one moment.
type progressLine struct {
	// fraction is how much of the work is done, from 0 to 1.
	fraction float64
	counts   string
	flow     string
	// trouble says what the run is waiting for, if that is anything unusual.
	trouble string
}

// A progressMeter turns a series of snapshots into progress lines.
type progressMeter struct {
	counter fetchCounter
	recent  []receivedAt
}

type receivedAt struct {
	time     time.Time
	received model.Bytes
}

func (m *progressMeter) line(p sluice.Progress) progressLine {
	received := m.counter.fetched(p.Site)
	var streams int
	troubled := p.Site.DiskFull || len(p.Job.Outages) > 0
	for _, host := range p.Site.Hosts {
		streams += host.Busy
	}
	rate := m.rate(receivedAt{p.Site.Time, received})

	line := progressLine{fraction: fractionDone(p), counts: describeCounts(p, received)}
	switch {
	case troubled:
		line.trouble = p.Site.Bottleneck()
	case p.Job.State == model.JobPaused:
		line.trouble = strings.TrimSuffix("paused: "+p.Job.Reason, ": ")
	case p.Job.QueuedSeconds > 0:
		line.trouble = p.Job.Reason
	}
	// Nobody can say when trouble will end, so no time is given while it lasts.
	if !troubled && p.Job.State != model.JobPaused {
		line.counts += describeTimeLeft(p, rate)
	}
	line.flow = rate.String()
	// A rate covers some seconds, and small files may have no stream at this instant.
	if streams > 0 {
		line.flow += " on " + plural(int64(streams), "stream")
	}
	line.flow += fmt.Sprintf(", %s, %d running", describeStock(p.Site), p.Job.Running)
	return line
}

// describeStock gives the stock of the nodes if any are at work, and otherwise that of the site.
func describeStock(site model.SiteStatus) string {
	var stock, budget model.Bytes
	var nodes int64
	for _, node := range site.Nodes {
		if !node.Left {
			stock += node.Stock
			budget += node.Budget
			nodes++
		}
	}
	if nodes == 0 {
		return fmt.Sprintf("stock %v of %v", site.Used, site.Budget)
	}
	return fmt.Sprintf("stock %v of %v on %s", stock, budget, plural(nodes, "node"))
}

func (m *progressMeter) rate(now receivedAt) model.Rate {
	m.recent = append(m.recent, now)
	m.recent = m.recent[max(0, len(m.recent)-rateWindow):]
	oldest := m.recent[0]
	elapsed := max(progressTick, now.time.Sub(oldest.time))
	return model.Rate(float64(now.received-oldest.received) / elapsed.Seconds())
}

// fractionDone goes by bytes when all the tasks run at once, so that the bar moves while one large file arrives.
func fractionDone(p sluice.Progress) float64 {
	tasks := p.Job.Tasks
	if tasks.Total == 0 {
		return 0
	}
	ended := float64(tasks.Done+tasks.Failed) / float64(tasks.Total)
	if p.TotalBytes <= 0 || tasks.Total > int64(max(1, p.Job.Slots)) {
		return ended
	}
	return max(ended, float64(p.ArrivedBytes)/float64(p.TotalBytes))
}

func describeCounts(p sluice.Progress, received model.Bytes) string {
	tasks := p.Job.Tasks
	counts := humanize.Comma(tasks.Done) + "/" + humanize.Comma(tasks.Total)
	if p.Job.Planning {
		counts += "+"
	}
	counts += " done"
	if tasks.Failed > 0 {
		counts += ", " + humanize.Comma(tasks.Failed) + " failed"
	}
	if p.TotalBytes > 0 {
		return fmt.Sprintf("%s, %v of %v", counts, p.ArrivedBytes, p.TotalBytes)
	}
	return fmt.Sprintf("%s, %v fetched", counts, received)
}

// describeTimeLeft falls back on the time to fetch, which is all that is known until a task has ended.
func describeTimeLeft(p sluice.Progress, rate model.Rate) string {
	missing := p.TotalBytes - p.ArrivedBytes
	switch {
	case p.Job.Planning:
		return ""
	case p.TimeLeft != nil:
		return fmt.Sprintf(", %v left", p.TimeLeft.Expected)
	case missing > 0 && rate > 0:
		left := time.Duration(float64(missing) / float64(rate) * float64(time.Second))
		return fmt.Sprintf(", %v left to fetch", max(time.Second, left.Round(time.Second)))
	default:
		return ""
	}
}

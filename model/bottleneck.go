package model

import (
	"fmt"
	"slices"
	"strings"
)

// Bottleneck says in one sentence what limits the site just now.
func (s SiteStatus) Bottleneck() string {
	running := slices.DeleteFunc(slices.Clone(s.Jobs), func(j JobStatus) bool { return j.State != JobRunning })
	hungry := slices.IndexFunc(running, func(j JobStatus) bool { return j.Running < j.Slots && j.Ready == 0 && j.Fetching > 0 })
	cutOff := slices.IndexFunc(running, func(j JobStatus) bool { return len(j.Outages) > 0 && !j.hasStock() })
	onStock := slices.IndexFunc(running, func(j JobStatus) bool { return len(j.Outages) > 0 })
	switch {
	case s.Draining:
		return "Shutting down once the running tasks have finished."
	case len(running) == 0 && slices.ContainsFunc(s.Jobs, func(j JobStatus) bool { return j.State == JobPaused }):
		return "Idle: every job that has work left is paused."
	case len(running) == 0:
		return "Idle: no job is running."
	case s.DiskFull:
		return "Waiting for free space: the disk or its quota is full."
	case cutOff >= 0:
		return s.describeOutage("Waiting on %s", running[cutOff].Outages[0])
	case onStock >= 0:
		return s.describeOutage("The jobs are running on stock while %s is in trouble", running[onStock].Outages[0])
	case s.BusySlots == 0 && s.nodeSlots() > 0:
		return s.nodeBottleneck()
	case s.BusySlots >= s.Slots:
		return "The jobs set the pace: every slot is busy."
	case hungry >= 0:
		return s.waitingOn(running[hungry])
	}
	if i := slices.IndexFunc(running, func(j JobStatus) bool { return j.Reason != "" }); i >= 0 {
		return fmt.Sprintf("Job %s: %s.", running[i].Name, running[i].Reason)
	}
	return "The jobs set the pace: each runs as many tasks as it may."
}

// waitingOn names the busiest host that a job's files come from.
func (s SiteStatus) waitingOn(j JobStatus) string {
	var busiest *HostStatus
	for _, d := range s.Datasets {
		for i, h := range s.Hosts {
			if slices.Contains(j.Datasets, d.Name) && slices.Contains(d.Hosts, h.Origin) && (busiest == nil || h.Busy > busiest.Busy) {
				busiest = &s.Hosts[i]
			}
		}
	}
	switch {
	case busiest == nil:
		return fmt.Sprintf("Job %s is waiting for its first files.", j.Name)
	case busiest.Allowed == 1:
		return fmt.Sprintf("Waiting on %s, which allows 1 login.", hostName(busiest.Origin))
	case busiest.Allowed > 0:
		return fmt.Sprintf("Waiting on %s, which allows %d logins.", hostName(busiest.Origin), busiest.Allowed)
	case s.Used > s.Budget/10*9 && busiest.Busy < busiest.Streams:
		return fmt.Sprintf("Waiting on %s: the budget is too small to keep enough files on the way.", hostName(busiest.Origin))
	}
	return fmt.Sprintf("Waiting on %s: the network sets the pace.", hostName(busiest.Origin))
}

// describeOutage puts the server's name in format, and adds the cause if it is known.
func (s SiteStatus) describeOutage(format string, outage Outage) string {
	text := fmt.Sprintf(format, hostName(outage.Origin))
	if cause := s.causeOf(outage); cause != "" {
		text += ": " + cause
	}
	return text + "."
}

func hostName(origin string) string {
	if _, name, _ := strings.Cut(origin, "://"); name != "" {
		return name
	}
	return "the local disk"
}

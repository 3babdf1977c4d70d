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
	troubled := slices.IndexFunc(s.Hosts, func(h HostStatus) bool { return h.Trouble != "" })
	switch {
	case s.Draining:
		return "Shutting down once the running tasks have finished."
	case len(running) == 0 && slices.ContainsFunc(s.Jobs, func(j JobStatus) bool { return j.State == JobPaused }):
		return "Idle: every job that has work left is paused."
	case len(running) == 0:
		return "Idle: no job is running."
	case s.DiskFull:
		return "Waiting for free space: the disk or its quota is full."
	case troubled >= 0 && s.BusySlots >= s.Slots:
		return fmt.Sprintf("The jobs are running on stock while %s is in trouble: %s.", hostName(s.Hosts[troubled]), s.Hosts[troubled].Trouble)
	case troubled >= 0:
		return fmt.Sprintf("Waiting on %s: %s.", hostName(s.Hosts[troubled]), s.Hosts[troubled].Trouble)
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
		return fmt.Sprintf("Waiting on %s, which allows 1 login.", hostName(*busiest))
	case busiest.Allowed > 0:
		return fmt.Sprintf("Waiting on %s, which allows %d logins.", hostName(*busiest), busiest.Allowed)
	case s.Used > s.Budget/10*9 && busiest.Busy < busiest.Streams:
		return fmt.Sprintf("Waiting on %s: the budget is too small to keep enough files on the way.", hostName(*busiest))
	}
	return fmt.Sprintf("Waiting on %s: the network sets the pace.", hostName(*busiest))
}

func hostName(h HostStatus) string {
	if _, name, _ := strings.Cut(h.Origin, "://"); name != "" {
		return name
	}
	return "the local disk"
}

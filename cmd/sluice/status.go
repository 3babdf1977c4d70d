package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

func newStatusCommand() *cobra.Command {
	c := newClientCommand("status [JOB]", "Show a site or one job, and what each job is waiting for", cobra.MaximumNArgs(1))
	return c.runsAnywhere(func(site siteClient, args []string) error {
		ctx := c.Context()
		if len(args) == 1 {
			job, err := site.Job(ctx, args[0])
			return show(c, job, err, printJob)
		}
		status, err := site.Site(ctx)
		local, isLocal := site.(*directory)
		if !isLocal {
			return show(c, status, err, func(w io.Writer, s api.Site) { printSite(w, s, printJobs) })
		}
		// The names of runs are mostly hashes, so people know them by their commands.
		commands := map[string]string{}
		for _, job := range status.Jobs {
			spec, failure := local.Directory.Job(ctx, job.Name)
			err = cmp.Or(err, failure)
			commands[job.Name] = describeWork(spec)
		}
		table := func(w io.Writer, jobs []model.JobStatus) { printRuns(w, jobs, commands) }
		return show(c, status, err, func(w io.Writer, s api.Site) { printSite(w, s, table) })
	})
}

func printSite(w io.Writer, site api.Site, jobTable func(io.Writer, []model.JobStatus)) {
	fmt.Fprintln(w, oneLine(keysAsFlags(site.Bottleneck)))
	if site.Budget > 0 {
		fmt.Fprintf(w, "Disk: %v of %v. Slots: %d of %d busy.\n", site.Used, site.Budget, site.BusySlots, site.Slots)
	}
	printSection(w, site.Health.Alarms, printAlarms)
	printSection(w, site.Jobs, jobTable)
	onTape := slices.DeleteFunc(slices.Clone(site.Jobs), func(j model.JobStatus) bool { return j.Recall.Window == 0 })
	printSection(w, onTape, printRecalls)
	printSection(w, site.Datasets, printDatasets)
	printSection(w, site.Hosts, printHosts)
	printSection(w, site.Nodes, printNodes)
}

// maxAlarmsShown keeps a site with many failed jobs from pushing all else off the screen.
const maxAlarmsShown = 10

func printAlarms(w io.Writer, alarms []model.Alarm) {
	fmt.Fprintln(w, "Needs attention:")
	for _, alarm := range alarms[:min(len(alarms), maxAlarmsShown)] {
		fmt.Fprintf(w, "  %s, since %s\n", oneLine(alarm.What), clockTime(alarm.Since))
		for _, line := range [][2]string{{"cause", alarm.Cause}, {"effect", alarm.Effect}, {"remedy", alarm.Remedy}} {
			if line[1] != "" {
				fmt.Fprintf(w, "    %-8s%s\n", line[0], oneLine(keysAsFlags(line[1])))
			}
		}
	}
	if more := len(alarms) - maxAlarmsShown; more > 0 {
		fmt.Fprintf(w, "  and %d more, which --json lists\n", more)
	}
}

func printSection[T any](w io.Writer, items []T, table func(io.Writer, []T)) {
	if len(items) > 0 {
		fmt.Fprintln(w)
		table(w, items)
	}
}

func printJobs(w io.Writer, jobs []model.JobStatus) {
	printTable(w, "JOB,OWNER,STATE,DONE,FAILED,RUNNING,WHY", jobs, func(j model.JobStatus) []string {
		return []string{j.Name, cmp.Or(j.Owner, "-"), string(j.State), doneOf(j), decimal(j.Tasks.Failed), decimal(j.Running), keysAsFlags(j.Reason)}
	})
}

// maxCommandShown is how many characters of a command fit in a table.
const maxCommandShown = 50

// printRuns puts the latest run last.
func printRuns(w io.Writer, jobs []model.JobStatus, commands map[string]string) {
	jobs = slices.SortedStableFunc(slices.Values(jobs), byStart)
	printTable(w, "JOB,STARTED,STATE,DONE,FAILED,RUNNING,COMMAND,WHY", jobs, func(j model.JobStatus) []string {
		command := commands[j.Name]
		if utf8.RuneCountInString(command) > maxCommandShown {
			command = fmt.Sprintf("%.*s...", maxCommandShown-len("..."), command)
		}
		return []string{
			j.Name, clockTime(j.Started), string(j.State), doneOf(j), decimal(j.Tasks.Failed), decimal(j.Running), command, keysAsFlags(j.Reason),
		}
	})
}

// describeWork says what a job runs, as its user would have typed it.
func describeWork(job model.JobSpec) string {
	switch {
	case job.Pipeline != nil:
		return "--pipeline " + job.Pipeline.App
	case job.Lease:
		return "(leased to workers)"
	case job.Shell != "":
		return job.Shell
	default:
		return strings.Join(job.Command, " ")
	}
}

func printRecalls(w io.Writer, jobs []model.JobStatus) {
	printTable(w, "JOB,TAPE", jobs, func(j model.JobStatus) []string { return []string{j.Name, j.Recall.String()} })
}

func printHosts(w io.Writer, hosts []model.HostStatus) {
	printTable(w, "SERVER,STREAMS,RECEIVED,TROUBLE", hosts, func(h model.HostStatus) []string {
		return []string{h.Origin, decimal(h.Streams), h.Received.String(), keysAsFlags(h.Trouble)}
	})
}

package dashboard

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sluice/sluice/model"
)

// A tone is a class that colours something by how worrying it is.
type tone string

const (
	calm tone = "calm"
	busy tone = "busy"
	good tone = "good"
	warn tone = "warn"
	bad  tone = "bad"
)

// A badge is a word or two in a tone.
type badge struct {
	Tone tone
	Text string
}

// A concern is something that an operator should look at, and what to do about it.
type concern struct {
	Tone               tone
	What, Why, Do, URL string
}

const concernsShown = 5

// health is the verdict on a site.
type health struct {
	badge
	Concerns []concern // the gravest first
	More     int       // how many are left out
}

func diagnose(site model.SiteStatus, failing []model.SensorFailure) health {
	var grave, mild []concern
	if site.DiskFull {
		grave = append(grave, concern{bad, "The disk is full", "It has less room than the budget.", "Free some space, and the work carries on by itself.", ""})
	}
	for _, h := range site.Hosts {
		if h.Trouble != "" {
			grave = append(grave, concern{bad, h.Origin + " is failing", h.Trouble, "Sluice keeps trying; check the server and the network.", ""})
		}
	}
	for _, d := range site.Datasets {
		if d.Error != "" {
			grave = append(grave, concern{bad, "Dataset " + d.Name + " cannot be listed", d.Error, "Check its sources", "/datasets/" + url.PathEscape(d.Name)})
		}
	}
	for _, j := range slices.Backward(site.Jobs) {
		page := "/jobs/" + url.PathEscape(j.Name)
		if j.State == model.JobFailed {
			grave = append(grave, concern{bad, "Job " + j.Name + " failed", j.Reason, "See why, then retry", page})
		} else if j.Tasks.Failed > 0 && !j.State.Ended() {
			what := fmt.Sprintf("Job %s has %s failed %s", j.Name, humanize.Comma(j.Tasks.Failed), english.PluralWord(int(j.Tasks.Failed), "task", ""))
			mild = append(mild, concern{warn, what, "", "Read the logs, then retry", page})
		}
	}
	for _, f := range failing {
		mild = append(mild, concern{warn, "The " + f.Sensor + " sensor gives no readings", f.Cause, "The work goes on without it.", ""})
	}

	all := slices.Concat(grave, mild)
	h := health{badge{calm, "Idle"}, head(all, concernsShown), max(0, len(all)-concernsShown)}
	switch {
	case len(all) > 0:
		h.badge = badge{all[0].Tone, "Needs attention"}
	case site.Draining:
		h.badge = badge{warn, "Shutting down"}
	case slices.ContainsFunc(site.Jobs, func(j model.JobStatus) bool { return j.State == model.JobRunning }):
		h.badge = badge{good, "Healthy"}
	}
	return h
}

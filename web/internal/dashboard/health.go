package dashboard

import (
	"fmt"
	"net/url"
	"slices"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/sluice/sluice/model"
)

// A tone is a CSS class that colours something by how worrying it is.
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

// An alert is something that an operator should look at.
type alert struct {
	Tone   tone
	What   string
	Why    string
	Remedy string
	URL    string // the page on which to apply the remedy, if there is one
}

// health is the verdict on a site.
type health struct {
	badge
	Alerts []alert // the worst first
}

func diagnose(site model.SiteStatus, failing []model.SensorFailure) health {
	alerts := slices.Concat(errorAlerts(site), warningAlerts(site, failing))
	h := health{badge: badge{calm, "Idle"}, Alerts: alerts}
	switch {
	case len(alerts) > 0:
		h.badge = badge{alerts[0].Tone, "Needs attention"}
	case site.Draining:
		h.badge = badge{warn, "Shutting down"}
	case slices.ContainsFunc(site.Jobs, func(j model.JobStatus) bool { return j.State == model.JobRunning }):
		h.badge = badge{good, "Healthy"}
	case site.BusySlots > 0:
		// The tasks are of a paused job, or of one that the visitor may not see.
		h.badge = badge{busy, "Busy"}
	}
	return h
}

// errorAlerts returns what has stopped some work.
func errorAlerts(site model.SiteStatus) (alerts []alert) {
	if site.DiskFull {
		alerts = append(alerts, alert{
			Tone: bad, What: "The disk is full", Why: "It has less room than the budget.",
			Remedy: "Free some space, and the work carries on by itself.",
		})
	}
	for _, h := range site.Hosts {
		if h.Trouble != "" {
			alerts = append(alerts, alert{
				Tone: bad, What: h.Origin + " is failing", Why: h.Trouble,
				Remedy: "Sluice keeps trying; check the server and the network.",
			})
		}
	}
	for _, d := range site.Datasets {
		if d.Error != "" {
			alerts = append(alerts, alert{
				Tone: bad, What: "Dataset " + d.Name + " cannot be listed", Why: d.Error,
				Remedy: "Check its sources", URL: "/datasets/" + url.PathEscape(d.Name),
			})
		}
	}
	for _, j := range slices.Backward(site.Jobs) {
		if j.State == model.JobFailed {
			alerts = append(alerts, alert{
				Tone: bad, What: "Job " + j.Name + " failed", Why: j.Reason,
				Remedy: "See why, then retry", URL: "/jobs/" + url.PathEscape(j.Name),
			})
		}
	}
	return alerts
}

// warningAlerts returns what is wrong although the work goes on.
func warningAlerts(site model.SiteStatus, failing []model.SensorFailure) (alerts []alert) {
	for _, j := range slices.Backward(site.Jobs) {
		if failed := j.Tasks.Failed; failed > 0 && !j.State.Ended() {
			noun := english.PluralWord(int(failed), "task", "")
			alerts = append(alerts, alert{
				Tone: warn, What: fmt.Sprintf("Job %s has %s failed %s", j.Name, humanize.Comma(failed), noun),
				Remedy: "Read the logs, then retry", URL: "/jobs/" + url.PathEscape(j.Name),
			})
		}
	}
	for _, f := range failing {
		alerts = append(alerts, alert{
			Tone: warn, What: "The " + f.Sensor + " sensor gives no readings", Why: f.Cause,
			Remedy: "The work goes on without it.",
		})
	}
	return alerts
}

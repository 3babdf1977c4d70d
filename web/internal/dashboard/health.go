package dashboard

import (
	"net/url"
	"slices"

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

// verdictBadge shows the API's verdict. One that has alarms takes the tone of the worst.
func verdictBadge(h model.Health) badge {
	tones := map[model.Verdict]tone{model.Idle: calm, model.Busy: busy, model.Healthy: good, model.ShuttingDown: warn}
	b := badge{tones[h.Verdict], capitalize(string(h.Verdict))}
	if len(h.Alarms) > 0 {
		b.Tone = alarmTone(h.Alarms[0])
	}
	return b
}

func alarmTone(a model.Alarm) tone {
	if a.Severity == model.SeverityError {
		return bad
	}
	return warn
}

// alarmPage returns the page on which to apply an alarm's remedy, if there is one.
func alarmPage(a model.Alarm) string {
	switch a.Kind {
	case model.AlarmListing:
		return "/datasets/" + url.PathEscape(a.Subject)
	case model.AlarmJob, model.AlarmTasks, model.AlarmHold:
		return "/jobs/" + url.PathEscape(a.Subject)
	case model.AlarmNodes:
		return "/nodes?filter=" + url.QueryEscape(a.Subject)
	case model.AlarmSensor:
		return "/sensors"
	default:
		return ""
	}
}

// outageAlarms returns the alarms about some outages.
func outageAlarms(h model.Health, outages []model.Outage) (alarms []model.Alarm) {
	for _, a := range h.Alarms {
		isAbout := func(o model.Outage) bool { return o.Origin == a.Subject && o.Owner == a.Owner }
		if a.Kind == model.AlarmServer && slices.ContainsFunc(outages, isAbout) {
			alarms = append(alarms, a)
		}
	}
	return alarms
}

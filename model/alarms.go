package model

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

// This file has the rules that raise alarms, and their words.

// outageGrace is how long a server's trouble lasts before it is an alarm. Most passes sooner.
const outageGrace = 4 * time.Second

func (s SiteStatus) diskAlarms() []Alarm {
	if s.DiskFullSince.IsZero() {
		return nil
	}
	alarm := Alarm{
		Kind: AlarmDisk, Severity: SeverityWarning, Since: s.DiskFullSince,
		What:   "the disk is full",
		Effect: "nothing more can be staged or recorded",
		Remedy: "free some space, and the work carries on by itself",
	}
	for _, j := range s.Jobs {
		if j.DiskFull {
			alarm.Severity = SeverityError
			alarm.HoldsUp = append(alarm.HoldsUp, j.Name)
			alarm.Cause = cmp.Or(alarm.Cause, j.Reason)
			alarm.Effect = "it holds up " + nameSome("job", alarm.HoldsUp)
		}
	}
	return []Alarm{alarm}
}

// outageAdvice has, for each kind of trouble, what to say after the server's name, and the remedy.
var outageAdvice = map[TroubleKind]struct{ what, remedy string }{
	TroubleUnreachable: {"cannot be reached", "check the server, the network and any proxy; Sluice keeps trying"},
	TroubleErrors:      {"is failing", "if it lasts, tell those who run the server; Sluice keeps trying"},
	TroubleLogin:       {"refuses the login", "renew the password, key or token, and reload a daemon's configuration"},
	TroubleThrottled:   {"asks Sluice to wait", "if it lasts, ask those who run the server; Sluice goes on when it may"},
}

// outageVictims are those who need a server that is in trouble.
type outageVictims struct {
	Outage
	heldUp, onStock, paused []string // jobs
	datasets                []string
}

// serverAlarms leaves out a server that nothing needs, however it is doing.
func (s SiteStatus) serverAlarms() (alarms []Alarm) {
	for _, v := range s.outageVictims() {
		if s.Time.Sub(v.Since) < outageGrace {
			continue
		}
		advice := outageAdvice[v.Kind]
		alarm := Alarm{
			Kind: AlarmServer, Severity: SeverityWarning, Subject: v.Origin, Owner: v.Owner, Since: v.Since, HoldsUp: v.heldUp,
			What: v.Origin + " " + advice.what, Cause: s.causeOf(v.Outage), Effect: v.effect(), Remedy: advice.remedy,
		}
		if len(v.heldUp) > 0 {
			alarm.Severity = SeverityError
		}
		alarms = append(alarms, alarm)
	}
	return alarms
}

func (s SiteStatus) outageVictims() (all []*outageVictims) {
	of := func(outage Outage) *outageVictims {
		for _, v := range all {
			if v.Origin == outage.Origin && v.Owner == outage.Owner {
				return v
			}
		}
		all = append(all, &outageVictims{Outage: outage})
		return all[len(all)-1]
	}
	for _, j := range s.Jobs {
		for _, outage := range j.Outages {
			v := of(outage)
			switch {
			case j.State == JobPaused:
				v.paused = append(v.paused, j.Name)
			case j.hasStock():
				v.onStock = append(v.onStock, j.Name)
			default:
				v.heldUp = append(v.heldUp, j.Name)
			}
		}
	}
	for _, d := range s.Datasets {
		for _, outage := range d.Outages {
			v := of(outage)
			v.datasets = append(v.datasets, d.Name)
		}
	}
	return all
}

// hasStock says whether the job has files for all the slots that it can get.
func (j JobStatus) hasStock() bool { return j.Ready > 0 || j.Running > 0 && j.Running >= j.Slots }

func (v *outageVictims) effect() string {
	var effects []string
	if len(v.heldUp) > 0 {
		effects = append(effects, "it holds up "+nameSome("job", v.heldUp))
	}
	if len(v.onStock) > 0 {
		effects = append(effects, "there is still stock for "+nameSome("job", v.onStock))
	}
	if len(v.paused) > 0 {
		effects = append(effects, "it would hold up the paused "+nameSome("job", v.paused))
	}
	if len(effects) == 0 {
		return "it holds up " + nameSome("dataset", v.datasets)
	}
	return strings.Join(effects, "; ")
}

// causeOf is empty if the snapshot leaves the server out, as it does for another account's.
func (s SiteStatus) causeOf(outage Outage) string {
	for _, h := range s.Hosts {
		if h.Origin == outage.Origin && h.Owner == outage.Owner {
			return h.Trouble
		}
	}
	return ""
}

func (s SiteStatus) listingAlarms() (alarms []Alarm) {
	for _, d := range s.Datasets {
		if d.Error == "" {
			continue
		}
		alarm := Alarm{
			Kind: AlarmListing, Severity: SeverityError, Subject: d.Name, Owner: d.Owner, Since: d.ErrorSince,
			What:   "dataset " + d.Name + " cannot be listed",
			Cause:  d.Error,
			Effect: "no job on it can finish",
			Remedy: "list it again once its sources are in order, or remove it",
		}
		for _, j := range s.Jobs {
			if j.State != JobDone && j.State != JobCancelled && slices.Contains(j.Datasets, d.Name) {
				alarm.HoldsUp = append(alarm.HoldsUp, j.Name)
				alarm.Effect = "it holds up " + nameSome("job", alarm.HoldsUp)
			}
		}
		alarms = append(alarms, alarm)
	}
	return alarms
}

func (s SiteStatus) jobAlarms() (alarms []Alarm) {
	for _, j := range s.Jobs {
		if j.State == JobRunning && !j.HeldSince.IsZero() {
			alarms = append(alarms, Alarm{
				Kind: AlarmHold, Severity: SeverityError, Subject: j.Name, Owner: j.Owner, Since: j.HeldSince, HoldsUp: []string{j.Name},
				What:   "job " + j.Name + " is held",
				Cause:  j.Reason,
				Effect: "it starts no more tasks",
				Remedy: "do as the cause says, and it carries on by itself",
			})
		}
		switch {
		case j.State == JobFailed:
			alarms = append(alarms, failedJobAlarm(j))
		case j.Tasks.Failed > 0 && !j.State.Ended():
			alarms = append(alarms, Alarm{
				Kind: AlarmTasks, Severity: SeverityWarning, Subject: j.Name, Owner: j.Owner, Since: cmp.Or(j.FailingSince, j.Started),
				What:   fmt.Sprintf("job %s has %s", j.Name, countOf(j.Tasks.Failed, "failed task")),
				Effect: "its other tasks go on, but it will end as failed",
				Remedy: "read the logs, mend the cause, and retry",
			})
		}
	}
	return alarms
}

func failedJobAlarm(j JobStatus) Alarm {
	alarm := Alarm{
		Kind: AlarmJob, Severity: SeverityError, Subject: j.Name, Owner: j.Owner, Since: j.Finished, HoldsUp: []string{j.Name},
		What:   "job " + j.Name + " failed",
		Cause:  j.Reason,
		Effect: "it has no result",
		Remedy: "mend the cause and retry it, or remove it",
	}
	if missing := j.Tasks.Total - j.Tasks.Done; missing > 0 {
		alarm.Effect = "it lacks the results of " + countOf(missing, "task")
	}
	return alarm
}

// nodeAlarms has one alarm for all the nodes of a job, of which there may be thousands.
func (s SiteStatus) nodeAlarms() (alarms []Alarm) {
	for _, j := range s.Jobs {
		if j.NodeTroubleSince.IsZero() || s.Time.Sub(j.NodeTroubleSince) < outageGrace {
			continue
		}
		alarm := Alarm{
			Kind: AlarmNodes, Severity: SeverityWarning, Subject: j.Name, Owner: j.Owner, Since: j.NodeTroubleSince,
			Effect: "it may run more slowly",
			Remedy: "see to those machines, or to the server that they wait for",
		}
		var troubled int64
		for _, n := range s.Nodes {
			if n.Job == j.Name && n.Trouble != "" {
				troubled++
				alarm.Cause = cmp.Or(alarm.Cause, n.Name+": "+n.Trouble)
			}
		}
		alarm.What = fmt.Sprintf("job %s has %s in trouble", j.Name, countOf(troubled, "node"))
		if j.State == JobRunning && j.Running == 0 {
			alarm.Severity = SeverityError
			alarm.HoldsUp = []string{j.Name}
			alarm.Effect = "none of its tasks is running"
		}
		alarms = append(alarms, alarm)
	}
	return alarms
}

func (s SiteStatus) sensorAlarms() (alarms []Alarm) {
	for _, f := range s.FailingSensors {
		alarms = append(alarms, Alarm{
			Kind: AlarmSensor, Severity: SeverityWarning, Subject: f.Sensor, Since: f.Since,
			What:   "the " + f.Sensor + " sensor gives no readings",
			Cause:  f.Cause,
			Effect: "charts have gaps, and the work goes on",
			Remedy: "mend the cause, and it recovers by itself",
		})
	}
	return alarms
}

func countOf(n int64, noun string) string {
	return humanize.Comma(n) + " " + english.PluralWord(int(n), noun, "")
}

// nameSome writes "job a", "jobs a and b", or "jobs a, b, c and 7 more".
func nameSome(noun string, names []string) string {
	const shown = 3
	noun = english.PluralWord(len(names), noun, "")
	if len(names) > shown {
		names = append(names[:shown:shown], fmt.Sprint(len(names)-shown, " more"))
	}
	return noun + " " + english.WordSeries(names, "and")
}

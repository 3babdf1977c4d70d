package scheduler

import (
	"log/slog"
	"slices"
	"time"

	"github.com/sluice/sluice/model"
)

// This file gathers the facts that model.SiteStatus.Health judges, and logs its alarms.

// An outageSet has the servers that are in trouble.
type outageSet []model.Outage

func outagesOf(hosts []model.HostStatus) (outages outageSet) {
	for _, h := range hosts {
		if h.Trouble != "" {
			outages = append(outages, model.Outage{Origin: h.Origin, Owner: h.Owner, Kind: h.TroubleKind, Since: h.TroubleSince})
		}
	}
	return outages
}

// ofDataset returns the outages of the servers that a dataset is being listed from, or that its jobs fetch from.
func (all outageSet) ofDataset(d *dataset) []model.Outage {
	if len(all) == 0 {
		return nil
	}
	var origins []string
	if len(d.users) > 0 {
		origins = d.client.Flow().Origins
	}
	if d.lister != nil {
		for _, location := range slices.Concat(d.Sources, d.Lists, []string{d.Checksums}) {
			origins = append(origins, model.URL(location).Origin())
		}
	}
	return all.among(origins, d.Owner)
}

// ofRun returns the outages of the servers that a job reads from or uploads to.
func (all outageSet) ofRun(r *jobRun) []model.Outage {
	if len(all) == 0 {
		return nil
	}
	outages := all.among([]string{model.URL(r.UploadTo).Origin()}, r.Owner)
	for _, d := range r.allDatasets() {
		for _, outage := range all.ofDataset(d) {
			if !slices.Contains(outages, outage) {
				outages = append(outages, outage)
			}
		}
	}
	return outages
}

func (all outageSet) among(origins []string, owner string) (found []model.Outage) {
	for _, outage := range all {
		if outage.Owner == owner && slices.Contains(origins, outage.Origin) {
			found = append(found, outage)
		}
	}
	return found
}

// relapseWindow is how soon trouble must return to count as the same trouble.
// Work that waits for a full disk is tried now and then, and meanwhile nothing seems wrong.
const relapseWindow = 10 * time.Second

// An onset remembers when a condition began to hold.
type onset struct{ since, lastSeen time.Time }

// note says that the condition holds now, and returns since when it has.
func (o *onset) note(now time.Time) time.Time {
	if now.Sub(o.lastSeen) > relapseWindow {
		o.since = now
	}
	o.lastSeen = now
	return o.since
}

// An alarmLog logs each alarm once when it is raised, and once when it has cleared.
type alarmLog struct {
	log *slog.Logger
	// withFailures says whether to log failed tasks, jobs and listings too.
	withFailures bool
	raised       map[alarmKey]raisedAlarm
}

type alarmKey struct {
	kind           model.AlarmKind
	subject, owner string
}

type raisedAlarm struct {
	model.Alarm
	lastSeen time.Time
}

// clearDelay keeps an alarm that comes and goes from filling the log.
const clearDelay = 2 * time.Second

// observe takes a snapshot of the site, about once a second.
func (l *alarmLog) observe(status model.SiteStatus) {
	for _, alarm := range status.Health().Alarms {
		if alarm.Kind.IsFailure() && !l.withFailures {
			continue
		}
		key := alarmKey{alarm.Kind, alarm.Subject, alarm.Owner}
		if _, known := l.raised[key]; !known {
			l.logRaised(alarm)
		}
		l.raised[key] = raisedAlarm{alarm, status.Time}
	}
	for key, alarm := range l.raised {
		if status.Time.Sub(alarm.lastSeen) >= clearDelay {
			delete(l.raised, key)
			l.log.Info("cleared: "+alarm.What, "alarm", alarm.Kind, "lasted", alarm.lastSeen.Sub(alarm.Since).Round(time.Second).String())
		}
	}
}

func (l *alarmLog) logRaised(alarm model.Alarm) {
	log := l.log.With("alarm", alarm.Kind)
	for _, field := range [][2]string{{"owner", alarm.Owner}, {"cause", alarm.Cause}, {"effect", alarm.Effect}} {
		if field[1] != "" {
			log = log.With(field[0], field[1])
		}
	}
	log.Warn(alarm.What, "remedy", alarm.Remedy)
}

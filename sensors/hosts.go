package sensors

import "github.com/sluice/sluice/model"

// A Host is a server as one account sees it, whatever logins the account uses there.
type Host struct{ Origin, Owner string }

// An Activity is what a host did between two snapshots.
type Activity struct {
	Received    model.Bytes
	BusySeconds float64
	InTrouble   bool // it was being waited for at the second snapshot
}

// HostActivities returns what each host did between two snapshots.
func HostActivities(before, now model.SiteStatus) map[Host]Activity {
	elapsed := now.Time.Sub(before.Time).Seconds()
	earlier := totalsByHost(before.Hosts)
	activities := totalsByHost(now.Hosts)
	for host, a := range activities {
		// A total falls when a login is forgotten, and two logins may be busy at the same time.
		a.Received = max(0, a.Received-earlier[host].Received)
		a.BusySeconds = min(elapsed, max(0, a.BusySeconds-earlier[host].BusySeconds))
		activities[host] = a
	}
	return activities
}

// totalsByHost adds up the counters of each host's logins.
func totalsByHost(statuses []model.HostStatus) map[Host]Activity {
	totals := make(map[Host]Activity, len(statuses))
	for _, s := range statuses {
		host := Host{Origin: s.Origin, Owner: s.Owner}
		total := totals[host]
		total.Received += s.Received
		total.BusySeconds += s.BusySeconds
		total.InTrouble = total.InTrouble || s.Trouble != ""
		totals[host] = total
	}
	return totals
}

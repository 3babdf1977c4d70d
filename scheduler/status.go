package scheduler

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
)

// snapshot returns the state of the site, with datasets and jobs oldest first.
func (m *Monitor) snapshot() (status model.SiteStatus) {
	hosts := m.site.pool.Hosts()
	m.site.loop.read(func() { status = m.siteStatus(outagesOf(hosts)) })
	status.Hosts = hosts
	status.FailingSensors = m.tuner.Status().Failing
	slices.SortFunc(status.Datasets, func(a, b model.DatasetStatus) int { return cmp.Compare(a.ID, b.ID) })
	slices.SortFunc(status.Jobs, func(a, b model.JobStatus) int { return cmp.Compare(a.ID, b.ID) })
	return status
}

// Status returns a snapshot of one dataset.
func (ds *Datasets) Status(name string) (status model.DatasetStatus, err error) {
	outages := outagesOf(ds.site.pool.Hosts())
	err = ds.with(name, func(d *dataset) error {
		status = ds.status(d, outages)
		return nil
	})
	return status, err
}

// Status returns a snapshot of one job.
func (js *Jobs) Status(name string) (model.JobStatus, error) {
	outages := outagesOf(js.site.pool.Hosts())
	return readJob(js, name, func(j *job) model.JobStatus { return j.status(outages) })
}

func (m *Monitor) siteStatus(outages outageSet) model.SiteStatus {
	view := m.site.policy.View()
	s := model.SiteStatus{
		Time:      time.Now(),
		Budget:    view.Budget,
		Used:      view.Used,
		Peak:      view.Peak,
		Draining:  m.site.draining.Load(),
		Slots:     view.Slots,
		BusySlots: view.Busy,
		Datasets:  make([]model.DatasetStatus, 0, len(m.site.datasets.byName)),
		Jobs:      make([]model.JobStatus, 0, len(m.site.jobs.byName)),
	}
	for _, d := range m.site.datasets.byName {
		if !d.shared {
			s.Datasets = append(s.Datasets, m.site.datasets.status(d, outages))
		}
	}
	for _, j := range m.site.jobs.byName {
		nodes := j.nodeReport()
		status := j.statusWith(outages, nodes)
		if j.run != nil && slices.ContainsFunc(nodes.Nodes, func(n model.NodeStatus) bool { return n.Trouble != "" }) {
			status.NodeTroubleSince = j.run.nodeTrouble.note(s.Time)
		}
		s.Jobs = append(s.Jobs, status)
		addNodeTotals(&s, status, nodes)
		s.DiskFull = s.DiskFull || status.DiskFull
	}
	if s.DiskFull || m.site.pressure.full {
		s.DiskFullSince = m.diskFull.note(s.Time)
	}
	return s
}

func (ds *Datasets) status(d *dataset, outages outageSet) model.DatasetStatus {
	s := ds.site.demand.total(d).Status(ds.site.policy.ViewDataset(d.ID))
	s.ID = d.ID
	s.Name = d.Name
	s.Owner = d.Owner
	s.Listing = d.lister != nil
	s.Error = messageOf(d.listError)
	if d.listError != nil {
		s.ErrorSince = d.listEndedAt
	}
	s.Outages = outages.ofDataset(d)
	s.Files = d.files
	s.Pinned = d.Limits
	s.LimitsReason = d.limitsReason
	if d.Lower > 0 && d.Upper > 0 {
		s.LimitsReason = "pinned"
	}
	s.CoverGiven = d.Cover != nil
	s.Cover = *cmp.Or(d.Cover, new(model.DefaultCover))

	flow := d.client.Flow()
	s.Lead = model.Duration(flow.Lead)
	s.Hosts = flow.Origins
	s.Streams = flow.Streams
	s.Fetched = d.fetchedElsewhere + flow.Received
	return s
}

func (j *job) status(outages outageSet) model.JobStatus { return j.statusWith(outages, j.nodeReport()) }

func (j *job) statusWith(outages outageSet, nodes executor.NodeReport) model.JobStatus {
	record := j.JobRecord
	record.Totals = j.totals()
	s := record.Status()
	if j.run != nil {
		j.run.addStatus(&s)
		j.run.addNodes(&s, nodes)
		s.Outages = outages.ofRun(j.run)
	}
	return s
}

func (r *jobRun) addStatus(s *model.JobStatus) {
	switch r.phase {
	case starting:
		s.Planning = true
		s.Reason = "starting: waiting for its code, or for the place where it runs"
		return
	case finalizing, ended:
		s.Reason = "finishing"
		return
	case running, stopping, suspending:
	}
	view := r.site.policy.ViewJob(r.ID)
	s.Planning = r.loader.planning() && r.loader.backlog == nil || r.loader.needsPlan && !r.loader.stopped
	s.Slots = view.Slots
	s.Running = view.Running
	s.Ready = view.Ready
	s.Fetching = view.Fetching
	s.Parked = view.Parked
	s.Recall = r.site.policy.ViewRecall(r.ID)
	s.DiskFull = r.diskWait.isWaiting()
	switch {
	case r.heldFor != "" && r.verdict == "":
		s.Reason = r.heldFor
		s.HeldSince = r.heldSince
	case r.diskWait.outputDir != "":
		s.Reason = fmt.Sprintf("%s, under %s", policy.NoDisk, r.diskWait.outputDir)
	case s.DiskFull:
		s.Reason = string(policy.NoDisk)
	case r.verdict != "":
		s.Reason = "stopping"
	case r.site.accounts.IsSuspended(r.Owner):
		s.Reason = suspendedReason
	default:
		s.Reason = cmp.Or(r.attempts.queueReason(), r.policyReason(view))
	}
}

// policyReason says why the policy runs fewer of the job's tasks than it might, and names the hosts that are to blame.
func (r *jobRun) policyReason(view policy.JobView) string {
	if view.Parked == 0 {
		return string(view.Waits)
	}
	waits := r.site.policy.HostWaits(r.ID)
	first := waits[0]
	hosts := strings.ReplaceAll(first.Origins, " ", " or ")
	if len(waits) > 1 {
		hosts += fmt.Sprintf(" (and %d more)", len(waits)-1)
	}
	switch {
	case view.Waits == policy.NoHost:
		return fmt.Sprintf("%s: %s", view.Waits, hosts)
	case first.Slow:
		return fmt.Sprintf("%s is slow, so tasks on other hosts go first", hosts)
	}
	return fmt.Sprintf("%s is in trouble, so tasks on other hosts go first", hosts)
}

// logSlowHosts names each host that the job has found slow, once. Those that are in trouble raise alarms.
func (r *jobRun) logSlowHosts() {
	if !r.phase.scheduled() {
		return
	}
	for _, wait := range r.site.policy.HostWaits(r.ID) {
		if wait.Slow && !r.slowHosts[wait.Origins] {
			r.slowHosts[wait.Origins] = true
			r.site.config.Log.Warn("a host is slow, so tasks on other hosts go first", "job", r.Name, "host", wait.Origins)
		}
	}
}

func (w *diskWait) isWaiting() bool {
	r := w.run
	return time.Now().Before(w.stagingUntil) ||
		r.phase.scheduled() && r.site.policy.ViewJob(r.ID).Waits == policy.NoDisk
}

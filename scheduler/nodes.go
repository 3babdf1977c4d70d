package scheduler

import (
	"fmt"
	"os"

	"github.com/sluice/sluice/executor"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer"
)

// This file is what the engine does for jobs whose workers have disks of their own.

// Transfers returns the site's connections, so that their caps can be shared with other machines.
func (e *Engine) Transfers() *transfer.Pool { return e.pool }

// ClientOf makes requests with the passwords of a dataset or, if there is no such dataset, of the job.
func (js *Jobs) ClientOf(job model.Job, dataset model.DatasetID) (client *transfer.Client) {
	client = js.Client(job)
	js.site.loop.read(func() {
		if d := js.site.datasets.byID[dataset]; d != nil {
			client = d.client
		}
	})
	return client
}

// OpenStaged opens the staged copy of a file, for a worker that does not see the site's
// directory. The copy must be whole, and of one of the datasets of the job, which must be running.
func (js *Jobs) OpenStaged(name string, id model.FileID) (*os.File, error) {
	notStaged := model.Mark(model.ErrNotFound,
		fmt.Errorf("job %q has no file %d staged: download a file while you hold a lease that names it", model.ShortName(name), id))
	var staged input
	err := js.with(name, func(j *job) error {
		f := js.site.stager.files[id]
		if f == nil || !f.isWhole() || f.discarded || f.dataset.users[j.ID] == nil {
			return notStaged
		}
		staged = input{f, f.stamp}
		return nil
	})
	if err != nil {
		return nil, err
	}
	file, err := staged.OpenUnchanged(staged.stamp)
	if os.IsNotExist(err) {
		return nil, notStaged
	}
	return file, err
}

// stagedFiles returns those of a task's files, and of the job's shared ones, that this site stages.
func (r *jobRun) stagedFiles(task model.Task) (own, shared []model.File) {
	if r.traits.Unstaged {
		return nil, nil
	}
	return task.Files, r.shared.listing.files
}

// sharedByPlaceholder may be called from any goroutine.
func (r *jobRun) sharedByPlaceholder() (files map[string][]model.File, listed bool) {
	if len(r.With) == 0 {
		return nil, true
	}
	if published := r.shared.published.Load(); published != nil {
		return *published, true
	}
	return nil, false
}

// withdrawUnstarted takes back the attempts that wait for a worker, when the job is to start no more.
func (r *jobRun) withdrawUnstarted() {
	if r.startsNoMore() {
		r.attempts.withdrawQueued()
	}
}

func (r *jobRun) startsNoMore() bool {
	return r.phase.scheduled() && r.traits.OnDemand && (r.verdict != "" || r.State == model.JobPaused)
}

// nodeReport is empty for a job that can have no nodes.
func (j *job) nodeReport() executor.NodeReport {
	if reporter, found := unwrapAs[executor.NodeReporter](j.executor); found {
		return reporter.NodeReport()
	}
	return executor.NodeReport{}
}

// addNodes counts the tasks of a running job as its nodes do. To the policy, all that have been handed over are running.
func (r *jobRun) addNodes(s *model.JobStatus, report executor.NodeReport) {
	if !r.phase.scheduled() || !r.traits.OnNodes && len(report.Nodes) == 0 {
		return
	}
	var slots, running, waiting int
	for _, n := range report.Nodes {
		slots += n.Slots
		running += n.Running
		waiting += n.Waiting
	}
	if r.traits.OnNodes {
		s.Slots = slots
		s.Running = running
	} else {
		s.Slots = max(slots, s.Slots-waiting)
		s.Running -= waiting
	}
	s.Fetching += waiting
	switch {
	case r.verdict != "" || r.diskWait.outputDir != "":
	case r.State == model.JobPaused || running > 0 && running >= slots:
		s.Reason = ""
	case report.Waiting != "" && r.traits.OnNodes && s.Tasks.Left() > 0:
		s.Reason = report.Waiting
	case waiting > 0:
		s.Reason = "waiting for files to arrive on its nodes"
	case running > 0:
		s.Reason = r.policyReason(r.site.policy.ViewJob(r.ID))
	}
}

// saveNodeFetches counts what the job's nodes have fetched as its first dataset's, and has the next commit record it.
func (r *jobRun) saveNodeFetches() {
	// The run's own field is still being written while it starts.
	reporter, found := unwrapAs[executor.NodeReporter](r.job.executor)
	if !found {
		return
	}
	d := r.site.datasets.byName[r.Datasets[0]]
	if fetched := reporter.TakeFetched(); fetched > 0 && d != nil {
		d.fetchedElsewhere += fetched
		next := r.site.committer.next
		next.DatasetProgress = append(next.DatasetProgress, store.DatasetProgress{Dataset: d.ID, Fetched: fetched})
	}
}

// addNodeTotals lists a job's nodes, and adds what they have fetched since saveNodeFetches last ran.
func addNodeTotals(s *model.SiteStatus, job model.JobStatus, report executor.NodeReport) {
	s.Nodes = append(s.Nodes, report.Nodes...)
	if report.Fetched == 0 {
		return
	}
	for i := range s.Datasets {
		if s.Datasets[i].Name == job.Datasets[0] {
			s.Datasets[i].Fetched += report.Fetched
		}
	}
}

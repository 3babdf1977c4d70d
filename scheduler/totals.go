package scheduler

import (
	"context"
	"fmt"
	"time"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/store"
)

// This file keeps what jobs and datasets have done in the journal, so that a restart forgets none of it.

// totalsInterval is how often totals are saved while no task ends. A crash loses no more than this of them.
const totalsInterval = 5 * time.Second

// totals includes what the job's current run has not yet handed over to it.
func (j *job) totals() store.JobTotals {
	totals := j.Totals
	if r := j.run; r != nil {
		totals.Kept += r.keptSoFar()
		if r.phase.scheduled() {
			totals.Starved += r.site.policy.ViewJob(r.ID).Starved
		}
	}
	return totals
}

// saveTotals has the next commit bring the journal's totals for the job up to date.
func (j *job) saveTotals(c *committer) {
	totals := j.totals()
	if totals != j.savedTotals {
		c.next.JobProgress = append(c.next.JobProgress, store.JobProgress{Job: j.ID, JobTotals: totals.Minus(j.savedTotals)})
		j.savedTotals = totals
	}
}

// saveFetched has the next commit bring the journal's total for the dataset up to date.
func (d *dataset) saveFetched(c *committer) {
	received := d.client.Flow().Received
	if added := received - d.savedReceived; added > 0 {
		c.next.DatasetProgress = append(c.next.DatasetProgress, store.DatasetProgress{Dataset: d.ID, Fetched: added})
		d.savedReceived = received
	}
}

// A pipelineReporter is the executor of a job that runs a pipeline.
type pipelineReporter interface{ Status() model.PipelineStatus }

// savePipeline records how the run's pipeline, if it has one, was left. It runs beside the loop.
// A job does not fail for the want of this record.
func (r *jobRun) savePipeline() {
	pipeline, ok := unwrapAs[pipelineReporter](r.executor)
	if !ok {
		return
	}
	err := writeEvenIfClosing(r.site.ctx, func(ctx context.Context) error {
		return r.site.store.SavePipeline(ctx, r.ID, pipeline.Status())
	})
	if err != nil {
		r.site.config.Log.Warn("the state of a pipeline's stages could not be recorded", "job", r.Name, "error", err)
	}
}

// PipelineStatus returns how a job's pipeline stands, or how its last run left it.
func (js *Jobs) PipelineStatus(ctx context.Context, name string) (model.PipelineStatus, error) {
	if pipeline, ok := ExecutorAs[pipelineReporter](js, name); ok {
		return pipeline.Status(), nil
	}
	job, err := js.Get(name)
	if err != nil {
		return model.PipelineStatus{}, err
	}
	status, found, err := js.site.store.Pipeline(ctx, job.ID)
	if err == nil && !found {
		err = model.Mark(model.ErrNotFound, fmt.Errorf("job %q has started no pipeline", name))
	}
	return status, err
}

package scheduler

import (
	"context"
	"slices"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/scheduler/policy"
	"github.com/sluice/sluice/store"
	"github.com/sluice/sluice/transfer/remote"
)

// A Supplier is an executor that brings its own tasks, as a node does those that it leases. The
// engine then lists and plans nothing, and its journal has no record of the tasks. The job has
// one dataset, and lasts until it is stopped. No method but NextSupply may block or call the engine.
type Supplier interface {
	// SharedFiles returns the files of one placeholder of the job's With.
	SharedFiles(placeholder string) []model.File
	// NextSupply waits until there is one.
	NextSupply(ctx context.Context) (Supply, error)
	// FetchFailed gives the error of a file, before its tasks fail with it.
	FetchFailed(file model.FileID, err error)
	// TaskFailed says that a task has failed for good. TooLarge says that it can never fit.
	TaskFailed(number int64, cause string, tooLarge bool)
}

// A Supply is a change to a supplied job's tasks.
type Supply struct {
	// Tasks have numbers and positions that rise, and files whose IDs are the supplier's.
	Tasks []model.Task
	// TakenBack has the numbers of tasks to forget, unless they have started.
	TakenBack []int64
}

// takeSupplies runs in place of the planner, and so beside the loop.
func (r *jobRun) takeSupplies(ctx context.Context) error {
	for {
		supply, err := r.supplier.NextSupply(ctx)
		if err != nil {
			return err
		}
		r.site.loop.post(func() {
			for _, task := range supply.Tasks {
				task.Job = r.ID
				task.Files = inDataset(task.Files, r.datasets[0].ID)
				r.site.policy.Enqueue(task)
			}
			for _, number := range supply.TakenBack {
				r.site.policy.TakeBack(model.TaskID{Job: r.ID, Number: number})
			}
		})
	}
}

// inDataset gives supplied files a dataset of this engine's. They have no place in its order, since it is never listed.
func inDataset(files []model.File, dataset model.DatasetID) []model.File {
	files = slices.Clone(files)
	for i := range files {
		files[i].Dataset = dataset
		files[i].Position = 0
	}
	return files
}

// commitSupplied ends a task with no word to the journal.
func (o *outcomes) commitSupplied(d policy.Decision) {
	if d.Cause != "" {
		o.run.supplier.TaskFailed(d.Task.Number, d.Cause, d.TooLarge)
	}
	o.run.site.loop.post(func() { o.committed(d.Task, store.TaskEnd{TaskID: d.Task.TaskID, Cause: d.Cause}) })
}

// tellSuppliers passes on the error of one of the dataset's files.
func (d *dataset) tellSuppliers(file model.FileID, err error) {
	for _, u := range d.users {
		if u.run.phase.scheduled() && u.run.supplier != nil {
			u.run.supplier.FetchFailed(file, err)
		}
	}
}

// KeepDelegation gives a running job and its datasets the password and the headers that another site has delegated.
func (js *Jobs) KeepDelegation(name string, delegation remote.Delegation) {
	// A job that has ended needs none.
	_ = js.with(name, func(j *job) error {
		js.site.clients.ofJob(j.Job).KeepDelegation(delegation)
		if j.run != nil {
			for _, d := range j.run.allDatasets() {
				d.client.KeepDelegation(delegation)
			}
		}
		return nil
	})
}

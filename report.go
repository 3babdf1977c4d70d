package sluice

import (
	"context"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/executor/upload"
	"github.com/sluice/sluice/model"
)

// A Report says what a job ran, on what, and what it made. It holds no password or signature.
type Report struct {
	// Versions are those of Sluice that have run its tasks.
	Versions []string `json:"sluice"`
	Job      Job      `json:"job"`
	// Datasets are the job's own, and not those of its shared files.
	Datasets []Dataset `json:"datasets"`
	// Code has the programs, scripts and other dependencies, as they were at the last start.
	Code []model.Dependency `json:"code"`
	// With has the files that every task was given, by placeholder.
	With map[string][]ReportedFile `json:"with,omitempty"`

	State model.JobState `json:"state"`
	// Started and Finished are those of the last start. Each task has its own times.
	Started  time.Time        `json:"started"`
	Finished time.Time        `json:"finished,omitzero"`
	Counts   model.TaskCounts `json:"counts"`
	// Tasks reads the tasks from the journal, so it is valid only until the Directory is closed.
	Tasks iter.Seq2[ReportedTask, error] `json:"-"`
}

// A ReportedTask is one task of a Report.
type ReportedTask struct {
	Number  int64           `json:"number"`
	State   model.TaskState `json:"state"`
	Cause   string          `json:"cause,omitempty"`
	Inputs  []ReportedFile  `json:"inputs"`
	Outputs []ReportedFile  `json:"outputs"`
	// Execution is nil unless the task's command has run. Its files are in Inputs and Outputs instead.
	*model.Execution
}

// A ReportedFile is an input or an output. Its Size may be model.UnknownSize.
type ReportedFile struct {
	// URL is set for an input or an upload, and Path for any other output.
	URL    model.URL    `json:"url,omitempty"`
	Path   string       `json:"path,omitempty"`
	Size   model.Bytes  `json:"size"`
	Digest model.Digest `json:"digest,omitempty"`
}

// Report returns the record of a job.
func (d *Directory) Report(ctx context.Context, name string) (*Report, error) {
	job, err := d.store.Job(ctx, name)
	if err != nil {
		return nil, err
	}
	report := &Report{Job: job.Redacted(), State: job.State, Started: job.Started, Finished: job.Finished, Counts: job.Tasks}
	dependencies, err := d.store.Results(job.ID).Dependencies(ctx)
	if err != nil {
		return nil, err
	}
	for _, dependency := range dependencies {
		switch dependency.Kind {
		case model.SluiceDependency:
			report.Versions = append(report.Versions, dependency.Version)
		case model.CodeDependency:
			report.Code = append(report.Code, dependency)
		case model.WithDependency:
			// The listings of shared files say more than their versions do.
		}
	}
	report.Tasks = func(yield func(ReportedTask, error) bool) {
		for task, err := range d.Tasks(ctx, name, "") {
			if !yield(reportTask(task, report.Job), err) {
				return
			}
		}
	}
	return report, d.addDatasets(ctx, report)
}

func (d *Directory) addDatasets(ctx context.Context, report *Report) error {
	datasets, err := d.store.Datasets(ctx)
	if err != nil {
		return err
	}
	report.With = map[string][]ReportedFile{}
	for _, dataset := range datasets {
		if slices.Contains(report.Job.Datasets, dataset.Name) {
			report.Datasets = append(report.Datasets, dataset.Redacted())
		}
		// The files of each placeholder are a dataset, whose name is the job's, a slash and the placeholder.
		placeholder, isShared := strings.CutPrefix(dataset.Name, report.Job.Name+"/")
		if !isShared || report.Job.With[placeholder] == "" {
			continue
		}
		files, err := d.store.Files(ctx, dataset.ID, 0, model.MaxWithFiles)
		if err != nil {
			return err
		}
		for _, f := range files {
			report.With[placeholder] = append(report.With[placeholder], ReportedFile{URL: f.URLs[0], Size: f.Size, Digest: f.Digest})
		}
	}
	return nil
}

func reportTask(record model.TaskRecord, job Job) ReportedTask {
	task := ReportedTask{Number: record.Number, State: record.State, Cause: record.Cause, Outputs: []ReportedFile{}}
	for i, f := range record.Files {
		staged := record.Input(record.Task, i)
		task.Inputs = append(task.Inputs, ReportedFile{URL: f.URLs[0], Size: staged.Size, Digest: staged.Digest})
	}
	task.Execution = record.Execution
	if record.Execution == nil {
		return task
	}
	for _, file := range record.Outputs {
		output := ReportedFile{Path: file.Path, Size: file.Size}
		if name, uploaded := file.UploadName(); uploaded {
			if url, err := upload.Locate(job.UploadTo, name); err == nil {
				output = ReportedFile{URL: url, Size: file.Size}
			}
		}
		task.Outputs = append(task.Outputs, output)
	}
	return task
}

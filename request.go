package sluice

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/sluice/sluice/catalog"
	"github.com/sluice/sluice/model"
)

// A Dataset says which files to process: its sources, lists and filters.
type Dataset = model.DatasetSpec

// A Job says what to do with the files: the work, and how files are grouped into tasks.
type Job = model.JobSpec

// A Request is one job on one dataset. Only Job.Name is used for names, and it is optional.
// Relative paths start from Job.WorkDir, which defaults to the current directory.
type Request struct {
	Dataset Dataset
	Job     Job
	// Fresh forgets what the same run has done before.
	Fresh bool
	// Started, if set, is given the run by Each and Files, for watching it. It must not block.
	Started func(*Run)
	// Pipeline is used only if the job is a pipeline.
	Pipeline PipelineOptions
}

// Resolve returns the request with an absolute working directory and with every
// location made a URL, so that it means the same from anywhere. Resolving twice changes nothing.
func (r Request) Resolve() (Request, error) {
	workDir, err := filepath.Abs(r.Job.WorkDir)
	if err != nil {
		return r, err
	}
	locate := func(location string) string {
		isStdin := location == "-"
		isBareScheme := strings.HasSuffix(location, "://") && location == r.Dataset.Base
		_, isSent := model.ParseSentList(location)
		if isStdin || isBareScheme || isSent {
			return location
		}
		url, failure := catalog.Locate(location, workDir)
		err = cmp.Or(err, failure)
		return string(url)
	}
	// An application's path stays a path, since its code is found relative to it.
	pipeline := r.Job.Pipeline
	r.Job.Pipeline = nil
	r.Dataset = r.Dataset.MapLocations(locate)
	r.Job = r.Job.MapLocations(locate)
	r.Job.WorkDir = workDir
	if pipeline != nil {
		r.Job.Pipeline = &model.Pipeline{App: locateApplication(pipeline.App, workDir), Settings: pipeline.Settings}
	}
	return r, err
}

// named gives the job and its dataset one name.
func (r Request) named(name string) Request {
	r.Dataset.Name = name
	r.Job.Name = name
	r.Job.Datasets = []string{name}
	return r
}

// dataLocations are where the user has said that their data is, or should go. The
// server of a list is not among them, because a stranger may offer a list of any files.
func (r Request) dataLocations() []string {
	with := slices.Collect(maps.Values(r.Job.With))
	return slices.Concat(r.Dataset.Sources, with, []string{r.Dataset.Base, r.Job.UploadTo})
}

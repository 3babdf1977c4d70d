// Package jobfile reads the YAML files of `sluice submit --file`.
package jobfile

import (
	"errors"
	"io"

	"github.com/sluice/sluice/internal/yamlfile"
	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// Work is what a job file asks for: datasets to register, and then jobs to submit.
type Work struct {
	Datasets []model.DatasetSpec `yaml:"datasets"`
	Jobs     []api.JobRequest    `yaml:"jobs"`
}

// Read reads a job file, which its errors call name.
func Read(name string, from io.Reader) (Work, error) {
	var work Work
	file, err := yamlfile.Decode(name, from, &work)
	if err == nil && len(work.Datasets)+len(work.Jobs) == 0 {
		err = file.Fault("", errors.New("there is nothing to submit: list something under `datasets` or `jobs`"))
	}
	return work, err
}

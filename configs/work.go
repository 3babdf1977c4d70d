package configs

import (
	"errors"
	"io"

	"github.com/sluice/sluice/model"
	"github.com/sluice/sluice/web/api"
)

// Work is a job file: datasets to register, and then jobs to submit.
type Work struct {
	Datasets []model.DatasetSpec `yaml:"datasets"`
	Jobs     []api.JobRequest    `yaml:"jobs"`
}

// ReadWork reads a job file, which its errors call name.
func ReadWork(name string, from io.Reader) (work Work, err error) {
	err = decode(name, from, &work)
	return work, err
}

// Check names the key that is wrong, if one is.
func (w *Work) Check() (key string, err error) {
	if len(w.Datasets)+len(w.Jobs) == 0 {
		return "", errors.New("there is nothing to submit: list something under `datasets` or `jobs`")
	}
	return "", nil
}
